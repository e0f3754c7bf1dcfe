# Traefik with its CRDs; before 2.10 the group is traefik.containo.us.
# Protects the Service "app" in namespace "default".
# Behind a load balancer, list that in the entry point's forwardedHeaders.trustedIPs,
# and in the gateway's --trusted-proxies.
---
# A load balancer passes these on from the client, who could then choose the URL that is judged.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: gateway-reset, namespace: default}
spec:
  headers:
    customRequestHeaders: {X-Forwarded-Host: "", X-Forwarded-Method: "", X-Forwarded-Uri: ""}
---
# Use it only after gateway-reset.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: app-check, namespace: default}
spec:
  forwardAuth:
    address: http://gateway.gateway.svc:4181/service/default/app
    trustForwardHeader: true # for X-Forwarded-For
    # Add those of gateway/identity-headers. Cookie and Authorization are the client's, less the
    # gateway's own cookies and tokens. X-Gateway-Token is never answered, so it is removed.
    authResponseHeaders:
      [X-Forwarded-User, X-Forwarded-Email, X-Forwarded-Groups, X-Forwarded-Machine, X-Forwarded-Client-Id,
       X-Assertion, X-Forwarded-Host, Cookie, Authorization, X-Gateway-Token]
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: app-sign-in, namespace: default}
spec:
  chain:
    middlewares: [{name: gateway-reset}, {name: app-check}]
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
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: gateway-reset, namespace: gateway}
spec:
  headers:
    customRequestHeaders: {X-Forwarded-Host: "", X-Forwarded-Method: "", X-Forwarded-Uri: ""}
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
      middlewares: [{name: gateway-reset}]
      services: [{name: gateway, port: 4181}]
    # Where MCP clients look for the provider. Leave it out if an app serves that itself.
    - kind: Rule
      match: Host(`apps.example.com`) && PathPrefix(`/.well-known/oauth-protected-resource`)
      middlewares: [{name: gateway-reset}]
      services: [{name: gateway, port: 4181}]
    # For --oauth-server. Only on the host of --url.
    - kind: Rule
      match: Host(`apps.example.com`) && Path(`/.well-known/oauth-authorization-server`)
      priority: 100000
      middlewares: [{name: gateway-reset}]
      services: [{name: gateway, port: 4181}]
