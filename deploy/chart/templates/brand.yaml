{{- $brand := default dict .Values.brand -}}
{{- if and $brand.logo $brand.logoConfigMap }}{{ fail "brand.logo and brand.logoConfigMap are both set; remove one" }}{{ end -}}
{{- if and $brand.color (not (regexMatch "^#?([0-9a-fA-F]{3}){1,2}$" $brand.color)) }}{{ fail (printf "brand.color is %q; write three or six hexadecimal digits in quotes, such as \"#0a7d55\"" $brand.color) }}{{ end -}}
{{- with $brand.logo }}
{{- $encoded := contains "<" . | ternary (b64enc .) (nospace .) }}
{{- if not (regexMatch "^[A-Za-z0-9+/]+=*$" $encoded) }}{{ fail "brand.logo is neither an SVG image nor base64; give the file's content, and not its name" }}{{ end }}
{{- if gt (len (b64dec $encoded)) 16384 }}{{ fail "brand.logo is larger than 16 KiB; use an SVG, or scale it down to a height of 72 pixels" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gateway.name" $ }}-logo
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "gateway.labels" $ | nindent 4 }}
binaryData:
  logo: {{ quote $encoded }}
{{- end }}
