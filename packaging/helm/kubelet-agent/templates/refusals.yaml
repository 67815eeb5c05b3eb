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
{{- $listen := ternary (printf ":%d" (int .Values.metrics.port)) (dig "metrics" "listen" "" $settings) (eq .Values.metrics.enabled true) }}
{{- if regexMatch ":(10248|10250|10255)$" $listen }}
  {{- fail "the agents would serve metrics on a port of the kubelet's. Choose another, such as 9753" }}
{{- end }}
{{- range $name, $least := dict "drain.timeout" 1 "proof.restart_timeout" 1 "proof.heartbeat_timeout" 1 "probation.grace" 1 "probation.duration" 0 }}
  {{- $path := splitList "." $name }}
  {{- with dig (first $path) (last $path) "" $settings }}
    {{- /* Adding it to a date is Helm's only way to read a duration. */}}
    {{- $seconds := toDate "2006Z07" "1970Z" | mustDateModify . | unixEpoch | int }}
    {{- if or (lt $seconds $least) (gt $seconds 604800) }}
      {{- fail (printf "settings.%s must be at least %ds, and at most a week" $name $least) }}
    {{- end }}
  {{- end }}
{{- end }}
