# ingress-nginx. Protects the Service "app" in namespace "default".
# Behind a load balancer, list that in the controller's proxy-real-ip-cidr, with enable-real-ip,
# and in the gateway's --trusted-proxies.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: app
  namespace: default
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://gateway.gateway.svc.cluster.local:4181/service/default/app/nginx
    nginx.ingress.kubernetes.io/auth-signin: https://apps.example.com/_oauth/start?rd=$escaped_request_uri
    # Add those of gateway/identity-headers. Cookie and Authorization are the client's, less the
    # gateway's own cookies and tokens. X-Gateway-Token is never answered, so it is removed.
    nginx.ingress.kubernetes.io/auth-response-headers: X-Forwarded-User,X-Forwarded-Email,X-Forwarded-Groups,X-Forwarded-Machine,X-Forwarded-Client-Id,X-Assertion,Cookie,Authorization,X-Gateway-Token
    nginx.ingress.kubernetes.io/proxy-buffer-size: 32k
spec:
  ingressClassName: nginx
  rules:
    - host: apps.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: app, port: {number: 8080}}}}
---
# Sign-in and sign-out. Add a rule for each protected host.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gateway
  namespace: gateway
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffer-size: 16k
spec:
  ingressClassName: nginx
  rules:
    - host: apps.example.com
      http:
        paths:
          - {path: /_oauth, pathType: Prefix, backend: {service: {name: gateway, port: {number: 4181}}}}
          # Where MCP clients look for the provider. Leave it out if an app serves that itself.
          - path: /.well-known/oauth-protected-resource
            pathType: ImplementationSpecific
            backend: {service: {name: gateway, port: {number: 4181}}}
          # For --oauth-server. Only on the host of --url.
          - path: /.well-known/oauth-authorization-server
            pathType: ImplementationSpecific
            backend: {service: {name: gateway, port: {number: 4181}}}
