{{- /*
After the agents' DaemonSet is gone, one of the same name runs `uninstall` on every node. The name keeps a new install
from running beside it. Helm waits only for Jobs, so a Job waits for the DaemonSet. The Job also deletes it: Helm
would do that even if a node is left to clean.
*/ -}}
{{- if and .Values.agent.enabled .Values.agent.cleanHosts }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $objects := (include "kubelet-agent.read" (list $ "uninstall") | fromJson).items }}
{{- if .Values.openshift }}{{ $objects = append $objects (include "kubelet-agent.sccBinding" . | fromYaml) }}{{ end }}
{{- range $objects }}
{{- $own := dict }}
{{- if eq .kind "DaemonSet" }}
  {{- include "kubelet-agent.customize" (list $ . $.Values.agent) }}
  {{- $own = dict "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- end }}
{{- $_ := set .metadata "annotations" (merge $own $hook) }}
---
{{ toYaml . }}
{{- end }}
{{- $labels := include "kubelet-agent.labels" . | fromJson }}
{{- $metadata := dict "name" "kubelet-agent-removal" "namespace" .Release.Namespace "labels" $labels "annotations" $hook }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [kubelet-agent], verbs: [get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubelet-agent-removal}
subjects:
  - {kind: ServiceAccount, name: kubelet-agent-removal, namespace: {{ .Release.Namespace | quote }}}
{{- $job := include "kubelet-agent.removalJob" . | fromYaml }}
{{- $_ := set $job "metadata" (merge (dict "annotations" (dict "helm.sh/hook-weight" "2")) $metadata) }}
{{- /* What lets the controller's pods past a quota or a policy lets this one past. */}}
{{- $values := pick .Values.controller "resources" "nodeSelector" "podLabels" "podAnnotations" }}
{{- include "kubelet-agent.customize" (list $ $job $values) }}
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
          args: [await-removal, "--namespace={{ .Release.Namespace }}", --seconds=240]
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
