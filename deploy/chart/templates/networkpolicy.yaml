{{- if include "gateway.networkPolicy" . }}
{{- $policy := default dict .Values.networkPolicy -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gateway.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gateway.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  # The kubelet's probes need no rule: a pod's own node may always reach it.
  ingress:
    {{- if include "gateway.proxies" . }}
    - ports:
        {{- range include "gateway.ports" . | fromYamlArray }}
        {{- if not .shared }}
        - {port: {{ .target }}}
        {{- end }}
        {{- end }}
        {{- if include "gateway.api" . }}
        - {port: 20000, endPort: 29999} # of Gateways that are not shared
        {{- end }}
      {{- with $policy.trafficFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    {{- if include "gateway.checks" . }}
    - ports: [{port: 4181}]
      from: {{ toJson $policy.checksFrom }}
    {{- end }}
    {{- if .Values.adminGroups }}{{/* The console asks each replica for its refusals. */}}
    - ports: [{port: 9090}]
      from:
        - podSelector:
            matchLabels: {{- include "gateway.selector" . | nindent 14 }}
    {{- end }}
    {{- with $policy.metricsFrom }}
    - ports: [{port: 9090}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
