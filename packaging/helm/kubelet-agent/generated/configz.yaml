# Generated from `kubelet-agent manifests`. Do not edit.
# Lets an agent compare its kubelet's /configz with what was asked for. The controller writes the rules, and leaves out
# each kubelet that has a secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-configz
  labels: {app.kubernetes.io/name: kubelet-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubelet-agent-configz
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubelet-agent-configz}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
