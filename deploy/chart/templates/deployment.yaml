{{- include "gateway.validate" . -}}
{{- $v := .Values -}}
{{- $buffers := and (include "gateway.proxies" .) (eq (toString $v.ingressClass.dialect) "nginx") -}}
{{- $brand := default dict $v.brand -}}
{{- $hasLogo := or $brand.logo $brand.logoConfigMap -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gateway.metadata" . | nindent 2 }}
spec:
  {{- if not ($v.autoscaling).enabled }}
  replicas: {{ $v.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "gateway.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml (merge (include "gateway.selector" . | fromYaml) (default dict $v.podLabels) (default dict $v.commonLabels)) | nindent 8 }}
      {{- $marks := dict "gateway.internal/returns-credentials" "true" }}{{/* read by gateway.copiesCredentials */}}
      {{- if $buffers }}{{/* or the autoscaler would keep the node for the sake of an emptyDir */}}
      {{- $_ := set $marks "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "uploads" }}
      {{- end }}
      {{- with $brand.logo }}{{/* it is read only at start */}}
      {{- $_ := set $marks "gateway.internal/logo" (sha256sum .) }}
      {{- end }}
      annotations: {{- toYaml (merge $marks (default dict $v.podAnnotations)) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gateway.account" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      # The drain, then up to 15 seconds for refreshes of sessions to be stored.
      terminationGracePeriodSeconds: {{ add $v.drain.delaySeconds $v.drain.timeoutSeconds 15 }}
      {{- $pod := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- toYaml (mergeOverwrite $pod (default dict $v.podSecurityContext)) | nindent 8 }}
      topologySpreadConstraints:
        {{- with $v.topologySpreadConstraints }}{{ toYaml . | nindent 8 }}{{ else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "gateway.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" $v.image.pullSecrets "nodeSelector" $v.nodeSelector "affinity" $v.affinity "tolerations" $v.tolerations "priorityClassName" $v.priorityClassName }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: gateway
          {{- if $v.image.digest }}
          image: {{ printf "%s@%s" $v.image.repository $v.image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $v.image.repository ($v.image.tag | default .Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - serve
            - {{ print "--url=" $v.url | quote }}
            - --class={{ include "gateway.class" . }}
            - {{ print "--oidc-issuer=" $v.oidc.issuer | quote }}
            - {{ print "--oidc-client-id=" $v.oidc.clientID | quote }}
            {{- if not $v.oidc.publicClient }}
            - --oidc-client-secret-file=/etc/gateway/secret/client-secret
            {{- end }}
            - --cookie-secret-file=/etc/gateway/secret/cookie-secret
            - {{ print "--user-claim=" $v.oidc.userClaim | quote }}
            - {{ print "--groups-claim=" $v.oidc.groupsClaim | quote }}
            {{- range $flag, $items := dict "oidc-scopes" $v.oidc.scopes "oidc-audiences" $v.oidc.audiences "oidc-resource-scopes" $v.oidc.resourceScopes "allow-groups" $v.allow.groups "allow-users" $v.allow.users "allow-email-domains" $v.allow.emailDomains "allow-machines" $v.allow.machines "machine-issuer" (default dict $v.machines).issuers "token-namespaces" $v.tokenNamespaces "shared-secrets" $v.sharedSecrets "public-namespaces" $v.publicNamespaces "trusted-proxies" $v.trustedProxies "trusted-forwarders" $v.trustedForwarders "trusted-identity-headers" $v.trustedIdentityHeaders }}
            {{- if $items }}
            - {{ printf "--%s=%s" $flag (include "gateway.list" $items) | quote }}
            {{- end }}
            {{- end }}
            {{- range $flag, $on := dict "allow-anyone" $v.allow.anyone "proxy-protocol" $v.proxyProtocol "compress" $v.compress "access-log" $v.accessLog "trust-traceparent" (default dict $v.traces).trustTraceparent "service-accounts" (default dict $v.machines).serviceAccounts }}
            {{- if $on }}
            - --{{ $flag }}
            {{- end }}
            {{- end }}
            {{- range $flag, $value := dict "oidc-title" $v.oidc.title "oidc-internal-url" $v.oidc.internalURL "oidc-logout-url" $v.oidc.logoutURL "cookie-same-site" $v.session.sameSite "tls-profile" $v.tls.profile "hsts" $v.tls.hsts "zone" $v.zone "brand-name" $brand.name "brand-color" $brand.color "support-url" $brand.supportURL }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range $host, $namespaces := $v.hostNamespaces }}
            - {{ printf "--host-namespaces=%s=%s" $host (join "," $namespaces) | quote }}
            {{- end }}
            {{- if $v.oidc.caConfigMap }}
            - --oidc-ca-file=/etc/gateway/ca/ca.crt
            {{- end }}
            {{- if $hasLogo }}
            - --brand-logo=/etc/gateway/brand/logo
            {{- end }}
            - --session-store={{ $v.session.store }}
            - --session-lifetime={{ $v.session.lifetime }}
            - --session-refresh={{ $v.session.refresh }}
            {{- with $v.session.idle }}
            - --session-idle={{ . }}
            {{- end }}
            {{- with $v.session.keepClaims }}
            - {{ print "--keep-claims=" (include "gateway.list" .) | quote }}
            {{- end }}
            {{- if $v.providers }}
            - --providers=/etc/gateway/providers/providers.yaml
            {{- end }}
            {{- with $v.adminGroups }}
            - {{ print "--admin-groups=" (include "gateway.list" .) | quote }}
            - --admin-peers={{ include "gateway.name" $ }}-peers.{{ $.Release.Namespace }}.svc:9090
            {{- end }}
            {{- if ($v.oauthServer).enabled }}
            - --oauth-server
            {{- with $v.oauthServer.clients }}
            - {{ print "--oauth-clients=" (include "gateway.list" .) | quote }}
            {{- end }}
            {{- with $v.oauthServer.tokenLifetime }}
            - --oauth-token-lifetime={{ . }}
            {{- end }}
            {{- end }}
            - --drain-delay={{ $v.drain.delaySeconds }}s
            - --drain-timeout={{ $v.drain.timeoutSeconds }}s
            - --log-format=json
            - --auth-service={{ .Release.Namespace }}/{{ include "gateway.name" . }}
            {{- if include "gateway.proxies" . }}
            - --ingress-class={{ include "gateway.ingressClass" . }}
            - --ingress-auth={{ $v.ingressClass.auth }}
            - --ingress-dialect={{ $v.ingressClass.dialect | default "standard" }}
            {{- if $buffers }}
            - --upload-dir=/var/spool/gateway
            - --upload-buffer={{ ($v.uploads).buffer | default "2Gi" }}
            {{- end }}
            {{- if or (dig "writeStatus" true $v.ingressClass) (include "gateway.api" .) }}
            - --publish-service={{ .Release.Namespace }}/{{ include "gateway.name" . }}
            {{- end }}
            {{- if include "gateway.api" . }}
            - --gateway-api
            - {{ print "--gateway-controller-name=" (include "gateway.controller" .) | quote }}
            - --gateway-auth={{ $v.gatewayAPI.auth }}
            {{- with $v.gatewayAPI.namespaces }}
            - {{ print "--gateway-namespaces=" (join "," .) | quote }}
            {{- end }}
            {{- if not (dig "writeStatus" true $v.ingressClass) }}
            - --no-ingress-status
            {{- end }}
            {{- end }}
            {{- range $v.listeners }}
            - --listener={{ .name }}={{ .protocol }}://:{{ .containerPort | default .port }}
            {{- end }}
            {{- else }}
            - --listen=off
            - --ingress-class=off
            {{- end }}
            {{- if include "gateway.tls" . }}
            - --tls-listen=:8443
            - --tls-cert=/etc/gateway/tls/tls.crt
            - --tls-key=/etc/gateway/tls/tls.key
            {{- end }}
            {{- if include "gateway.checks" . }}
            - --auth-listen=:4181
            {{- end }}
            {{- if eq $v.mode "namespace" }}
            - --namespaces={{ .Release.Namespace }}
            {{- end }}
            {{- range $v.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- $env := default list $v.extraEnv }}
          {{- /* These are variables, so that "gateway users" and its like find the store when they run in the pod. */}}
          {{- $valkey := default dict $v.valkey }}
          {{- $store := dict "GATEWAY_MOVE_SESSIONS_FROM" $v.session.moveFrom "GATEWAY_VALKEY_URL" $valkey.url }}
          {{- if or (ne $v.session.store "kubernetes") $valkey.url }}{{ $_ := set $store "GATEWAY_SESSION_STORE" $v.session.store }}{{ end }}
          {{- if $valkey.passwordSecret }}{{ $_ := set $store "GATEWAY_VALKEY_PASSWORD_FILE" "/etc/gateway/valkey/password" }}{{ end }}
          {{- if $valkey.caConfigMap }}{{ $_ := set $store "GATEWAY_VALKEY_CA_FILE" "/etc/gateway/valkey-ca/ca.crt" }}{{ end }}
          {{- range $name, $value := $store }}
          {{- if $value }}{{ $env = prepend $env (dict "name" $name "value" $value) }}{{ end }}
          {{- end }}
          {{- $env = concat (include "gateway.traceEnv" . | fromYamlArray) $env }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: admin, containerPort: 9090}
            {{- range include "gateway.ports" . | fromYamlArray }}
            {{- if not .shared }}
            - {name: {{ .name | quote }}, containerPort: {{ .target }}}
            {{- end }}
            {{- end }}
            {{- if include "gateway.checks" . }}
            - {name: auth, containerPort: 4181}
            {{- end }}
          readinessProbe:
            # Not /readyz, which fails at SIGTERM: kube-proxy would then drop what a balancer still sends.
            httpGet: {path: /servingz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources: {{- toYaml $v.resources | nindent 12 }}
          {{- $container := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{- toYaml (mergeOverwrite $container (default dict $v.securityContext)) | nindent 12 }}
          volumeMounts:
            - {name: secret, mountPath: /etc/gateway/secret, readOnly: true}
            {{- if $v.providers }}{{/* a folder, since a file that is mounted by subPath is never updated */}}
            - {name: providers, mountPath: /etc/gateway/providers, readOnly: true}
            {{- end }}
            {{- if include "gateway.tls" . }}
            - {name: tls, mountPath: /etc/gateway/tls, readOnly: true}
            {{- end }}
            {{- if $v.oidc.caConfigMap }}
            - {name: ca, mountPath: /etc/gateway/ca, readOnly: true}
            {{- end }}
            {{- if ($v.valkey).passwordSecret }}
            - {name: valkey, mountPath: /etc/gateway/valkey, readOnly: true}
            {{- end }}
            {{- if ($v.valkey).caConfigMap }}
            - {name: valkey-ca, mountPath: /etc/gateway/valkey-ca, readOnly: true}
            {{- end }}
            {{- if $buffers }}
            - {name: uploads, mountPath: /var/spool/gateway}
            {{- end }}
            {{- if $hasLogo }}
            - {name: brand, mountPath: /etc/gateway/brand, readOnly: true}
            {{- end }}
            {{- with $v.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: secret
          secret: {secretName: {{ quote $v.existingSecret }}}
        {{- if $v.providers }}
        - name: providers
          configMap: {name: {{ include "gateway.name" . }}-providers}
        {{- end }}
        {{- if include "gateway.tls" . }}
        - name: tls
          secret: {secretName: {{ quote $v.tls.secretName }}}
        {{- end }}
        {{- with $v.oidc.caConfigMap }}
        - name: ca
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with ($v.valkey).passwordSecret }}
        - name: valkey
          secret: {secretName: {{ quote . }}, items: [{key: password, path: password}]}
        {{- end }}
        {{- with ($v.valkey).caConfigMap }}
        - name: valkey-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- if $buffers }}
        - name: uploads
          {{- toYaml (($v.uploads).volume | default (dict "emptyDir" dict)) | nindent 10 }}
        {{- end }}
        {{- if $hasLogo }}
        - name: brand
          configMap: {name: {{ $brand.logoConfigMap | default (print (include "gateway.name" .) "-logo") | quote }}}
        {{- end }}
        {{- with $v.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gateway.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "gateway.selector" . | nindent 6 }}
