# An app that believes X-Forwarded-User must be reachable through the gateway
# alone, or any pod could name itself anyone. Put this in the app's namespace,
# with the app's own labels. The cluster's network plugin must enforce policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-from-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: app}
  policyTypes: [Ingress]
  ingress:
    - from:
        # One item with both selectors: those pods, in that namespace. In
        # forward-auth mode, name your ingress's pods instead.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: gateway}
          podSelector:
            matchLabels: {app.kubernetes.io/name: gateway}
