# Generated from `kubelet-agent manifests`. Do not edit.
# An override names the user who has last written it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubelet-agent-overrides
  labels: {app.kubernetes.io/name: kubelet-agent}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubelet-agent.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [kubeletoverrides]
  validations:
    - expression: object.spec.requestedBy == request.userInfo.username || oldObject != null && object.spec == oldObject.spec
      messageExpression: "'spec.requestedBy must be your own name, ' + request.userInfo.username"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubelet-agent-overrides
  labels: {app.kubernetes.io/name: kubelet-agent}
spec:
  policyName: kubelet-agent-overrides
  validationActions: [Deny]
---
# All that `kubelet-agent override` needs. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-overrider
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletoverrides]
    verbs: [get, list, create, patch, delete]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubelet-agent-controller
  namespace: "release-namespace"
  labels: {app.kubernetes.io/name: kubelet-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-controller
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  # Sets desiredConfig and lifts the start-up taint.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [list, watch, create, update, delete]
  # `create` is for the default pool.
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [list, watch, create, patch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [kubeletconfigs]
    verbs: [list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools/status, kubeletconfigs/status]
    verbs: [patch]
  - apiGroups: [kubelet-agent.io]
    resources: [rolloutpolicies]
    verbs: [list, watch]
  - apiGroups: [kubelet-agent.io]
    resources: [rolloutpolicies/status]
    verbs: [patch]
  - apiGroups: [kubelet-agent.io]
    resources: [poolrollouts]
    verbs: [list, watch, create, update, patch]
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletoverrides]
    verbs: [list, watch, delete]
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletoverrides/status]
    verbs: [patch]
  # Assesses a pool before its first node.
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletreports]
    verbs: [list]
  # Sees whether evicted pods have found a place.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Opens the kubelets' /configz to their agents. RBAC lets it grant only what it has itself.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [kubelet-agent-configz]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/configz]
    verbs: [get]
  # Tells an object that was deleted from one that went with its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - kubeletconfigs.machineconfiguration.openshift.io
      - machineconfigpools.machineconfiguration.openshift.io
      - machineconfigs.machineconfiguration.openshift.io
    verbs: [get, list, watch]
  # Shows whether OpenShift's controller is running.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [machine-config-controller]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [machine-config-controller]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubelet-agent-controller
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubelet-agent-controller}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "release-namespace"}
---
# The Lease is in kube-system so that every controller competes for the same one, wherever it runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-agent-controller
  namespace: kube-system
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubelet-agent-controller]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubelet-agent-controller
  namespace: kube-system
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubelet-agent-controller}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "release-namespace"}
---
# A pool is in no namespace, so its Events are in this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-agent-events
  namespace: default
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubelet-agent-events
  namespace: default
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubelet-agent-events}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "release-namespace"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubelet-agent-controller
  namespace: "release-namespace"
  labels: {app.kubernetes.io/name: kubelet-agent, app.kubernetes.io/component: controller}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kubelet-agent, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubelet-agent, app.kubernetes.io/component: controller}
    spec:
      serviceAccountName: kubelet-agent-controller
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node-role.kubernetes.io/master, operator: Exists}
        # It is the controller that lifts these.
        - {key: kubelet-agent.io/startup, operator: Exists}
        - {key: startup-taint.cluster-autoscaler.kubernetes.io/kubelet-agent, operator: Exists}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubelet-agent, app.kubernetes.io/component: controller}
      containers:
        - name: controller
          image: "release-image"
          args: [controller, "--listen=:8080"]
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
