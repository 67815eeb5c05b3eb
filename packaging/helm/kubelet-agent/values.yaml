# With these defaults, the chart installs what `kubelet-agent manifests --crds` prints.

image:
  repository: localhost/kubelet-agent
  # Without one, the chart's appVersion.
  tag: ""
  # Such as sha256:…. It overrides the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []
commonLabels: {}

# Only report, for get, diff, plan and audit. No controller runs, no node follows a config, and no kubelet's unit is touched.
reportOnly: false
# OpenShift has its own controller and CRDs. This leaves ours out, and lets the agents' pods use the host.
openshift: false
# Let nodes read /configz. Without it, agents report most changed fields as unverified. The controller opens it for the
# kubelets that have no secret. On OpenShift it is open for all, as the MachineConfigs are that hold the same values.
configz: true
# Open it for every kubelet, with any staticPodURLHeader. This is for `reportOnly`, and where no controller runs.
openConfigz: false

# The agents' settings, as in config.toml. A host's own files override them. The names in `allow` are checked only by the pod.
#   settings:
#     allow: [readOnlyPort]
#     drain: {timeout: 30m}
settings: {}

# In `agent` and `controller`, {}, [] or "" keeps what `manifests` has, and any other value replaces it. A nodeSelector
# adds to `kubernetes.io/os: linux`. The controller's tolerations add to those of the control plane and the start-up taint.
agent:
  # Turn it off where the agents are installed as a package.
  enabled: true
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  updateStrategy: {}
  # These three are added. KUBELET_AGENT_LOG and the proxy variables reach the daemon.
  podLabels: {}
  podAnnotations: {}
  env: []
  # Take the agent off the hosts that these values select, at `helm uninstall`. A Job waits for that, with the
  # controller's resources, nodeSelector, tolerations, podLabels and podAnnotations.
  cleanHosts: true

controller:
  enabled: true
  replicas: 2
  # Create the pool "worker", of every node but the control plane.
  defaultPool: true
  # Run a small pod on the canary before and after each change, in the namespace kubelet-agent-probe.
  probe: true
  # The Prometheus that answers the checks of RolloutPolicies, such as http://prometheus.monitoring:9090.
  prometheusUrl: ""
  # Have our controller report on a ClusterOperator.
  clusterOperator: false
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  env: []

metrics:
  # Have every agent serve metrics, without authentication, on its host. The controller always serves its own.
  enabled: false
  # "[::]" for IPv6.
  address: 0.0.0.0
  port: 9753
  # These two need the Prometheus operator's CRDs.
  podMonitor:
    enabled: false
    interval: 60s
    labels: {}
  rules:
    enabled: false
    labels: {}
    # Where people can read this repository, such as https://git.example/kubelet-agent/blob/main. Each alert links to its remedy there.
    sourceUrl: ""
  # A ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads.
  dashboard:
    enabled: false
    labels: {}
