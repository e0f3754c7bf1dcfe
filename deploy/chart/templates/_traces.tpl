{{/* OpenTelemetry's variables, as a list. It is empty while traces are off. */}}
{{- define "gateway.traceEnv" -}}
{{- $traces := default dict .Values.traces }}
{{- if $traces.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote $traces.endpoint }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ hasKey $traces "sampleRatio" | ternary $traces.sampleRatio 0.01 | quote }}}
{{- with $traces.serviceName }}
- {name: OTEL_SERVICE_NAME, value: {{ quote . }}}
{{- end }}
{{- $pairs := list }}
{{- range $name, $value := $traces.resourceAttributes }}
{{- $pairs = append $pairs (printf "%s=%s" $name ($value | replace "%" "%25" | replace "," "%2C")) }}
{{- end }}
{{- with $pairs }}
- {name: OTEL_RESOURCE_ATTRIBUTES, value: {{ join "," . | quote }}}
{{- end }}
{{- with $traces.headersSecret }}
- {name: OTEL_EXPORTER_OTLP_HEADERS, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}}
{{- end }}
{{- end }}
{{- end }}
