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
    {{- range (.Files.Get "generated/alerts.yaml" | fromYaml).groups }}
    {{- if or (ne .name "kubelet-agent-controller") (include "kubelet-agent.runsController" $) }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
