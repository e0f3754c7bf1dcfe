{{- if include "gateway.api" . }}
{{- $api := .Values.gatewayAPI -}}
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ include "gateway.apiClass" . | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  controllerName: {{ include "gateway.controller" . | quote }}
{{- if $api.shared.create }}
{{- $protocols := dict "http" "HTTP" "https" "HTTPS" -}}
{{- range .Values.listeners }}{{ $_ := set $protocols .name (upper .protocol) }}{{ end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {{- include "gateway.metadata" . | nindent 2 }}
  annotations: {{- merge (dict "gateway/shared" "true") (default dict $api.shared.annotations) | toYaml | nindent 4 }}
spec:
  gatewayClassName: {{ include "gateway.apiClass" . | quote }}
  {{- /* None is the API's default, and older CRDs lack the field. */}}
  {{- if ne (default "None" ($api.shared.listenerSets).from) "None" }}
  allowedListeners:
    namespaces: {{ toJson $api.shared.listenerSets }}
  {{- end }}
  listeners:
    {{- range include "gateway.ports" . | fromYamlArray }}
    - name: {{ quote .name }}
      port: {{ .port }}
      protocol: {{ get $protocols .name }}
      allowedRoutes:
        namespaces: {{ toJson $api.shared.routes }}
    {{- end }}
    {{- range $api.shared.listeners }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
---
# These two kinds are in no namespace, so no Role can let them be listed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gateway.name" . }}-{{ .Release.Namespace }}-classes
  labels: {{- include "gateway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "gateway.name" . }}-{{ .Release.Namespace }}-classes
  labels: {{- include "gateway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "gateway.name" . }}-{{ .Release.Namespace }}-classes}
subjects:
  - {kind: ServiceAccount, name: {{ include "gateway.account" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
