# Traefik with its CRDs; before 2.10 the group is traefik.containo.us.
# Protects the Service "app" in namespace "default".
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: app-sign-in, namespace: default}
spec:
  forwardAuth:
    address: http://gateway.gateway.svc:4181/service/default/app
    trustForwardHeader: false
    # Add those of gateway/identity-headers. The last is never answered, so it is removed.
    authResponseHeaders:
      [X-Forwarded-User, X-Forwarded-Email, X-Forwarded-Groups, X-Forwarded-Machine, X-Assertion, X-Gateway-Token]
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: app, namespace: default}
spec:
  routes:
    - kind: Rule
      match: Host(`apps.example.com`)
      middlewares: [{name: app-sign-in}]
      services: [{name: app, port: 8080}]
---
# Sign-in and sign-out, on every host.
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: gateway, namespace: gateway}
spec:
  routes:
    - kind: Rule
      match: PathPrefix(`/_oauth`)
      priority: 100000
      services: [{name: gateway, port: 4181}]
