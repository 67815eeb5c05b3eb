# GKE's formula up to 1.36: a falling share of each further core and GiB.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: reserve-like-gke
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    kubeReserved:
      cpu: 60 + 10 * min(vcpus - 1, 1) + 5 * min(max(vcpus - 2, 0), 2) + 25 * max(vcpus - 4, 0) / 10
      memory: >-
        memory_mib < 1024 ? 255 : (
          25 * min(memory_mib, 4096)
          + 20 * min(max(memory_mib - 4096, 0), 4096)
          + 10 * min(max(memory_mib - 8192, 0), 8192)
          + 6 * min(max(memory_mib - 16384, 0), 114688)
          + 2 * max(memory_mib - 131072, 0)
        ) / 100
