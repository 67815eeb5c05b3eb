# AKS's formula from 1.29.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: reserve-like-aks
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    kubeReserved:
      cpu: 60 + 40 * min(vcpus - 1, 1) + 20 * min(max(vcpus - 2, 0), 2) + 10 * max(vcpus - 4, 0)
      memory: min(20 * max_pods + 50, memory_mib / 4)
