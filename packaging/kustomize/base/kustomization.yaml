# The agents and their RBAC: all that OpenShift needs. It has no CRDs, which there would replace the cluster's own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [generated.yaml]
