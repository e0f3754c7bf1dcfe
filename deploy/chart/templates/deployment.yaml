{{- include "gateway.validate" . -}}
{{- $v := .Values -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gateway.metadata" . | nindent 2 }}
spec:
  replicas: {{ $v.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "gateway.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gateway.selector" . | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gateway.name" . }}
      enableServiceLinks: false
      # The drain, then up to 15 seconds for refreshes of sessions to be stored.
      terminationGracePeriodSeconds: {{ add $v.drain.delaySeconds $v.drain.timeoutSeconds 15 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "gateway.selector" $ | nindent 14 }}
        {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" $v.image.pullSecrets "nodeSelector" $v.nodeSelector "tolerations" $v.tolerations "priorityClassName" $v.priorityClassName }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: gateway
          image: {{ printf "%s:%s" $v.image.repository ($v.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - serve
            - {{ print "--url=" $v.url | quote }}
            - {{ print "--oidc-issuer=" $v.oidc.issuer | quote }}
            - {{ print "--oidc-client-id=" $v.oidc.clientID | quote }}
            {{- if not $v.oidc.publicClient }}
            - --oidc-client-secret-file=/etc/gateway/secret/client-secret
            {{- end }}
            - --cookie-secret-file=/etc/gateway/secret/cookie-secret
            - {{ print "--user-claim=" $v.oidc.userClaim | quote }}
            - {{ print "--groups-claim=" $v.oidc.groupsClaim | quote }}
            {{- range $flag, $items := dict "oidc-scopes" $v.oidc.scopes "oidc-audiences" $v.oidc.audiences "allow-groups" $v.allow.groups "allow-users" $v.allow.users "allow-email-domains" $v.allow.emailDomains "allow-machines" $v.allow.machines "machine-issuer" (default dict $v.machines).issuers "token-namespaces" $v.tokenNamespaces "trusted-proxies" $v.trustedProxies }}
            {{- if $items }}
            - {{ printf "--%s=%s" $flag (include "gateway.list" $items) | quote }}
            {{- end }}
            {{- end }}
            {{- range $flag, $on := dict "allow-anyone" $v.allow.anyone "proxy-protocol" $v.proxyProtocol "access-log" $v.accessLog "service-accounts" (default dict $v.machines).serviceAccounts }}
            {{- if $on }}
            - --{{ $flag }}
            {{- end }}
            {{- end }}
            {{- with $v.oidc.internalURL }}
            - {{ print "--oidc-internal-url=" . | quote }}
            {{- end }}
            {{- if $v.oidc.caConfigMap }}
            - --oidc-ca-file=/etc/gateway/ca/ca.crt
            {{- end }}
            - --session-store={{ $v.session.store }}
            - --session-lifetime={{ $v.session.lifetime }}
            - --session-refresh={{ $v.session.refresh }}
            - --drain-delay={{ $v.drain.delaySeconds }}s
            - --drain-timeout={{ $v.drain.timeoutSeconds }}s
            - --log-format=json
            {{- if include "gateway.proxies" . }}
            - --ingress-class={{ $v.ingressClass.name }}
            - --ingress-auth={{ $v.ingressClass.auth }}
            - --ingress-dialect={{ $v.ingressClass.dialect | default "standard" }}
            - --auth-service={{ .Release.Namespace }}/{{ include "gateway.name" . }}
            {{- if or (dig "writeStatus" true $v.ingressClass) (include "gateway.api" .) }}
            - --publish-service={{ .Release.Namespace }}/{{ include "gateway.name" . }}
            {{- end }}
            {{- if include "gateway.api" . }}
            - --gateway-api
            - {{ print "--gateway-controller-name=" $v.gatewayAPI.controllerName | quote }}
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
          {{- with $v.extraEnv }}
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
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /etc/gateway/secret, readOnly: true}
            {{- if include "gateway.tls" . }}
            - {name: tls, mountPath: /etc/gateway/tls, readOnly: true}
            {{- end }}
            {{- if $v.oidc.caConfigMap }}
            - {name: ca, mountPath: /etc/gateway/ca, readOnly: true}
            {{- end }}
            {{- with $v.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: secret
          secret: {secretName: {{ quote $v.existingSecret }}}
        {{- if include "gateway.tls" . }}
        - name: tls
          secret: {secretName: {{ quote $v.tls.secretName }}}
        {{- end }}
        {{- with $v.oidc.caConfigMap }}
        - name: ca
          configMap: {name: {{ quote . }}}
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
