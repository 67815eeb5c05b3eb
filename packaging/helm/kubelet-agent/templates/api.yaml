{{- /* The CRDs, the admission policy and the nodes' permissions. */ -}}
{{- $parts := list "common" -}}
{{- if .Values.configz }}{{ $parts = append $parts "configz" }}{{ end -}}
{{- if and .Values.configz (or .Values.openConfigz .Values.openshift) }}{{ $parts = append $parts "open-configz" }}{{ end -}}
{{- if not .Values.reportOnly }}{{ $parts = append $parts "configs" }}{{ end -}}
{{- if not (or .Values.reportOnly .Values.openshift) }}{{ $parts = append $parts "openshift-api" }}{{ end -}}
{{- range $part := $parts }}
{{- range (include "kubelet-agent.read" (list $ $part) | fromJson).items }}
{{- if not $.Values.controller.defaultPool }}{{ $_ := unset (.metadata.annotations | default dict) "kubelet-agent.io/defaultPool" }}{{ end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
