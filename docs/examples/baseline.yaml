# For `kubelet-agent audit --profile`. It is no Kubernetes object.
extends: cis
skip:
  - 4.2.9 # serverTLSBootstrap gives us the serving certificates
controls:
  - id: OPS-1
    title: Logs cannot fill the disk
    field: containerLogMaxSize
    max: 50Mi
    fix: 50Mi
  - id: OPS-2
    field: tlsMinVersion
    oneOf: [VersionTLS12, VersionTLS13]
    fix: VersionTLS12
