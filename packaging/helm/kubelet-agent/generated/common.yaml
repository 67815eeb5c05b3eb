# Generated from `kubelet-agent manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: kubelet-agent
  name: kubeletreports.kubelet-agent.io
spec:
  group: kubelet-agent.io
  names:
    kind: KubeletReport
    plural: kubeletreports
    singular: kubeletreport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.agent.state
      name: State
      type: string
    - jsonPath: .status.agent.currentConfig
      name: Config
      type: string
    - jsonPath: .status.agent.agentVersion
      name: Agent
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What one node's agent knows of its kubelet. It is named after the Node.
        properties:
          status:
            description: >-
              The kubelet's files, flags and running values with secrets masked, facts of the
              host, the agent's conditions, and a short history. `kubelet-agent get`, `plan`
              and `audit` read it.
            type: object
            x-kubernetes-map-type: atomic
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
# A node may write only the KubeletReport of its own name, and may hand it to no other owner than its Node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubelet-agent-reports
  labels: {app.kubernetes.io/name: kubelet-agent}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubelet-agent.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [kubeletreports]
  matchConditions:
    - name: by-a-node
      expression: "'system:nodes' in request.userInfo.groups"
  variables:
    - name: report
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: request.userInfo.username == 'system:node:' + variables.report.metadata.name
      message: a node may write only the KubeletReport of its own name
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || !has(object.metadata.finalizers) && has(object.metadata.ownerReferences) &&
        object.metadata.ownerReferences.all(owner, owner.kind == 'Node' && owner.name == object.metadata.name)
      message: a KubeletReport is owned by its Node alone, and has no finalizer
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubelet-agent-reports
  labels: {app.kubernetes.io/name: kubelet-agent}
spec:
  policyName: kubelet-agent-reports
  validationActions: [Deny]
---
# No policy limits reading, so nodes may not read at all. Nor may they patch: a patch's errors can quote the object.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-reports
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletreports]
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubelet-agent-reports
  labels: {app.kubernetes.io/name: kubelet-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubelet-agent-reports}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
# For people and pipelines that run nodes, get, diff and audit. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-reader
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [kubelet-agent.io]
    resources: [kubeletoverrides, kubeletreports, poolrollouts, rolloutpolicies]
    verbs: [get, list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [kubeletconfigs, machineconfigpools]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
# Beside the reader, for plan and for following a rollout. It shows every pod's spec, and on OpenShift the pull secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubelet-agent-planner
  labels: {app.kubernetes.io/name: kubelet-agent}
rules:
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [get, list, watch]
  - apiGroups: [operator.openshift.io]
    resources: [machineconfigurations]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
