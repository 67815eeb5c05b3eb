# Everything, for any cluster but OpenShift. `kubectl delete -k` of this would delete the CRDs and every KubeletConfig:
# docs/install.md has the way to uninstall.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [generated.yaml]
