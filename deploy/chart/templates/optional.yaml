{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "gateway.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "gateway.selector" . | nindent 6 }}
  endpoints:
    - {port: admin, honorLabels: true}
{{- end }}
{{- if .Values.traefikMiddleware.enabled }}
---
apiVersion: {{ .Values.traefikMiddleware.apiVersion }}
kind: Middleware
metadata: {{- include "gateway.metadata" . | nindent 2 }}
spec:
  forwardAuth:
    address: http://{{ include "gateway.name" . }}-private.{{ .Release.Namespace }}.svc:4181/
    trustForwardHeader: false
    authResponseHeaders: [X-Forwarded-User, X-Forwarded-Email, X-Forwarded-Groups]
{{- end }}
