# What gateway routes, explain, access and diff need to read. It has no Secret and no session.
#   kubectl create clusterrolebinding auditors --clusterrole gateway-reader --group auditors
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gateway-reader}
rules:
  - {apiGroups: [""], resources: [services, namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gateway-settings-gateway, gateway-claims-gateway], verbs: [get]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*"], verbs: [list, watch]}
