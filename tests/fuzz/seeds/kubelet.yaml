%YAML 1.1
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration # a comment
kubeReserved: &r {cpu: 100m, memory: '1Gi'}
systemReserved:
  <<: *r
  ? pid
  : !!str 0x10
clusterDNS: ["10.0.0.1\u2028", 1e3, .5, ~, off]
providerID: |+
  text
---
kind: Other
