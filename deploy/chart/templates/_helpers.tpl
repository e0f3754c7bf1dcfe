{{- define "gateway.name" -}}
{{ contains "gateway" .Release.Name | ternary .Release.Name (printf "%s-gateway" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "gateway.selector" -}}
app.kubernetes.io/name: gateway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels and name of a namespaced object. */}}
{{- define "gateway.metadata" -}}
name: {{ include "gateway.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "gateway.selector" . | nindent 2 }}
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

{{- define "gateway.validate" -}}
{{- $v := .Values -}}
{{- $missing := list -}}
{{- if not $v.url }}{{ $missing = append $missing "url: the address that browsers use, such as https://apps.example.com" }}{{ end -}}
{{- if not $v.oidc.issuer }}{{ $missing = append $missing "oidc.issuer: the provider's issuer URL" }}{{ end -}}
{{- if not $v.oidc.clientID }}{{ $missing = append $missing "oidc.clientID: the ID of the client that you registered there" }}{{ end -}}
{{- if not $v.existingSecret }}{{ $missing = append $missing "existingSecret: the name of a Secret with the keys client-secret and cookie-secret" }}{{ end -}}
{{- $listed := or $v.allow.groups $v.allow.users $v.allow.emailDomains -}}
{{- if not (or $listed $v.allow.anyone) }}{{ $missing = append $missing "allow.groups, allow.users, allow.emailDomains or allow.anyone: who may sign in" }}{{ end -}}
{{- if and (hasPrefix "https:" $v.url) (include "gateway.proxies" .) (not $v.tls.secretName) (not $v.tls.external) -}}
{{- $missing = append $missing "tls.secretName: a TLS Secret for the https URL; or tls.external=true if a load balancer ends TLS" -}}
{{- end -}}
{{- if $missing }}{{ fail (printf "set these values:\n  %s" (join "\n  " $missing)) }}{{ end -}}
{{- if and $listed $v.allow.anyone }}{{ fail "allow.anyone would undo the other allow values; remove it or them" }}{{ end -}}
{{- if and $v.tls.secretName $v.tls.external }}{{ fail "tls.secretName and tls.external are both set; remove one" }}{{ end -}}
{{- if and $v.tls.secretName (hasPrefix "http:" $v.url) }}{{ fail "tls.secretName is set; start url with https://" }}{{ end -}}
{{- if and $v.proxyProtocol (not $v.trustedProxies) }}{{ fail "proxyProtocol needs trustedProxies; list the load balancer's addresses" }}{{ end -}}
{{- if regexMatch ":[^/]*$" $v.image.repository }}{{ fail (printf "image.repository is %s; put the tag in image.tag" $v.image.repository) }}{{ end -}}
{{- if and (include "gateway.api" .) (not (include "gateway.proxies" .)) }}{{ fail "gatewayAPI.enabled needs a gateway that carries traffic; set mode to edge or namespace" }}{{ end -}}
{{- $taken := list 4181 8080 8443 9090 -}}
{{- range $v.listeners -}}
{{- $port := int (.containerPort | default .port) -}}
{{- if has $port $taken }}{{ fail (printf "listener %s is on port %d, which the pod already uses; give it another containerPort" .name $port) }}{{ end -}}
{{- if and (include "gateway.api" $) $v.gatewayAPI.manageServices (ge $port 20000) (lt $port 30000) }}{{ fail (printf "listener %s is on port %d, and Gateways get 20000 to 29999; give it another containerPort" .name $port) }}{{ end -}}
{{- $taken = append $taken $port -}}
{{- if lt $port 1024 }}{{ fail (printf "listener %s is on a privileged port; give it a containerPort of 1024 or more" .name) }}{{ end -}}
{{- end -}}
{{- end }}

{{/* A list as the value of one flag. */}}
{{- define "gateway.list" -}}
{{- $items := list }}{{ range . }}{{ $items = append $items (replace "," "\\," .) }}{{ end }}{{ join "," $items -}}
{{- end }}
