# Generated from `kubelet-agent manifests`. Do not edit.
# The controller may create pods only here, and `restricted` keeps them away from the host.
apiVersion: v1
kind: Namespace
metadata:
  name: kubelet-agent-probe
  labels:
    app.kubernetes.io/name: kubelet-agent
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    openshift.io/node-selector: ""
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
---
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
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "release-namespace"}
---
# The controller reads its own pod, to learn its image.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubelet-agent-own-image
  namespace: "release-namespace"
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
  namespace: "release-namespace"
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubelet-agent-own-image}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-controller, namespace: "release-namespace"}
