{{- $labels := include "kubelet-agent.labels" . | fromJson }}
{{- $name := pick $labels "app.kubernetes.io/name" }}
{{- with .Values.metrics.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: kubelet-agent
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge (dict) $name (.labels | default dict) $labels | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubelet-agent}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval | quote }}
      # The alerts name the node by this label.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component, __meta_kubernetes_pod_node_name]
          regex: agent;(.+)
          targetLabel: instance
{{- end }}
{{- end }}
{{- if (.Values.metrics.rules).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kubelet-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $name (.Values.metrics.rules.labels | default dict) $labels | toJson }}
spec:
  groups:
    {{- $alerts := .Files.Get "generated/alerts.yaml" }}
    {{- with .Values.metrics.rules.sourceUrl }}{{ $alerts = replace "runbook_url: " (printf "runbook_url: %s/" (trimSuffix "/" .)) $alerts }}{{ end }}
    {{- range (fromYaml $alerts).groups }}
    {{- if or (ne .name "kubelet-agent-controller") (include "kubelet-agent.runsController" $) }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if (.Values.metrics.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubelet-agent-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $name (.Values.metrics.dashboard.labels | default dict) (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  kubelet-agent.json: {{ .Files.Get "generated/dashboard.json" | toJson }}
{{- end }}
