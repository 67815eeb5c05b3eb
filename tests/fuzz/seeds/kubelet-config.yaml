apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
spec:
  logLevel: 2
  kubeletConfig: {syncFrequency: 0s, logging: {flushFrequency: 0, verbosity: 0}}
  tlsSecurityProfile:
    custom: {minTLSVersion: VersionTLS12, ciphers: [AES128-SHA]}
