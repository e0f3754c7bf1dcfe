{{- $name := include "gateway.name" . -}}
{{- $proxies := include "gateway.proxies" . -}}
{{- $api := include "gateway.api" . -}}
{{- $kind := eq .Values.mode "namespace" | ternary "Role" "ClusterRole" -}}
{{- $routes := printf "%s-%s-routes" $name .Release.Namespace -}}
{{- if ne (toString (.Values.serviceAccount).create) "false" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "gateway.account" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $routes }}
  {{- if eq $kind "Role" }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- if eq $kind "Role" }}{{/* For its floor. A Role cannot grant list or watch on a Namespace. */}}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [{{ .Release.Namespace | quote }}], verbs: [get]}
  {{- else }}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  {{- end }}
  {{- if $proxies }}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
  {{- if eq $kind "ClusterRole" }}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], resourceNames: [{{ include "gateway.ingressClass" . | quote }}], verbs: [list, watch]}
  {{- end }}
  {{- if or $api .Values.rbac.readConfigMaps (eq (toString .Values.ingressClass.dialect) "nginx") }}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  {{- end }}
  {{- if .Values.rbac.readSecrets }}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
  {{- end }}
  {{- end }}
  {{- if $api }}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, backendtlspolicies, referencegrants]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways/status, listenersets/status, httproutes/status, grpcroutes/status, tlsroutes/status, tcproutes/status, backendtlspolicies/status]
    verbs: [update]
  {{- if .Values.gatewayAPI.manageServices }}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [get]}
  - {apiGroups: [""], resources: [services], verbs: [get, create, patch, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, create, update, delete]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $routes }}
  {{- if eq $kind "Role" }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $routes }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gateway.account" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- if or $proxies (ne .Values.session.store "cookie") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gateway.metadata" . | nindent 2 }}
rules:
  {{- /* With valkey too: in the last rollout of a move, the old pods still use both stores. */}}
  {{- if ne .Values.session.store "cookie" }}
  {{- /* With patch, the sessions that a command in the pod ends are in the audit trail. */}}
  - {apiGroups: [gateway.internal], resources: [sessions], verbs: [get, list, watch, create, update, patch, delete]}
  {{- end }}
  {{- if $proxies }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gateway-status-{{ include "gateway.ingressClass" . }}], verbs: [get, update]}
  {{- end }}
  {{- if $api }}
  {{- $install := print "gateway-api-" (include "gateway.controller" . | sha256sum | trunc 8) }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $install }}], verbs: [get, update]}
  {{- if .Values.gatewayAPI.manageServices }}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $install }}], verbs: [update]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "gateway.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gateway.account" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
