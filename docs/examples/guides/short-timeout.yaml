# Valid, and far too short for a large image.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: short-timeout
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    runtimeRequestTimeout: 30s
