# Generated from `kubelet-agent manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: machineconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfig
    plural: machineconfigs
    shortNames:
    - mc
    singular: machineconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: >-
        .metadata.annotations.machineconfiguration\.openshift\.io/generated-by-controller-version
      name: GeneratedByController
      type: string
    - jsonPath: .spec.config.ignition.version
      name: IgnitionVersion
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Files for the nodes of a pool. kubelet-agent applies the kubelet's
          configuration and nothing else.
        properties:
          spec:
            description: >-
              Files for the nodes of a pool. kubelet-agent applies the kubelet's
              configuration and nothing else.
            properties:
              baseOSExtensionsContainerImage:
                description: Not applied.
                nullable: true
                type: string
              config:
                description: |-
                  An Ignition config. /etc/kubernetes/kubelet.conf is a complete kubelet configuration, and
                  /etc/kubernetes/kubelet.conf.d/*.conf are overlays.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              extensions:
                description: Not applied.
                items:
                  type: string
                nullable: true
                type: array
              fips:
                description: Not applied.
                nullable: true
                type: boolean
              kernelArguments:
                description: Not applied.
                items:
                  type: string
                nullable: true
                type: array
              kernelType:
                description: Not applied.
                nullable: true
                type: string
              osImageURL:
                description: Not applied.
                nullable: true
                type: string
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kubelet-agent.io/defaultPool: worker
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: machineconfigpools.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfigPool
    plural: machineconfigpools
    shortNames:
    - mcp
    singular: machineconfigpool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.configuration.name
      name: Config
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updated")].status
      name: Updated
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updating")].status
      name: Updating
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.machineCount
      name: Nodes
      type: integer
    - jsonPath: .status.updatedMachineCount
      name: Done
      type: integer
    - jsonPath: .status.degradedMachineCount
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Updating")].reason
      name: Stage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Updating")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A set of nodes that share a kubelet configuration, and how fast a change
          reaches them.
        properties:
          spec:
            description: >-
              A set of nodes that share a kubelet configuration, and how fast a change
              reaches them.
            properties:
              configuration:
                description: The rendered config to reach. The controller writes it.
                nullable: true
                properties:
                  name:
                    description: A rendered MachineConfig.
                    type: string
                  source:
                    description: What it was rendered from.
                    items:
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              machineConfigSelector:
                description: >-
                  Selects the MachineConfigs that KubeletConfigs are merged onto. Missing or
                  empty, it selects none.
                nullable: true
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          items:
                            type: string
                          nullable: true
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    nullable: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              maxUnavailable:
                description: "How many nodes may be updating or otherwise unavailable at once: a number or a percentage. Default 1."
                nullable: true
                x-kubernetes-int-or-string: true
              nodeSelector:
                description: Selects the pool's nodes. Missing or empty, it selects none.
                nullable: true
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          items:
                            type: string
                          nullable: true
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    nullable: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              osImageStream:
                description: Not applied.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paused:
                description: No node begins a change, and a drain that is under way is cancelled.
                nullable: true
                type: boolean
              pinnedImageSets:
                description: Not applied.
                items:
                  nullable: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
            type: object
          status:
            default:
              observedGeneration: 0
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      nullable: true
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      type: string
                  type: object
                nullable: true
                type: array
              configuration:
                description: The last config that every node reached.
                nullable: true
                properties:
                  name:
                    description: A rendered MachineConfig.
                    type: string
                  source:
                    description: What it was rendered from.
                    items:
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              degradedMachineCount:
                description: Nodes whose agent reports Degraded, Unreconcilable or lost pods.
                format: int32
                type: integer
              machineCount:
                description: Nodes in the pool, without those that are terminating.
                format: int32
                type: integer
              observedGeneration:
                description: The generation that this status speaks of.
                format: int64
                type: integer
              readyMachineCount:
                description: Nodes that run the pool's config and are ready.
                format: int32
                type: integer
              unavailableMachineCount:
                description: Nodes that count against maxUnavailable.
                format: int32
                type: integer
              updatedMachineCount:
                description: Nodes that run the pool's config.
                format: int32
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: kubeletconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: KubeletConfig
    plural: kubeletconfigs
    shortNames: []
    singular: kubeletconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[-1:].type
      name: Status
      type: string
    - jsonPath: .status.conditions[-1:].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Kubelet settings for the nodes of one or more pools.
        properties:
          spec:
            description: Kubelet settings for the nodes of one or more pools.
            properties:
              autoSizingReserved:
                description: Works out systemReserved from each node's size, by OpenShift's formula.
                nullable: true
                type: boolean
              kubeletConfig:
                description: >-
                  Fields of a KubeletConfiguration. Those that are not named keep their values,
                  and null removes one. Unknown fields are passed on to the kubelet.
                nullable: true
                properties:
                  address:
                    description: "The IP address on which the kubelet's API listens. Default: 0.0.0.0. Protected: a node may refuse a change. At worst: another than the Node's cuts off logs and exec."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  allowedUnsafeSysctls:
                    description: "The sysctls beyond the safe ones that pods may set. A name may end in *. At worst: the restart ends the pods that use one which is gone."
                    items:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  authentication:
                    description: How the kubelet's API learns who is calling.
                    nullable: true
                    properties:
                      anonymous:
                        description: Callers with no credentials.
                        nullable: true
                        properties:
                          enabled:
                            description: "Lets them in, as system:anonymous. Default: false. Protected: a node may refuse a change. At worst: with AlwaysAllow, anyone runs commands in pods."
                            nullable: true
                            type: boolean
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      webhook:
                        description: Callers with a bearer token.
                        nullable: true
                        properties:
                          cacheTTL:
                            description: "How long the answer about a token is kept. A duration, such as 90s or 1h30m. Default: 2m."
                            nullable: true
                            type: string
                            x-kubernetes-preserve-unknown-fields: true
                          enabled:
                            description: "Asks the API server whose a bearer token is. Default: true. Protected: a node may refuse a change. At worst: off, it locks out metrics-server and other holders of tokens."
                            nullable: true
                            type: boolean
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      x509:
                        description: Callers with a client certificate.
                        nullable: true
                        properties:
                          clientCAFile:
                            description: "The file of the authorities whose client certificates are believed. Protected: a node may refuse a change. At worst: it locks the API server out, or lets others in."
                            nullable: true
                            type: string
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  authorization:
                    description: How the kubelet's API decides what a caller may do.
                    nullable: true
                    properties:
                      mode:
                        description: "Whether the API server is asked about each request, or all are allowed. Choices: Webhook, AlwaysAllow. Default: Webhook. Protected: a node may refuse a change. At worst: every client runs commands in pods."
                        nullable: true
                        type: string
                        x-kubernetes-preserve-unknown-fields: true
                      webhook:
                        description: How long the API server's decisions are kept.
                        nullable: true
                        properties:
                          cacheAuthorizedTTL:
                            description: "How long a yes is kept. A duration, such as 90s or 1h30m. Default: 5m."
                            nullable: true
                            type: string
                            x-kubernetes-preserve-unknown-fields: true
                          cacheUnauthorizedTTL:
                            description: "How long a no is kept. A duration, such as 90s or 1h30m. Default: 30s."
                            nullable: true
                            type: string
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cgroupDriver:
                    description: "Who creates the pods' cgroups. It must be the runtime's choice too. Choices: systemd, cgroupfs. Default: cgroupfs. A change can need a drain. Protected: a node may refuse a change. At worst: another than the runtime's, and no pod starts."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  cgroupRoot:
                    description: "The cgroup below which the pods' own are created. A change can need a drain. At worst: pods are left in the old one, or the kubelet does not start."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  cgroupsPerQOS:
                    description: "Creates a cgroup for each QoS class and each pod. Default: true. A change can need a drain. At worst: off with the systemd driver, no pod starts."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  clusterDNS:
                    description: "The addresses of the name servers that pods use. A change reaches only new pods. Protected: a node may refuse a change. At worst: no name resolves."
                    items:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  clusterDomain:
                    description: "The cluster's DNS domain, which pods search. A change reaches only new pods. Protected: a node may refuse a change. At worst: Services are not found by their short names."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  configMapAndSecretChangeDetectionStrategy:
                    description: "How the kubelet notices that a pod's ConfigMap or Secret has changed. Choices: Watch, Cache, Get. Default: Watch."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  containerLogMaxFiles:
                    description: "How many log files a container keeps. Default: 5. At worst: too large, and logs fill the disk."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  containerLogMaxSize:
                    description: "The size at which a container's log is rotated. Default: 10Mi. At worst: too small, logs are emptied; too large, they fill the disk."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  containerLogMaxWorkers:
                    description: "How many logs are rotated at a time. Default: 1. At worst: too many, and the kubelet takes the host's memory."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  containerLogMonitorInterval:
                    description: "How often the logs' sizes are looked at. A duration, such as 90s or 1h30m. Default: 10s. At worst: too large, and logs fill the disk."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  containerRuntimeEndpoint:
                    description: "The socket of the container runtime. Default: unix:///run/containerd/containerd.sock. Protected: a node may refuse a change. At worst: every pod goes to another runtime, or to none."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  contentType:
                    description: "The encoding of requests to the API server. Choices: application/vnd.kubernetes.protobuf, application/json, application/cbor. Default: application/vnd.kubernetes.protobuf. At worst: the kubelet's watches fail, so it learns of its pods late."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  cpuCFSQuota:
                    description: "Enforces the containers' CPU limits. Default: true. A change reaches only new pods."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  cpuCFSQuotaPeriod:
                    description: "The time over which a CPU limit is measured. A duration, such as 90s or 1h30m. Default: 100ms. Feature gate: CustomCPUCFSQuotaPeriod. A change reaches only new pods."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  cpuManagerPolicy:
                    description: "With static, Guaranteed pods that ask for whole CPUs have them to themselves. Choices: none, static. Default: none. A change can need a drain. At worst: the kubelet stops on its checkpoint, or rejects pods."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  cpuManagerPolicyOptions:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Options of the static CPU policy, such as full-pcpus-only. A change can need a drain. At worst: the kubelet stops on its checkpoint, or rejects pods."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cpuManagerReconcilePeriod:
                    description: "How often the containers' CPU sets are put right. A duration, such as 90s or 1h30m. Default: 10s. At worst: too short, and the kubelet takes a whole CPU."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  crashLoopBackOff:
                    description: The pauses between the restarts of a container that keeps failing.
                    nullable: true
                    properties:
                      maxContainerRestartPeriod:
                        description: "The longest such pause. A duration, such as 90s or 1h30m. From Kubernetes 1.32. Feature gate: KubeletCrashLoopBackOffMax."
                        nullable: true
                        type: string
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  defaultPodSysctls:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "The sysctls that a pod gets unless it sets them itself. From Kubernetes 1.37. Feature gate: DefaultPodSysctls. A change reaches only new pods. At worst: no pod starts on a sysctl that the kernel refuses."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  enableContentionProfiling:
                    description: Records where goroutines block, for the profiler.
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableControllerAttachDetach:
                    description: "Leaves attaching and detaching volumes to the control plane. Default: true. Protected: a node may refuse a change. At worst: off, no CSI volume is attached."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableDebugFlagsHandler:
                    description: "Lets the log level be set at /debug/flags/v. Default: true."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableDebuggingHandlers:
                    description: "Serves container logs, exec, attach and port forwarding. Default: true. Protected: a node may refuse a change. At worst: off, it cuts off logs and exec."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableProfilingHandler:
                    description: "Serves Go's profiler under /debug/pprof. Default: true."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableServer:
                    description: "Serves the kubelet's HTTPS API, which logs, exec and metrics go through. Default: true. Protected: a node may refuse a change. At worst: off, it cuts off logs, exec and metrics."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableSystemLogHandler:
                    description: "Serves the host's /var/log under /logs. Default: true."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enableSystemLogQuery:
                    description: "Lets /logs search the logs of the host's services. Default: false. Feature gate: NodeLogQuery."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  enforceNodeAllocatable:
                    description: "Whose share of the node becomes a cgroup limit. Choices: pods, system-reserved, kube-reserved, system-reserved-compressible, kube-reserved-compressible, none. Default: pods. At worst: the host's daemons are OOM-killed at their reservation."
                    items:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  eventBurst:
                    description: "How many Events may go at once, beyond eventRecordQPS. Default: 100."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  eventRecordQPS:
                    description: "How many Events a second the kubelet may create. Default: 50."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  evictionHard:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "By signal, such as memory.available, the amount or percentage below which pods are evicted at once. A change drains a node whose pods no longer fit. At worst: pods are evicted from a healthy node."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  evictionMaxPodGracePeriod:
                    description: How many seconds at most a pod gets to end in a soft eviction.
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  evictionMinimumReclaim:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "By signal, how far beyond the threshold an eviction frees the resource. At worst: the first pressure never ends, and evicts every pod."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  evictionPressureTransitionPeriod:
                    description: "How long the Node keeps a pressure condition after the pressure has ended. A duration, such as 90s or 1h30m. Default: 5m. At worst: too long, and a moment of pressure closes the node for as long."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  evictionSoft:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "By signal, the amount or percentage below which pods are evicted after a grace period. At worst: pods are evicted from a healthy node."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  evictionSoftGracePeriod:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "By signal, how long a soft threshold must be passed before pods are evicted. At worst: pods are evicted from a healthy node."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  failCgroupV1:
                    description: "Refuses to start on a host with cgroup v1. Default: false from 1.31; true from 1.35. From Kubernetes 1.31. At worst: the kubelet does not start on cgroup v1."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  failSwapOn:
                    description: "Refuses to start on a host with swap. Default: true. At worst: the kubelet does not start with swap."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  featureGates:
                    additionalProperties:
                      nullable: true
                      type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Features to turn on or off, by name. At worst: pods that need a feature which is off are rejected."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  fileCheckFrequency:
                    description: "How often staticPodPath is read again. A duration, such as 90s or 1h30m. Default: 20s. At worst: too short, and the kubelet takes a whole CPU."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  hairpinMode:
                    description: "How a pod reaches itself through a Service. Choices: promiscuous-bridge, hairpin-veth, none. Default: promiscuous-bridge."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  healthzBindAddress:
                    description: "The IP address on which the health check listens. Default: 127.0.0.1. At worst: the host lacks it, so nothing answers watchdogs."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  healthzPort:
                    description: "The port of the plain HTTP health check. 0 turns it off. Default: 10248. At worst: it is taken, so watchdogs ask another program."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  httpCheckFrequency:
                    description: "How often staticPodURL is fetched again. A duration, such as 90s or 1h30m. Default: 20s. At worst: too short, and the kubelet takes a whole CPU."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  imageGCHighThresholdPercent:
                    description: "How full the images' disk is when deleting unused images begins. Default: 85. At worst: unused images are deleted at once, preloaded ones too."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  imageGCLowThresholdPercent:
                    description: "How full the images' disk is when deleting unused images ends. Default: 80. At worst: unused images are deleted at once, preloaded ones too."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  imageMaximumGCAge:
                    description: "How long an image may go unused before it is deleted, even with room on the disk. 0s is for ever. A duration, such as 90s or 1h30m. Feature gate: ImageMaximumGCAge. At worst: unused images are deleted within minutes, preloaded ones too."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  imageMinimumGCAge:
                    description: "How old an unused image must be before it may be deleted. A duration, such as 90s or 1h30m. Default: 2m. At worst: unused images are deleted at once, preloaded ones too."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  imagePullCredentialsVerificationPolicy:
                    description: "When a pod must prove that it may pull an image which the node has already. Choices: NeverVerify, NeverVerifyPreloadedImages, NeverVerifyAllowlistedImages, AlwaysVerify. From Kubernetes 1.33. Feature gate: KubeletEnsureSecretPulledImages. At worst: containers cannot start from preloaded images."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  imageServiceEndpoint:
                    description: "The socket of the image service, where that is not the runtime's. Protected: a node may refuse a change. At worst: images and pull secrets go to another service, or to none."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  iptablesDropBit:
                    description: "Has no effect any more. Default: 15."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  iptablesMasqueradeBit:
                    description: "Has no effect any more. Default: 14."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  kernelMemcgNotification:
                    description: Has the kernel tell when a memory threshold is passed, besides polling.
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  kubeAPIBurst:
                    description: "How many requests may go at once, beyond kubeAPIQPS. Default: 100. At worst: too low, and pods and their status wait in a queue."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  kubeAPIQPS:
                    description: "How many requests a second the kubelet may send to the API server. Default: 50. At worst: too low, and pods and their status wait in a queue."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  kubeReserved:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "What is kept from pods for the kubelet and the runtime: cpu, memory, ephemeral-storage and pid. A change drains a node whose pods no longer fit. At worst: pods are rejected, evicted or OOM-killed; if enforced, the host's daemons are. An entry may also be a percentage of the node's capacity, or a CEL expression of vcpus, memory_mib, max_pods and instance_type."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  kubeReservedCgroup:
                    description: "The cgroup that is limited to kubeReserved, if that is enforced. At worst: the wrong processes are limited, or the kubelet does not start."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  kubeletCgroups:
                    description: "The cgroup that the kubelet moves itself into. At worst: the kubelet leaves its unit, and comes under the pods' limits."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  localStorageCapacityIsolation:
                    description: "Counts and limits the pods' ephemeral storage. Default: true."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  logging:
                    description: The kubelet's own log.
                    nullable: true
                    properties:
                      flushFrequency:
                        description: "How long lines may wait in a buffer: a duration, or a number of nanoseconds. Default: 5s. At worst: too short, and the kubelet takes a whole CPU."
                        nullable: true
                        x-kubernetes-int-or-string: true
                      format:
                        description: "The form of its lines. Choices: text, json. Default: text. Feature gate: LoggingBetaOptions."
                        nullable: true
                        type: string
                        x-kubernetes-preserve-unknown-fields: true
                      options:
                        description: Options for each format.
                        nullable: true
                        properties:
                          json:
                            description: Options of the JSON format.
                            nullable: true
                            properties:
                              infoBufferSize:
                                description: "The size of the buffer for standard output, when the streams are split. Default: 0. Feature gate: LoggingAlphaOptions."
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              splitStream:
                                description: Sends errors to standard error, and the rest to standard output.
                                nullable: true
                                type: boolean
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          text:
                            description: Options of the text format.
                            nullable: true
                            properties:
                              infoBufferSize:
                                description: "The size of the buffer for standard output, when the streams are split. Default: 0. Feature gate: LoggingAlphaOptions."
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              splitStream:
                                description: Sends errors to standard error, and the rest to standard output.
                                nullable: true
                                type: boolean
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      verbosity:
                        description: "How much is logged. Higher is more. Default: 0. At worst: from 8, the API's answers go to the journal, Secrets included."
                        nullable: true
                        type: integer
                        x-kubernetes-preserve-unknown-fields: true
                      vmodule:
                        description: "The verbosity of single source files, for the text format. At worst: from 8, the API's answers go to the journal, Secrets included."
                        items:
                          nullable: true
                          properties:
                            filePattern:
                              nullable: true
                              type: string
                              x-kubernetes-preserve-unknown-fields: true
                            verbosity:
                              nullable: true
                              type: integer
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  makeIPTablesUtilChains:
                    description: "Creates the kubelet's own iptables chains. Default: true."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  maxOpenFiles:
                    description: "How many files the kubelet may have open. Default: 1000000. At worst: too low, and no pod starts."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  maxParallelImagePulls:
                    description: "How many images are pulled at a time. Above 1 it needs serializeImagePulls: false."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  maxPods:
                    description: "How many pods the node runs at most. Default: 110. A change drains a node whose pods no longer fit. At worst: the restart ends the pods that no longer fit. Text is a CEL expression of vcpus, memory_mib, max_pods and instance_type."
                    nullable: true
                    x-kubernetes-int-or-string: true
                  memoryManagerPolicy:
                    description: "With Static, Guaranteed pods get their memory from chosen NUMA nodes. Choices: None, Static. Default: None. A change can need a drain. At worst: the kubelet stops on its checkpoint, or rejects pods."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  memoryReservationPolicy:
                    description: "Whether the memory that pods request is shielded from reclaim, under MemoryQoS. Choices: None, TieredReservation. Default: None. From Kubernetes 1.36. Feature gate: MemoryQoS. At worst: the pods' requests can no longer be reclaimed."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  memorySwap:
                    description: The pods' use of swap.
                    nullable: true
                    properties:
                      swapBehavior:
                        description: "Whether Burstable pods may swap. Choices: NoSwap, LimitedSwap. Feature gate: NodeSwap. A change reaches only new pods."
                        nullable: true
                        type: string
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  memoryThrottlingFactor:
                    description: "Where between its request and its limit a container's memory is throttled, under MemoryQoS. Default: 0.9; none from 1.37. At worst: too low, and containers crawl."
                    nullable: true
                    type: number
                    x-kubernetes-preserve-unknown-fields: true
                  mergeDefaultEvictionSettings:
                    description: "Keeps the default thresholds of the signals that the main file does not name. Default: false. From Kubernetes 1.33. At worst: it brings in thresholds that the host is past."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  nodeLeaseDurationSeconds:
                    description: "How long the node's Lease lasts. It is renewed after a quarter of that. Default: 40. At worst: too long, the node counts as lost; too short, it floods the API."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  nodeStatusMaxImages:
                    description: "How many images the Node's status lists. -1 lists all. Default: 50."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  nodeStatusReportFrequency:
                    description: "How often the Node's status is sent when nothing has changed. A duration, such as 90s or 1h30m. Default: 5m. At worst: with a long Lease, the node counts as lost; too short, it floods the API."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  nodeStatusUpdateFrequency:
                    description: "How often the kubelet works out the Node's status. A change is sent at once. A duration, such as 90s or 1h30m. Default: 10s. At worst: too short, and every heartbeat times out."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  oomScoreAdj:
                    description: "The kubelet's own oom_score_adj. The lower, the later it is killed. Default: -999. At worst: the kubelet is killed before the pods."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  podCIDR:
                    description: The pods' address range, for a kubelet that is in no cluster.
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  podLogsDir:
                    description: "The folder of the pods' logs. The kubelet deletes anything else in it. Default: /var/log/pods. A change reaches only new pods. At worst: the kubelet deletes everything else in it."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  podPidsLimit:
                    description: "How many processes and threads one pod may have. -1 sets no limit. Default: -1. A change reaches only new pods. At worst: too low, and no pod starts."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  podsPerCore:
                    description: "How many pods the node runs for each CPU, within maxPods. 0 sets no limit. A change drains a node whose pods no longer fit. At worst: the restart ends the pods that no longer fit."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  port:
                    description: "The port of the kubelet's HTTPS API. Default: 10250. At worst: it is taken, or a firewall closes it."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  preloadedImagesVerificationAllowlist:
                    description: "The preloaded images that any pod may use under NeverVerifyAllowlistedImages. From Kubernetes 1.33. Feature gate: KubeletEnsureSecretPulledImages. At worst: containers cannot start from preloaded images."
                    items:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  protectKernelDefaults:
                    description: "Refuses to start on other sysctls than the kubelet needs, instead of setting them. At worst: the kubelet does not start without its sysctls."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  providerID:
                    description: "The machine's identity at its cloud provider. It counts only when the Node is created. Protected: a node may refuse a change. At worst: it cannot be taken back, and a cloud controller deletes a Node whose machine it cannot find."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  qosReserved:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "How much of the memory that a higher QoS class requests is kept from the lower ones, in percent. At worst: pods of the lower classes are OOM-killed."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  readOnlyPort:
                    description: "A port that serves pods and statistics with no authentication. 0 keeps it closed. Protected: a node may refuse a change. At worst: it shows every pod's spec to anyone."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  registerNode:
                    description: "Creates the Node object if it is missing. Default: true. Protected: a node may refuse a change. At worst: off, a Node that is deleted never comes back."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  registerWithTaints:
                    description: >-
                      The taints that the Node gets when the kubelet creates it. It counts only when
                      the Node is created.
                    items:
                      nullable: true
                      properties:
                        effect:
                          nullable: true
                          type: string
                          x-kubernetes-preserve-unknown-fields: true
                        key:
                          nullable: true
                          type: string
                          x-kubernetes-preserve-unknown-fields: true
                        timeAdded:
                          nullable: true
                          type: string
                          x-kubernetes-preserve-unknown-fields: true
                        value:
                          nullable: true
                          type: string
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  registryBurst:
                    description: "How many pulls may begin at once, beyond registryPullQPS. Default: 10."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  registryPullQPS:
                    description: "How many image pulls a second may begin. 0 sets no limit. Default: 5."
                    nullable: true
                    type: integer
                    x-kubernetes-preserve-unknown-fields: true
                  reservedMemory:
                    description: "The reserved memory of each NUMA node. It must add up to the reservations and the hard threshold. A change can need a drain. At worst: the kubelet stops on its checkpoint, or rejects pods."
                    items:
                      nullable: true
                      properties:
                        limits:
                          additionalProperties:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        numaNode:
                          nullable: true
                          type: integer
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  reservedSystemCPUs:
                    description: "The CPUs that are kept for the host, such as 0-1. It replaces the reservations of cpu. A change can need a drain. At worst: the restart ends the pods that no longer fit."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  resolvConf:
                    description: "The host's resolver file, on which the pods' own are based. Default: /etc/resolv.conf. A change reaches only new pods. At worst: no pod starts, or outside names do not resolve."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  rotateCertificates:
                    description: "Requests a new client certificate before the present one expires. Protected: a node may refuse a change. At worst: off, the node is cut off when its certificate expires."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  runOnce:
                    description: Starts the static pods and exits. It has no use on a node of a cluster.
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  runtimeRequestTimeout:
                    description: "How long a call to the runtime may take, other than pulls, logs, exec and attach. A duration, such as 90s or 1h30m. Default: 2m. At worst: too short, and no pod starts."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  seccompDefault:
                    description: "Gives the runtime's seccomp profile to containers that name none. Default: false. A change reaches only new pods. At worst: containers lose system calls that they need."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  serializeImagePulls:
                    description: "Pulls one image at a time. Default: true."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  serverTLSBootstrap:
                    description: "Requests the serving certificate from the cluster. Somebody must approve each request. Feature gate: RotateKubeletServerCertificate. At worst: logs and exec fail until someone approves the request."
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  showHiddenMetricsForVersion:
                    description: >-
                      Shows the metrics that this release has hidden. Its value is the minor version
                      before it.
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  shutdownGracePeriod:
                    description: "How long a shutdown of the host is held up so that pods can end. A duration, such as 90s or 1h30m. Feature gate: GracefulNodeShutdown. At worst: too long, and logind holds up a reboot for as long."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  shutdownGracePeriodByPodPriority:
                    description: "The time that pods get at a shutdown, by priority. It replaces the two other periods. Feature gate: GracefulNodeShutdownBasedOnPodPriority. At worst: too long, and logind holds up a reboot for as long."
                    items:
                      nullable: true
                      properties:
                        priority:
                          nullable: true
                          type: integer
                          x-kubernetes-preserve-unknown-fields: true
                        shutdownGracePeriodSeconds:
                          nullable: true
                          type: integer
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  shutdownGracePeriodCriticalPods:
                    description: "The last part of shutdownGracePeriod, which is kept for critical pods. A duration, such as 90s or 1h30m. Feature gate: GracefulNodeShutdown. At worst: too long, and logind holds up a reboot for as long."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  singleProcessOOMKill:
                    description: >-
                      Out of memory, kills one process of a container instead of all of them. From
                      Kubernetes 1.32. A change reaches only new pods.
                    nullable: true
                    type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  staticPodPath:
                    description: "A folder or file of pod manifests that the kubelet runs by itself. Protected: a node may refuse a change. At worst: static pods end, or others run as root."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  staticPodURL:
                    description: "An address from which the kubelet fetches pod manifests to run. Protected: a node may refuse a change. At worst: that address runs any pod as root."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  staticPodURLHeader:
                    additionalProperties:
                      items:
                        nullable: true
                        type: string
                        x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                      type: array
                      x-kubernetes-preserve-unknown-fields: true
                    description: HTTP headers for the requests to staticPodURL.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  streamingConnectionIdleTimeout:
                    description: "How long an idle exec or port-forward stream was kept open. Runtimes now decide that. A duration, such as 90s or 1h30m. Default: 4h."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  syncFrequency:
                    description: "The longest time between two comparisons of a pod with its spec. A duration, such as 90s or 1h30m. Default: 1m. At worst: too long, and tokens and ConfigMaps in volumes go stale."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  systemCgroups:
                    description: The cgroup into which processes of the root cgroup are moved.
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  systemReserved:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "What is kept from pods for the operating system: cpu, memory, ephemeral-storage and pid. A change drains a node whose pods no longer fit. At worst: pods are rejected, evicted or OOM-killed; if enforced, the host's daemons are. An entry may also be a percentage of the node's capacity, or a CEL expression of vcpus, memory_mib, max_pods and instance_type."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  systemReservedCgroup:
                    description: "The cgroup that is limited to systemReserved, if that is enforced. At worst: the wrong processes are limited, or the kubelet does not start."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  tlsCertFile:
                    description: "The serving certificate's file. Without one, the kubelet signs its own or requests one. At worst: the file is missing, now or after a boot."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  tlsCipherSuites:
                    description: The cipher suites offered up to TLS 1.2, by Go's names.
                    items:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  tlsCurvePreferences:
                    description: "The key exchange groups that the kubelet's API accepts, by their IANA numbers. From Kubernetes 1.36. At worst: it has no curve that the API server offers."
                    items:
                      nullable: true
                      type: integer
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                    x-kubernetes-preserve-unknown-fields: true
                  tlsMinVersion:
                    description: "The oldest TLS version that the kubelet's API accepts. Choices: VersionTLS10, VersionTLS11, VersionTLS12, VersionTLS13."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  tlsPrivateKeyFile:
                    description: "The file with the key of tlsCertFile. At worst: the file is missing, now or after a boot."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  topologyManagerPolicy:
                    description: "How strictly a pod's CPUs, memory and devices must share a NUMA node. Choices: none, best-effort, restricted, single-numa-node. Default: none. A change can need a drain. At worst: the kubelet stops, or rejects pods that span NUMA nodes."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  topologyManagerPolicyOptions:
                    additionalProperties:
                      nullable: true
                      type: string
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Options of the topology policy, such as prefer-closest-numa-nodes. A change can need a drain. At worst: the kubelet stops, or rejects pods that span NUMA nodes."
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  topologyManagerScope:
                    description: "Whether each container is aligned by itself, or the pod as a whole. Choices: container, pod. Default: container. A change can need a drain. At worst: the kubelet stops, or rejects pods that span NUMA nodes."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  tracing:
                    description: Sends OpenTelemetry traces. The section's presence turns that on.
                    nullable: true
                    properties:
                      endpoint:
                        description: "The collector's gRPC address. Feature gate: KubeletTracing."
                        nullable: true
                        type: string
                        x-kubernetes-preserve-unknown-fields: true
                      samplingRatePerMillion:
                        description: "How many of a million spans are kept. Feature gate: KubeletTracing."
                        nullable: true
                        type: integer
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  userNamespaces:
                    description: Pods that have a user namespace of their own.
                    nullable: true
                    properties:
                      idsPerPod:
                        description: "How many user and group IDs each gets, a multiple of 65536. From Kubernetes 1.33. A change can need a drain. At worst: the kubelet stops, for too few IDs or for pods that have others."
                        nullable: true
                        type: integer
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumePluginDir:
                    description: "The folder of FlexVolume drivers. Default: /usr/libexec/kubernetes/kubelet-plugins/volume/exec/. Protected: a node may refuse a change. At worst: the programs in it run as root."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                  volumeStatsAggPeriod:
                    description: "How often the volumes' use of disk is measured. A duration, such as 90s or 1h30m. Default: 1m. At worst: too short, and the kubelet takes a whole CPU."
                    nullable: true
                    type: string
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              logLevel:
                description: Sets logging.verbosity.
                format: int32
                maximum: 10
                minimum: 0
                nullable: true
                type: integer
              machineConfigPoolSelector:
                description: Selects MachineConfigPools by their labels. Missing or empty, it selects none.
                nullable: true
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          items:
                            type: string
                          nullable: true
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    nullable: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              tlsSecurityProfile:
                description: >-
                  Sets tlsMinVersion and tlsCipherSuites. Its type is Old, Intermediate, Modern
                  or Custom.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            default:
              observedGeneration: 0
            properties:
              conditions:
                description: "The last one is the verdict: Success or Failure."
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      nullable: true
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      type: string
                  type: object
                nullable: true
                type: array
              observedGeneration:
                description: The generation that the conditions speak of.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: rolloutpolicies.kubelet-agent.io
spec:
  group: kubelet-agent.io
  names:
    kind: RolloutPolicy
    plural: rolloutpolicies
    shortNames: []
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[-1:].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[-1:].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How a change reaches the nodes of the MachineConfigPool that has the same name.
        properties:
          spec:
            description: How a change reaches the nodes of the MachineConfigPool that has the same name.
            properties:
              canary:
                description: Which node goes first.
                nullable: true
                properties:
                  nodeSelector:
                    description: The canary is one of the pool's nodes with these labels.
                    nullable: true
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              description: In, NotIn, Exists or DoesNotExist.
                              type: string
                            values:
                              items:
                                type: string
                              nullable: true
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        nullable: true
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        nullable: true
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              checks:
                description: Your own checks. They are asked before the first node, and after each.
                items:
                  description: Either prometheus, or object and cel.
                  properties:
                    cel:
                      description: A CEL expression on `object`, which must be true.
                      nullable: true
                      type: string
                    name:
                      type: string
                    object:
                      description: The controller needs `get` on it. A Secret is refused.
                      nullable: true
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          nullable: true
                          type: string
                      type: object
                    prometheus:
                      description: >-
                        A PromQL query for the controller's --prometheus-url. A sample of 0 fails, and
                        no sample is unknown.
                      nullable: true
                      type: string
                    timeout:
                      description: >-
                        How long it may keep failing after a node's change before the pool halts.
                        Default 10m.
                      nullable: true
                      type: string
                  type: object
                nullable: true
                type: array
              onFailure:
                description: >-
                  Halt, the default, or Revert, which also takes every node back to the last good
                  config.
                nullable: true
                type: string
              probe:
                description: >-
                  Whether a probe pod runs before and after the change, on the canary and on one
                  node of each step. Default true.
                nullable: true
                type: boolean
              steps:
                description: >-
                  What follows the canary and its soak, in order. Then come the rest.
                  maxUnavailable holds throughout.
                items:
                  description: One of nodes, nodeSelector and pause.
                  properties:
                    nodeSelector:
                      description: All of the pool's nodes that have these labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                type: string
                              values:
                                items:
                                  type: string
                                nullable: true
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          nullable: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          nullable: true
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    nodes:
                      description: "How many of the pool's nodes have the config after this step, in all: a number, or a percentage, rounded up."
                      nullable: true
                      x-kubernetes-int-or-string: true
                    pause:
                      description: Waits.
                      nullable: true
                      properties:
                        duration:
                          description: >-
                            Such as 10m or 1d. Without it, the pause lasts until `kubelet-agent rollout
                            promote`.
                          nullable: true
                          type: string
                      type: object
                  type: object
                nullable: true
                type: array
              window:
                description: >-
                  When a change may start on a node. One that has started finishes, and a way
                  back does not wait.
                nullable: true
                properties:
                  days:
                    description: "The days on which it opens, such as Mon. Default: every day."
                    items:
                      type: string
                    nullable: true
                    type: array
                  endTime:
                    description: HH:MM. One before startTime is on the next day. Default 24:00.
                    nullable: true
                    type: string
                  startTime:
                    description: HH:MM. Default 00:00.
                    nullable: true
                    type: string
                  timeZone:
                    description: Such as Europe/Berlin. Default UTC.
                    nullable: true
                    type: string
                type: object
            type: object
          status:
            default:
              observedGeneration: 0
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      nullable: true
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      type: string
                  type: object
                nullable: true
                type: array
              observedGeneration:
                description: The generation that this status speaks of.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: poolrollouts.kubelet-agent.io
spec:
  group: kubelet-agent.io
  names:
    kind: PoolRollout
    plural: poolrollouts
    shortNames: []
    singular: poolrollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.summary.revision
      name: Revision
      type: integer
    - jsonPath: .status.summary.stage
      name: Stage
      type: string
    - jsonPath: .status.summary.updated
      name: Updated
      type: string
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .spec.pinned.config
      name: Pinned
      type: string
    - jsonPath: .status.summary.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          The rollouts of the MachineConfigPool that has the same name. The controller creates it, and it outlives the pool.
          `kubelet-agent rollout` writes its spec.
        properties:
          spec:
            description: |-
              The rollouts of the MachineConfigPool that has the same name. The controller creates it, and it outlives the pool.
              `kubelet-agent rollout` writes its spec.
            properties:
              paused:
                description: No node begins a change, and a drain that is under way is cancelled.
                type: boolean
              pinned:
                description: Keeps the pool on an earlier config.
                nullable: true
                properties:
                  config:
                    description: The rendered config to run.
                    type: string
                  insteadOf:
                    description: >-
                      The rendered config that was undone. The pin holds while the sources ask for
                      any of the undone values.
                    type: string
                  maxUnavailable:
                    description: "How many nodes go back at once. Default: the pool's maxUnavailable."
                    nullable: true
                    type: string
                required:
                - config
                - insteadOf
                type: object
              promoted:
                description: The wait to end. The controller removes it.
                nullable: true
                type: string
              restartedAt:
                description: A later time than before has every kubelet of the pool restarted, as a rollout.
                format: date-time
                nullable: true
                type: string
              retry:
                description: Ends a halt or a pin. The controller removes it.
                type: boolean
            type: object
          status:
            description: "The controller's record: the stage, the last good config, a halt, and the history."
            type: object
            x-kubernetes-map-type: atomic
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: kubeletoverrides.kubelet-agent.io
spec:
  group: kubelet-agent.io
  names:
    kind: KubeletOverride
    plural: kubeletoverrides
    shortNames: []
    singular: kubeletoverride
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.requestedBy
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Values for the node that has the same name, on top of its pool's. The controller deletes it after its end, once the
          node has gone back. `kubelet-agent override` writes it.
        properties:
          spec:
            description: |-
              Values for the node that has the same name, on top of its pool's. The controller deletes it after its end, once the
              node has gone back. `kubelet-agent override` writes it.
            properties:
              evictToApply:
                description: The node may evict pods to take these values.
                type: boolean
              evictToRemove:
                description: The node may evict pods to go back at the end. Otherwise it waits.
                type: boolean
              kubeletConfig:
                description: As in a KubeletConfig, without formulas and secrets.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              reason:
                maxLength: 500
                minLength: 1
                type: string
              requestedBy:
                description: The user who has last written it. An admission policy holds it to that.
                type: string
              until:
                description: When it ends.
                format: date-time
                type: string
            required:
            - kubeletConfig
            - until
            - reason
            - requestedBy
            type: object
          status:
            default:
              observedGeneration: 0
            properties:
              id:
                description: A hash of the values that it speaks of.
                type: string
              message:
                type: string
              observedGeneration:
                description: The generation that this status speaks of.
                format: int64
                type: integer
              phase:
                type: string
              plan:
                description: What the values do to the node, as assessed before they were applied.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
