# Generated from `kubelet-agent manifests`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-cluster-operator
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    verbs: [create]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    resourceNames: [kubelet-agent]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [kubelet-agent]
    verbs: [patch]
  # The pod names its user, which OpenShift's default constraints do not allow.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [nonroot-v2]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubelet-agent-cluster-operator
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubelet-agent-cluster-operator}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "release-namespace"}
