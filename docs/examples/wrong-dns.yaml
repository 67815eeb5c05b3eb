# Valid, and the kubelet runs on it, but no DNS server has this address. The probe stops it at the canary.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: wrong-dns
spec:
  machineConfigPoolSelector:
    matchLabels:
      pools.operator.machineconfiguration.openshift.io/worker: ""
  kubeletConfig:
    clusterDNS: [10.96.0.99]
