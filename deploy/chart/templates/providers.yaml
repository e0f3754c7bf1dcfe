{{- /* Running pods pass over a bad file, and the next pod would not start. So the usual mistakes stop here. */ -}}
{{- $names := list "oidc" "kubernetes" -}}
{{- $issuers := list .Values.oidc.issuer -}}
{{- range (.Values.machines).issuers -}}
{{- $names = append $names (splitn "=" 2 .)._0 -}}
{{- $issuers = append $issuers (splitn "=" 2 .)._1 -}}
{{- end -}}
{{- range $i, $p := .Values.providers -}}
{{- $at := printf "providers[%d]" $i -}}
{{- $name := default "" $p.name -}}
{{- $issuer := default "" $p.issuer -}}
{{- $listed := or ($p.allow).groups ($p.allow).users ($p.allow).emailDomains -}}
{{- if not (regexMatch "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$" $name) }}{{ fail (printf "%s.name is %q; write up to 63 small letters, digits and dashes" $at $name) }}{{ end -}}
{{- if has $name $names }}{{ fail (printf "%s.name is %q, which is reserved, or is another provider's or a machine issuer's; choose another" $at $name) }}{{ end -}}
{{- if hasKey $p "clientSecret" }}{{ fail (printf "%s.clientSecret would be kept in a ConfigMap; add the key %s-secret to existingSecret, and write clientSecretFile: /etc/gateway/secret/%s-secret" $at $name $name) }}{{ end -}}
{{- if and $p.clientSecretFile (not (hasPrefix "/" $p.clientSecretFile)) }}{{ fail (printf "%s.clientSecretFile is not a whole path; for a key of existingSecret, write /etc/gateway/secret/KEY" $at) }}{{ end -}}
{{- if not (regexMatch "^https?://.+" $issuer) }}{{ fail (printf "%s.issuer is %q; write a URL that starts with https://" $at $issuer) }}{{ end -}}
{{- if has $issuer $issuers }}{{ fail (printf "%s.issuer is %q, which has a name already; list each issuer once" $at $issuer) }}{{ end -}}
{{- if not $p.clientID }}{{ fail (printf "set %s.clientID: the ID of the client that you registered there" $at) }}{{ end -}}
{{- if not (or $listed ($p.allow).anyone) }}{{ fail (printf "%s.allow says nothing of who may sign in; give it groups, users or emailDomains, or anyone: true" $at) }}{{ end -}}
{{- if and $listed $p.allow.anyone }}{{ fail (printf "%s.allow.anyone would undo the other allow values; remove it or them" $at) }}{{ end -}}
{{- $names = append $names $name -}}
{{- $issuers = append $issuers $issuer -}}
{{- end -}}
{{- if .Values.providers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gateway.name" . }}-providers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gateway.labels" . | nindent 4 }}
data:
  providers.yaml: | {{- toYaml .Values.providers | nindent 4 }}
{{- end }}
