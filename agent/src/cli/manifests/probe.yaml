apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-agent-probe
  namespace: kubelet-agent-probe
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, watch, deletecollection]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubelet-agent-probe
  namespace: kubelet-agent-probe
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubelet-agent-probe}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "${NAMESPACE}"}
---
# The controller reads its own pod, to learn its image.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-agent-own-image
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubelet-agent-own-image
  namespace: "${NAMESPACE}"
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubelet-agent-own-image}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "${NAMESPACE}"}
