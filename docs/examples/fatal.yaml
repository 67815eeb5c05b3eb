# Valid, but the kubelet cannot create this folder and exits as it finishes starting. The agent rolls it back.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: fatal
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    podLogsDir: /proc/pod-logs
