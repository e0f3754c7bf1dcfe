{{/* What the schema cannot say in words. */}}
{{- define "gateway.validate" -}}
{{- $v := .Values -}}
{{- if and (include "gateway.api" .) (not (include "gateway.proxies" .)) }}{{ fail "gatewayAPI.enabled needs a gateway that carries traffic; set mode to edge or namespace" }}{{ end -}}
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
{{- if include "gateway.networkPolicy" . -}}
{{- if and (include "gateway.checks" .) (not ($v.networkPolicy).checksFrom) -}}
{{- $missing = append $missing "networkPolicy.checksFrom: the proxies that may send checks, such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: traefik}}}]; one on the host's network needs an ipBlock" -}}
{{- end -}}
{{- if and $v.serviceMonitor.enabled (not ($v.networkPolicy).metricsFrom) -}}
{{- $missing = append $missing "networkPolicy.metricsFrom: who may read /metrics, such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]" -}}
{{- end -}}
{{- end -}}
{{- $valkey := default dict $v.valkey -}}
{{- if and (not $valkey.url) (or (eq $v.session.store "valkey") $v.session.moveFrom $valkey.passwordSecret $valkey.caConfigMap) }}{{ $missing = append $missing "valkey.url: the server, such as valkey://valkey.data.svc" }}{{ end -}}
{{- if $missing }}{{ fail (printf "set these values:\n  %s" (join "\n  " $missing)) }}{{ end -}}
{{- if regexMatch "//[^/]*:.*@" (default "" $valkey.url) }}{{ fail "valkey.url has a password, which the Deployment would show; put it in the Secret of valkey.passwordSecret" }}{{ end -}}
{{- if and $v.session.moveFrom (has $v.session.store (list "cookie" $v.session.moveFrom)) }}{{ fail "session.moveFrom is the former store; write kubernetes in it and valkey in session.store, or the other way round" }}{{ end -}}
{{- if and $listed $v.allow.anyone }}{{ fail "allow.anyone would undo the other allow values; remove it or them" }}{{ end -}}
{{- if and $v.tls.secretName $v.tls.external }}{{ fail "tls.secretName and tls.external are both set; remove one" }}{{ end -}}
{{- if and $v.tls.secretName (hasPrefix "http:" $v.url) }}{{ fail "tls.secretName is set; start url with https://" }}{{ end -}}
{{- if and $v.proxyProtocol (not $v.trustedProxies) }}{{ fail "proxyProtocol needs trustedProxies; list the load balancer's addresses" }}{{ end -}}
{{- if and $v.trustedForwarders (not $v.proxyProtocol) }}{{ fail "trustedForwarders is only for proxyProtocol; without it, list those addresses in trustedProxies" }}{{ end -}}
{{- if and $v.trustedIdentityHeaders (not $v.trustedProxies) }}{{ fail "trustedIdentityHeaders needs trustedProxies; list the addresses of the proxy that sets them" }}{{ end -}}
{{- if not (regexMatch "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$" (include "gateway.class" .)) }}{{ fail (printf "class is %q; write up to 63 small letters, digits and dashes" $v.class) }}{{ end -}}
{{- if and $v.ingressClass.annotations (not (and (eq $v.mode "edge") (dig "create" true $v.ingressClass))) }}{{ fail "ingressClass.annotations would be lost, since only edge mode with ingressClass.create makes the class; put them on the Namespace, or on your own IngressClass" }}{{ end -}}
{{- if regexMatch ":[^/]*$" $v.image.repository }}{{ fail (printf "image.repository is %s; put the tag in image.tag" $v.image.repository) }}{{ end -}}
{{- if not (regexMatch "^https?://[^/?#]+/?$" $v.url) }}{{ fail (printf "url is %q; write a scheme and a host with no path, such as https://apps.example.com" $v.url) }}{{ end -}}
{{- if not (regexMatch "^https?://.+" $v.oidc.issuer) }}{{ fail (printf "oidc.issuer is %q; write a URL that starts with https://" $v.oidc.issuer) }}{{ end -}}
{{- range $name, $value := dict "session.idle" ($v.session.idle | default "0") "session.lifetime" $v.session.lifetime "session.refresh" $v.session.refresh "tls.hsts" ($v.tls.hsts | default "0") -}}
{{- if not (regexMatch "^(0|([0-9.]+(ms|s|m|h))+)$" (toString $value)) }}{{ fail (printf "%s is %v; write a duration such as 30m or 12h. The largest unit is h, so a week is 168h" $name $value) }}{{ end -}}
{{- end -}}
{{- with $v.oauthServer -}}
{{- if and .clients (not .enabled) }}{{ fail "oauthServer.clients has no effect alone; set oauthServer.enabled=true" }}{{ end -}}
{{- if and .enabled $v.oidc.resourceScopes }}{{ fail "oidc.resourceScopes is for agents that go to the provider, and with oauthServer.enabled none does; remove it" }}{{ end -}}
{{- range .clients -}}
{{- if contains "/" . }}{{ fail (printf "oauthServer.clients has %q; write a host with no scheme or path, such as agent.example.com" .) }}{{ end -}}
{{- end -}}
{{- if hasKey . "tokenLifetime" -}}
{{- $seconds := sub (dateModify (toString .tokenLifetime) (toDate "2006" "2000") | unixEpoch | int64) (toDate "2006" "2000" | unixEpoch | int64) -}}
{{- if or (lt $seconds 1) (gt $seconds 3600) }}{{ fail (printf "oauthServer.tokenLifetime is %v; write a duration from 1s to 1h, such as 15m" .tokenLifetime) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- range ($v.machines).issuers -}}
{{- if not (regexMatch "^[a-z0-9-]+=https?://.+" .) }}{{ fail (printf "machines.issuers has %q; write NAME=URL, such as github=https://token.actions.githubusercontent.com" .) }}{{ end -}}
{{- end -}}
{{- if and $v.image.digest (not (regexMatch "^sha256:[0-9a-f]{64}$" (toString $v.image.digest))) }}{{ fail (printf "image.digest is %q; write sha256: and 64 hexadecimal digits" $v.image.digest) }}{{ end -}}
{{- if and (include "gateway.api" .) (not (regexMatch "^[^/]+/.+$" (include "gateway.controller" .))) }}{{ fail "gatewayAPI.controllerName must be DOMAIN/PATH, such as example.com/gateway" }}{{ end -}}
{{- if and (include "gateway.api" .) (not $v.gatewayAPI.shared) }}{{ fail "gatewayAPI lacks its defaults; in place of --reuse-values, use --reset-then-reuse-values" }}{{ end -}}
{{- if and ($v.autoscaling).enabled (gt (int $v.autoscaling.minReplicas) (int $v.autoscaling.maxReplicas)) }}{{ fail "autoscaling.minReplicas is more than autoscaling.maxReplicas; change one" }}{{ end -}}
{{- if and (eq (toString ($v.serviceAccount).create) "false") (not $v.serviceAccount.name) }}{{ fail "serviceAccount.create is false; set serviceAccount.name to the one that you have" }}{{ end -}}
{{- $ports := list }}{{ range include "gateway.ports" . | fromYamlArray }}{{ $ports = append $ports .name }}{{ end -}}
{{- range $name, $_ := $v.service.nodePorts -}}
{{- if not (has $name $ports) }}{{ fail (printf "service.nodePorts has %s, and the Service's ports are: %s; use one of those" $name (join ", " $ports)) }}{{ end -}}
{{- if eq $v.service.type "ClusterIP" }}{{ fail "service.nodePorts is set, and service.type is ClusterIP; remove one" }}{{ end -}}
{{- end -}}
{{- $taken := list 4181 8080 8443 9090 -}}
{{- range $v.listeners -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,13}[a-z0-9])?$" .name) }}{{ fail (printf "a listener is named %q; write up to 15 small letters, digits and dashes" .name) }}{{ end -}}
{{- $port := int (.containerPort | default .port) -}}
{{- if has $port $taken }}{{ fail (printf "listener %s is on port %d, which the pod already uses; give it another containerPort" .name $port) }}{{ end -}}
{{- if and (include "gateway.api" $) $v.gatewayAPI.manageServices (ge $port 20000) (lt $port 30000) }}{{ fail (printf "listener %s is on port %d, and Gateways get 20000 to 29999; give it another containerPort" .name $port) }}{{ end -}}
{{- $taken = append $taken $port -}}
{{- if lt $port 1024 }}{{ fail (printf "listener %s is on a privileged port; give it a containerPort of 1024 or more" .name) }}{{ end -}}
{{- end -}}
{{- end }}
