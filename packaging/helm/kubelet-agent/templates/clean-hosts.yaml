{{- /*
`helm uninstall` cleans the hosts with a DaemonSet, the cleaner, whose pods run `uninstall`. `helm template` prints hooks
too, and kubectl and Kustomize apply them beside the agent. So these objects have names of their own, and the cleaner is
suspended: it selects no node. A Job starts it if the agent's DaemonSet is gone, and waits for it. The Job also deletes
the cleaner and its permissions: Helm would do that even if a node is left to clean.
*/ -}}
{{- if and .Values.agent.enabled .Values.agent.cleanHosts }}
{{- $labels := include "kubelet-agent.labels" . | fromJson }}
{{- $kept := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- /* Argo CD creates a hook again that the Job has deleted. It deletes none unless all have succeeded. */}}
{{- $_ := set $kept "argocd.argoproj.io/hook-delete-policy" "HookSucceeded" }}
{{- $deleted := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $cleaner := dict "name" "kubelet-agent-cleaner" "namespace" .Release.Namespace "labels" $labels "annotations" $kept }}
{{- $removal := dict "name" "kubelet-agent-removal" "namespace" .Release.Namespace "labels" $labels "annotations" $deleted }}
{{- range $metadata := list $cleaner $removal }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ .namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $cleaner }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [kubelet-agent], verbs: [get]}
  {{- if .Values.openshift }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $removal }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [kubelet-agent], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [kubelet-agent-cleaner], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [kubelet-agent-cleaner], verbs: [delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], resourceNames: [kubelet-agent-cleaner], verbs: [delete]}

{{- /* The cleaner is the DaemonSet of `manifests --uninstall`, changed so that it can exist beside the agent's. */}}
{{- range (include "kubelet-agent.read" (list $ "uninstall") | fromJson).items }}
{{- if eq .kind "DaemonSet" }}
  {{- include "kubelet-agent.customize" (list $ . $.Values.agent) }}
  {{- $_ := set .metadata "name" $cleaner.name }}
  {{- $_ := set .metadata "annotations" (merge (dict "helm.sh/hook-weight" "1") $kept) }}
  {{- range list .metadata.labels .spec.selector.matchLabels .spec.template.metadata.labels }}
    {{- $_ := set . "app.kubernetes.io/component" "cleaner" }}
  {{- end }}
  {{- $pod := .spec.template.spec }}
  {{- $_ := set $pod "serviceAccountName" $cleaner.name }}
  {{- $_ := set $pod.nodeSelector "kubelet-agent.io/cleaner-suspended" "true" }}
  {{- $container := first $pod.initContainers }}
  {{- $_ := set $container "args" (list "clean-host" (printf "--namespace=%s" $.Release.Namespace) "--host=/host") }}
  {{- $_ := set $container "env" (without $container.env (dict "name" "KUBELET_AGENT_ROOT" "value" "/host")) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}

{{- $job := include "kubelet-agent.removalJob" . | fromYaml }}
{{- /* What lets the controller's pods past a quota or a policy lets this one past. */}}
{{- $values := pick .Values.controller "resources" "nodeSelector" "podLabels" "podAnnotations" }}
{{- include "kubelet-agent.customize" (list $ $job $values) }}
{{- /* A Job's pod cannot be changed, so `kubectl apply` of other values needs another name. */}}
{{- $name := printf "%s-%s" $removal.name (toJson $job.spec | sha256sum | trunc 8) }}
{{- $_ := set $job "metadata" (merge (dict "name" $name "annotations" (dict "helm.sh/hook-weight" "2")) $removal) }}
---
{{ toYaml $job }}
{{- end }}

{{- define "kubelet-agent.removalJob" -}}
apiVersion: batch/v1
kind: Job
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 270
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubelet-agent, app.kubernetes.io/component: removal}
    spec:
      serviceAccountName: kubelet-agent-removal
      restartPolicy: Never
      nodeSelector: {kubernetes.io/os: linux}
      {{- /* Not every taint, or it could wait on the very node that is down. */}}
      tolerations: {{ append (.Values.controller.tolerations | default list) (dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists") | toJson }}
      containers:
        - name: wait
          image: {{ include "kubelet-agent.image" . | quote }}
          args: [run-cleaner, "--namespace={{ .Release.Namespace }}", --seconds=240]
          resources:
            requests: {cpu: 5m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
{{- end }}
