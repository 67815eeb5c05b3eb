apiVersion: v1
kind: Namespace
metadata:
  name: "${NAMESPACE}"
  labels:
    app.kubernetes.io/name: kubelet-agent
    pod-security.kubernetes.io/enforce: ${POD_SECURITY}
    pod-security.kubernetes.io/warn: ${POD_SECURITY}
  annotations:
    # Keeps OpenShift's default node selector from leaving out the control plane.
    openshift.io/node-selector: ""
${NEVER_DELETED}
