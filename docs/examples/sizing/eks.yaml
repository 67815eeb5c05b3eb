# The formula of EKS's nodeadm. The memory follows maxPods, also when another KubeletConfig raises that.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: reserve-like-eks
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    kubeReserved:
      cpu: 60 + 10 * min(vcpus - 1, 1) + 5 * min(max(vcpus - 2, 0), 2) + 25 * max(vcpus - 4, 0) / 10
      memory: 11 * max_pods + 255
