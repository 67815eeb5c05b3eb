# More pods on larger nodes, and reservations in proportion.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: reserve-in-proportion
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    maxPods: min(20 + 10 * vcpus, 250)
    kubeReserved:
      memory: 11 * max_pods + 255
    systemReserved:
      cpu: 2%
      memory: 5%
