# A kubelet would ignore this field without a word. The agent refuses it.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: misspelt
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    MaxPods: 150
