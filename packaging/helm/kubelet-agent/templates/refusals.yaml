{{- /* Refuses values that would be ignored, or would harm the cluster. It renders nothing. */ -}}
{{- /* Helm drops a blank key with its default, so a switch would turn off unasked. These have a default that is not empty. */ -}}
{{- range $name := list
  "image.repository" "configz" "agent.enabled" "agent.cleanHosts"
  "controller.enabled" "controller.replicas" "controller.defaultPool" "controller.probe"
  "metrics.address" "metrics.port" "metrics.podMonitor.interval" }}
  {{- $value := $.Values }}
  {{- $path := list }}
  {{- range splitList "." $name }}
    {{- $path = append $path . }}
    {{- $value = index $value . }}
    {{- if kindIs "invalid" $value }}
      {{- fail (printf "%s is blank, and Helm drops its default for that. Give it a value, or leave the key out" (join "." $path)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if eq (toString .Values.enabled) "false" }}
  {{- fail "enabled=false is for a parent chart, and this one would be installed all the same. Give its dependency `condition: kubelet-agent.enabled`" }}
{{- end }}
{{- /* Only OpenShift's own operator brings this kind. */ -}}
{{- if and (.Capabilities.APIVersions.Has "machineconfiguration.openshift.io/v1/ControllerConfig") (not .Values.openshift) }}
  {{- fail "this cluster is OpenShift, which has its own CRDs and controller, and lets no pod use the host unasked. Set openshift=true" }}
{{- end }}
{{- if and .Values.openshift .Values.controller.clusterOperator }}
  {{- fail "controller.clusterOperator is for our controller, and openshift=true leaves ours out. Set only one" }}
{{- end }}
{{- if and (not .Values.agent.enabled) (or .Values.reportOnly .Values.settings .Values.metrics.enabled) }}
  {{- fail "reportOnly, settings and metrics.enabled reach the agents through their DaemonSet, and agent.enabled=false leaves that out. Put them in each host's /etc/kubelet-agent/config.toml instead" }}
{{- end }}
{{- if and .Values.openConfigz (not .Values.configz) }}
  {{- fail "openConfigz opens /configz, and configz=false closes it. Set only one" }}
{{- end }}
{{- if and .Values.metrics.enabled ((.Values.settings).metrics).listen }}
  {{- fail "metrics.enabled and settings.metrics.listen both say where the agents serve metrics. Set only one" }}
{{- end }}
{{- if and (include "kubelet-agent.runsController" .) .Values.controller.probe (eq .Release.Namespace "kubelet-agent-probe") }}
  {{- fail "the namespace kubelet-agent-probe is for the probe's pods alone. Install into another" }}
{{- end }}
{{- /* The schema could refuse these too, but could not say why. */ -}}
{{- $settings := .Values.settings | default dict }}
{{- if hasKey $settings "report_only" }}
  {{- fail "settings.report_only would leave the controller and the nodes' permissions as they are. Set reportOnly instead" }}
{{- end }}
{{- if or (contains "://" .Values.image.repository) (not (regexMatch `^([A-Za-z0-9._:/\[\]-]+/)?[A-Za-z0-9._-]+$` .Values.image.repository)) }}
  {{- fail "image.repository must be a name alone, such as registry.example/kubelet-agent. A tag goes in image.tag, and a digest in image.digest" }}
{{- end }}
{{- $listen := dig "metrics" "listen" "" $settings }}
{{- if .Values.metrics.enabled }}{{ $listen = printf "%s:%d" .Values.metrics.address (int .Values.metrics.port) }}{{ end }}
{{- if and .Values.metrics.podMonitor.enabled (regexMatch `^(127\.|\[::1\])` $listen) }}
  {{- fail "the agents would serve metrics on loopback, where the PodMonitor cannot reach them. Use the address 0.0.0.0, or [::] for IPv6" }}
{{- end }}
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
