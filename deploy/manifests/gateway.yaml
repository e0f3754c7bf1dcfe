# Rendered from the chart by "make manifests". Copy it, then set the image and the
# Deployment's args. It needs the namespace "gateway", with the Secrets that it names.
---
# Source: gateway/crds/sessions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sessions.gateway.internal
spec:
  group: gateway.internal
  scope: Namespaced
  names: {plural: sessions, singular: session, kind: Session, listKind: SessionList}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: User, type: string, jsonPath: .spec.user}
        - {name: Expires, type: string, jsonPath: .spec.expires}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One sign-in at the gateway. Deleting it signs that person out.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [user, expires, sealed]
              properties:
                user: {type: string}
                expires: {type: string, format: date-time}
                sealed:
                  description: The identity and the provider's tokens, encrypted with the cookie secret.
                  type: string

---
# Source: gateway/templates/networkpolicy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: gateway
      app.kubernetes.io/instance: "gateway"
  policyTypes: [Ingress]
  # The kubelet's probes need no rule: a pod's own node may always reach it.
  ingress:
    - ports:
        - {port: 8080}
        - {port: 8443}

---
# Source: gateway/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
      app.kubernetes.io/instance: "gateway"

---
# Source: gateway/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "gateway"
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
---
# Source: gateway/templates/class.yaml
# It grants nothing. Its name keeps out a second release of this class that reads every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gateway-class-gateway
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway

---
# Source: gateway/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gateway-gateway-routes
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
rules:
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], resourceNames: ["gateway"], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
---
# Source: gateway/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gateway-gateway-routes
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gateway-gateway-routes}
subjects:
  - {kind: ServiceAccount, name: "gateway", namespace: "gateway"}
---
# Source: gateway/templates/class.yaml
# For the record of contested hosts. Its name also keeps a second release of this class out of the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gateway-class-gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gateway-claims-gateway], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gateway-settings-gateway], verbs: [get, update]}
---
# Source: gateway/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
rules:
  - {apiGroups: [gateway.internal], resources: [sessions], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gateway-status-gateway], verbs: [get, update]}
---
# Source: gateway/templates/class.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gateway-class-gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gateway-class-gateway}
subjects:
  - {kind: ServiceAccount, name: "gateway", namespace: "gateway"}
---
# Source: gateway/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gateway}
subjects:
  - {kind: ServiceAccount, name: "gateway", namespace: "gateway"}

---
# Source: gateway/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: gateway
    app.kubernetes.io/instance: "gateway"
  ports:
    - {name: "http", port: 80, targetPort: 8080}
    - {name: "https", port: 443, targetPort: 8443}
---
# Source: gateway/templates/service.yaml
# What must not be on a load balancer.
apiVersion: v1
kind: Service
metadata:
  name: gateway-private
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
spec:
  selector:
    app.kubernetes.io/name: gateway
    app.kubernetes.io/instance: "gateway"
  ports:
    - {name: admin, port: 9090, targetPort: 9090}
---
# Source: gateway/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
      app.kubernetes.io/instance: "gateway"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gateway
        app.kubernetes.io/name: gateway
      annotations:
        gateway.internal/returns-credentials: "true"
    spec:
      serviceAccountName: "gateway"
      automountServiceAccountToken: true
      enableServiceLinks: false
      # The drain, then up to 15 seconds for refreshes of sessions to be stored.
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gateway
              app.kubernetes.io/instance: "gateway"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gateway
              app.kubernetes.io/instance: "gateway"
      containers:
        - name: gateway
          image: "gateway:dev"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - "--url=https://apps.example.com"
            - --class=gateway
            - "--oidc-issuer=https://id.example.com/realms/main"
            - "--oidc-client-id=gateway"
            - --oidc-client-secret-file=/etc/gateway/secret/client-secret
            - --cookie-secret-file=/etc/gateway/secret/cookie-secret
            - "--user-claim=preferred_username"
            - "--groups-claim=groups"
            - "--allow-groups=staff"
            - "--oidc-scopes=openid,profile,email"
            - --session-store=kubernetes
            - --session-lifetime=12h
            - --session-refresh=5m
            - --drain-delay=35s
            - --drain-timeout=25s
            - --log-format=json
            - --auth-service=gateway/gateway
            - --ingress-class=gateway
            - --ingress-auth=required
            - --ingress-dialect=standard
            - --publish-service=gateway/gateway
            - --tls-listen=:8443
            - --tls-cert=/etc/gateway/tls/tls.crt
            - --tls-key=/etc/gateway/tls/tls.key
          ports:
            - {name: admin, containerPort: 9090}
            - {name: "http", containerPort: 8080}
            - {name: "https", containerPort: 8443}
          readinessProbe:
            # Not /readyz, which fails at SIGTERM: kube-proxy would then drop what a balancer still sends.
            httpGet: {path: /servingz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: secret, mountPath: /etc/gateway/secret, readOnly: true}
            - {name: tls, mountPath: /etc/gateway/tls, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: "gateway"}
        - name: tls
          secret: {secretName: "gateway-tls"}
---
# Source: gateway/templates/service.yaml
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: "gateway"
  labels:
    app.kubernetes.io/instance: gateway
    app.kubernetes.io/name: gateway
    gateway.internal/class: gateway
spec:
  controller: gateway.internal/gateway
