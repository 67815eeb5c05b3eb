# Gives whole CPUs to Guaranteed pods that ask for whole CPUs. CPU 0 stays with the host.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: static-cpus
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    cpuManagerPolicy: static
    reservedSystemCPUs: "0"
