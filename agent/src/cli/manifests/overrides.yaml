# An override names the user who has last written it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubelet-agent-overrides
  labels: {app.kubernetes.io/name: kubelet-agent}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubelet-agent.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [kubeletoverrides]
  validations:
    - expression: object.spec.requestedBy == request.userInfo.username || oldObject != null && object.spec == oldObject.spec
      messageExpression: "'spec.requestedBy must be your own name, ' + request.userInfo.username"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubelet-agent-overrides
  labels: {app.kubernetes.io/name: kubelet-agent}
spec:
  policyName: kubelet-agent-overrides
  validationActions: [Deny]
---
# All that `kubelet-agent override` needs. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-overrider
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletoverrides]
    verbs: [get, list, create, patch, delete]
