# A custom pool takes its nodes from "worker". With worker's label as well, it also gets worker's KubeletConfigs.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: gpu
  labels:
    pools.operator.machineconfiguration.openshift.io/gpu: ""
    pools.operator.machineconfiguration.openshift.io/worker: ""
spec:
  machineConfigSelector:
    matchExpressions:
      - {key: machineconfiguration.openshift.io/role, operator: In, values: [worker, gpu]}
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/gpu: ""
---
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: gpu-images
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/gpu: ""
  logLevel: 3
  tlsSecurityProfile:
    type: Modern
  kubeletConfig:
    serializeImagePulls: false
    maxParallelImagePulls: 4
    runtimeRequestTimeout: 10m
