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
${NEVER_DELETED}
