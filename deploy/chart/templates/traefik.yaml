{{- if .Values.traefikMiddleware.enabled }}
{{- $name := include "gateway.name" . -}}
{{- $apiVersion := .Values.traefikMiddleware.apiVersion -}}
{{- $address := printf "http://%s-private.%s.svc:4181/" $name .Release.Namespace -}}
{{- $copied := list "X-Forwarded-User" "X-Forwarded-Email" "X-Forwarded-Groups" "X-Forwarded-Machine" "X-Forwarded-Client-Id" "X-Gateway-Token" -}}
{{- $traces := default dict .Values.traces -}}
{{- if and $traces.endpoint (not $traces.trustTraceparent) }}{{ $copied = concat $copied (list "Traceparent" "Tracestate") }}{{ end -}}
{{- if include "gateway.copiesCredentials" . }}
# A load balancer passes these on from the client, who could then choose the URL that is judged.
apiVersion: {{ $apiVersion }}
kind: Middleware
metadata:
  name: {{ $name }}-reset
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  headers:
    customRequestHeaders: {X-Forwarded-Host: "", X-Forwarded-Method: "", X-Forwarded-Uri: ""}
---
# Safe only after the one above.
apiVersion: {{ $apiVersion }}
kind: Middleware
metadata:
  name: {{ $name }}-check
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
spec:
  forwardAuth:
    address: {{ $address }}
    trustForwardHeader: true # for X-Forwarded-For
    authResponseHeaders: {{ concat $copied (list "X-Forwarded-Host" "Cookie" "Authorization") | toJson }}
---
# The one that routes name.
apiVersion: {{ $apiVersion }}
kind: Middleware
metadata: {{- include "gateway.metadata" . | nindent 2 }}
  annotations:
    # Argo CD renders without seeing the pods. This has it wait until they have all been replaced.
    argocd.argoproj.io/sync-wave: "1"
spec:
  chain:
    middlewares: [{name: {{ $name }}-reset}, {name: {{ $name }}-check}]
{{- else }}
# Pods of an earlier release may still answer, so this copies only what they send too.
apiVersion: {{ $apiVersion }}
kind: Middleware
metadata: {{- include "gateway.metadata" . | nindent 2 }}
spec:
  forwardAuth:
    address: {{ $address }}
    trustForwardHeader: false
    authResponseHeaders: {{ toJson $copied }}
{{- end }}
{{- end }}
