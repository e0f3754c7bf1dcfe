{{- $proxies := include "gateway.proxies" . -}}
{{- $type := .Values.service.type | default (empty $proxies | ternary "ClusterIP" "LoadBalancer") -}}
apiVersion: v1
kind: Service
metadata: {{- include "gateway.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $type }}
  {{- if ne $type "ClusterIP" }}
  externalTrafficPolicy: {{ .Values.service.externalTrafficPolicy }}
  {{- end }}
  {{- range $field := list "loadBalancerSourceRanges" "loadBalancerIP" "loadBalancerClass" "ipFamilyPolicy" "ipFamilies" }}
  {{- with get $.Values.service $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {{- include "gateway.selector" . | nindent 4 }}
  ports:
    {{- range include "gateway.ports" . | fromYamlArray }}
    - {name: {{ .name | quote }}, port: {{ .port }}, targetPort: {{ .target }}{{ with get (default dict $.Values.service.nodePorts) .name }}, nodePort: {{ . }}{{ end }}}
    {{- end }}
    {{- if not $proxies }}
    - {name: auth, port: 4181, targetPort: 4181}
    {{- end }}
---
# What must not be on a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gateway.name" . }}-private
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  selector: {{- include "gateway.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 9090, targetPort: 9090}
    {{- if include "gateway.checks" . }}
    - {name: auth, port: 4181, targetPort: 4181}
    {{- end }}
{{- if .Values.adminGroups }}
---
# Its name resolves to each replica, which the console asks for their refusals. That needs no RBAC rule in any mode.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gateway.name" . }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "gateway.selector" . | nindent 4 }}
  ports:
    - {name: peers, port: 9090, targetPort: 9090} # not "admin", or the ServiceMonitor would scrape each pod twice
{{- end }}
{{- if and (eq .Values.mode "edge") (dig "create" true .Values.ingressClass) }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ include "gateway.ingressClass" . | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
  {{- $default := .Values.ingressClass.default | ternary (dict "ingressclass.kubernetes.io/is-default-class" "true") dict }}
  {{- /* Annotations may be a floor, which pods that are still draining would lose if Helm deleted the class. */}}
  {{- $keep := empty .Values.ingressClass.annotations | ternary dict (dict "helm.sh/resource-policy" "keep") }}
  {{- with merge $default $keep (default dict .Values.ingressClass.annotations) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  controller: gateway.internal/gateway
{{- end }}
