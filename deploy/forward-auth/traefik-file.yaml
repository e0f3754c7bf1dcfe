# Traefik 2 or 3, file provider. Protects the Service "app" in namespace "default".
# Behind a load balancer, list that in the entry point's forwardedHeaders.trustedIPs,
# and in the gateway's --trusted-proxies.
http:
  middlewares:
    app-sign-in:
      chain:
        middlewares: [gateway-reset, app-check]
    # A load balancer passes these on from the client, who could then choose the URL that is judged.
    gateway-reset:
      headers:
        customRequestHeaders: {X-Forwarded-Host: "", X-Forwarded-Method: "", X-Forwarded-Uri: ""}
    # Use it only after gateway-reset.
    app-check:
      forwardAuth:
        address: http://gateway.gateway.svc:4181/service/default/app
        trustForwardHeader: true # for X-Forwarded-For
        # Add those of gateway/identity-headers. Cookie and Authorization are the client's, less the
        # gateway's own cookies and tokens. X-Gateway-Token is never answered, so it is removed.
        authResponseHeaders:
          [X-Forwarded-User, X-Forwarded-Email, X-Forwarded-Groups, X-Forwarded-Machine, X-Forwarded-Client-Id,
           X-Assertion, X-Forwarded-Host, Cookie, Authorization, X-Gateway-Token]
  routers:
    app:
      rule: Host(`apps.example.com`)
      middlewares: [app-sign-in]
      service: app
    # Sign-in and sign-out, on every host.
    gateway:
      rule: PathPrefix(`/_oauth`)
      priority: 100000
      middlewares: [gateway-reset]
      service: gateway
    # Where MCP clients look for the provider. Leave it out if an app serves that itself.
    gateway-metadata:
      rule: Host(`apps.example.com`) && PathPrefix(`/.well-known/oauth-protected-resource`)
      middlewares: [gateway-reset]
      service: gateway
    # For --oauth-server. Only on the host of --url.
    gateway-oauth-server:
      rule: Host(`apps.example.com`) && Path(`/.well-known/oauth-authorization-server`)
      priority: 100000
      middlewares: [gateway-reset]
      service: gateway
  services:
    app:
      loadBalancer:
        servers: [{url: "http://app.default.svc:8080"}]
    gateway:
      loadBalancer:
        servers: [{url: "http://gateway.gateway.svc:4181"}]
