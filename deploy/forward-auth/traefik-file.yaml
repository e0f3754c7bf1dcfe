# Traefik 2 or 3, file provider. Protects the Service "app" in namespace "default".
http:
  middlewares:
    app-sign-in:
      forwardAuth:
        address: http://gateway.gateway.svc:4181/service/default/app
        trustForwardHeader: false
        # Add those of gateway/identity-headers. The last is never answered, so it is removed.
        authResponseHeaders:
          [X-Forwarded-User, X-Forwarded-Email, X-Forwarded-Groups, X-Forwarded-Machine, X-Assertion, X-Gateway-Token]
  routers:
    app:
      rule: Host(`apps.example.com`)
      middlewares: [app-sign-in]
      service: app
    # Sign-in and sign-out, on every host.
    gateway:
      rule: PathPrefix(`/_oauth`)
      priority: 100000
      service: gateway
  services:
    app:
      loadBalancer:
        servers: [{url: "http://app.default.svc:8080"}]
    gateway:
      loadBalancer:
        servers: [{url: "http://gateway.gateway.svc:4181"}]
