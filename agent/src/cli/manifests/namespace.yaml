apiVersion: v1
kind: Namespace
metadata:
  name: "${NAMESPACE}"
  labels:
    app.kubernetes.io/name: kubelet-agent
