{{- define "gateway.name" -}}
{{ contains "gateway" .Release.Name | ternary .Release.Name (printf "%s-gateway" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "gateway.selector" -}}
app.kubernetes.io/name: gateway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gateway.labels" -}}
{{ toYaml (merge (include "gateway.selector" . | fromYaml) (default dict .Values.commonLabels)) }}
{{- end }}

{{- define "gateway.account" }}{{ (.Values.serviceAccount).name | default (include "gateway.name" .) | quote }}{{ end }}

{{/* The labels and name of a namespaced object. */}}
{{- define "gateway.metadata" -}}
name: {{ include "gateway.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "gateway.labels" . | nindent 2 }}
{{- end }}

{{/* Each of these is "true" or empty. */}}
{{- define "gateway.proxies" }}{{ if ne .Values.mode "forward-auth" }}true{{ end }}{{ end }}
{{- define "gateway.checks" }}{{ if or (eq .Values.mode "forward-auth") .Values.traefikMiddleware.enabled }}true{{ end }}{{ end }}
{{- define "gateway.api" }}{{ if (default dict .Values.gatewayAPI).enabled }}true{{ end }}{{ end }}
{{- define "gateway.tls" }}{{ if and (include "gateway.proxies" .) .Values.tls.secretName }}true{{ end }}{{ end }}

{{/* The ports of the public Service: its own, and the container's. */}}
{{- define "gateway.ports" -}}
{{- $url := urlParse .Values.url -}}
{{- $https := eq $url.scheme "https" -}}
{{- $port := regexFind ":[0-9]+$" $url.host | trimPrefix ":" -}}
{{- if include "gateway.proxies" . }}
{{- if include "gateway.tls" . }}
- {name: http, port: 80, target: 8080}
- {name: https, port: {{ $port | default 443 }}, target: 8443}
{{- else if $https }}
- {name: http, port: 80, target: 8080}
- {name: https, port: {{ $port | default 443 }}, target: 8080, shared: true}
{{- else }}
- {name: http, port: {{ $port | default 80 }}, target: 8080}
{{- end }}
{{- range .Values.listeners }}
- {name: {{ .name | quote }}, port: {{ .port }}, target: {{ .containerPort | default .port }}}
{{- end }}
{{- end }}
{{- end }}

{{/* A list as the value of one flag. */}}
{{- define "gateway.list" -}}
{{- $items := list }}{{ range . }}{{ $items = append $items (replace "," "\\," .) }}{{ end }}{{ join "," $items -}}
{{- end }}
