{{- /* Refuses values that would be ignored, or would harm the cluster. It renders nothing. */ -}}
{{- /* Only OpenShift's own operator brings this kind. */ -}}
{{- if and (.Capabilities.APIVersions.Has "machineconfiguration.openshift.io/v1/ControllerConfig") (not .Values.openshift) (not .Values.reportOnly) }}
  {{- fail "this cluster is OpenShift, and the chart's CRDs would replace its own. Set openshift=true" }}
{{- end }}
{{- if and (not .Values.agent.enabled) (or .Values.reportOnly .Values.settings .Values.metrics.enabled) }}
  {{- fail "reportOnly, settings and metrics.enabled reach the agents through their DaemonSet, and agent.enabled=false leaves that out. Put them in each host's /etc/kubelet-agent/config.toml instead" }}
{{- end }}
{{- if and .Values.metrics.enabled ((.Values.settings).metrics).listen }}
  {{- fail "metrics.enabled and settings.metrics.listen both say where the agents serve metrics. Set only one" }}
{{- end }}
{{- if and (include "kubelet-agent.runsController" .) .Values.controller.probe (eq .Release.Namespace "kubelet-agent-probe") }}
  {{- fail "the namespace kubelet-agent-probe is for the probe's pods alone. Install into another" }}
{{- end }}
{{- /* The schema could refuse these too, but could not say why. */ -}}
{{- $settings := .Values.settings | default dict }}
{{- if regexMatch ":(10248|10250|10255)$" (dig "metrics" "listen" "" $settings) }}
  {{- fail "settings.metrics.listen has a port of the kubelet's. Choose another, such as 9753" }}
{{- end }}
{{- range $name := list "drain.timeout" "proof.restart_timeout" "proof.heartbeat_timeout" "probation.grace" }}
  {{- $path := splitList "." $name }}
  {{- if regexMatch `^((0+[smh])+|0+\.[0-9]+s|[0-9]{1,3}ms)$` (dig (first $path) (last $path) "" $settings) }}
    {{- fail (printf "settings.%s must be at least 1s" $name) }}
  {{- end }}
{{- end }}
