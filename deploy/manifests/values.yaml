# The values that gateway.yaml is rendered with, by "make manifests".
url: https://apps.example.com
oidc: {issuer: https://id.example.com/realms/main, clientID: gateway}
existingSecret: gateway
allow: {groups: [staff]}
tls: {secretName: gateway-tls}
