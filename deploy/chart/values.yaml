# The address that browsers use, such as https://apps.example.com. Required.
url: ""

# edge:         the ingress itself, for the whole cluster
# namespace:    the same for the release's namespace alone, with no cluster-wide rights
# forward-auth: the auth server of another ingress
mode: edge

# The release makes routes from the Services whose gateway/class is this. A second
# release over the same namespaces needs a class of its own.
class: gateway

oidc:
  issuer: "" # required
  clientID: "" # required
  title: "" # its name in the chooser, beside those of providers. Default: the issuer's host
  scopes: [openid, profile, email]
  userClaim: preferred_username
  groupsClaim: groups
  # Where the gateway itself reaches the issuer, if not at its public address.
  internalURL: ""
  # Where to sign out at a provider that does not say so itself.
  logoutURL: ""
  # A ConfigMap with the provider's CA under ca.crt.
  caConfigMap: ""
  # Audiences of the bearer JWTs to accept.
  audiences: []
  # Scopes that MCP clients are told to ask for. Default: those above, less offline_access.
  resourceScopes: []
  # True for a client that has no secret.
  publicClient: false

# A Secret with the keys client-secret and cookie-secret. Required. The chart
# makes no secret of its own, so that rendering never differs.
existingSecret: ""

# Who may sign in at all. One is required.
allow:
  groups: []
  users: []
  emailDomains: []
  anyone: false
  # Machines too, such as kubernetes:ci/* or oidc:nightly.
  machines: []

# Members of these groups may open the read-only console, at /_oauth/admin. Default: nobody.
adminGroups: []

# The company's look, on the portal and every other page of the gateway's. See docs/branding.md.
brand:
  name: ""
  # Such as "#0a7d55", in quotes.
  color: ""
  # Where people get help: a URL or an email address.
  supportURL: ""
  # Up to 16 KiB: an SVG image as it is, or a PNG, JPEG or WebP image in base64.
  logo: ""
  # In place of logo, a ConfigMap that has the image under the key logo.
  logoConfigMap: ""

# The zone of all replicas. Default: each finds its own. See docs/zones.md.
zone: ""

# Further providers, with the keys in docs/several-providers.md. Edits reach the pods with no restart.
# A client's secret is a key of existingSecret, whose keys are the files of /etc/gateway/secret.
#   - name: contractors
#     issuer: https://login.partner.example
#     clientID: gateway
#     clientSecretFile: /etc/gateway/secret/contractors-secret
#     allow: {groups: [acme-project]}
providers: []

# Whose tokens stand for machines, beside the provider's.
machines:
  serviceAccounts: false
  issuers: [] # such as [github=https://token.actions.githubusercontent.com]

# Be the authorization server for agents, such as MCP clients. See docs/agents.md.
oauthServer:
  enabled: false
  # Hosts whose redirect addresses and client metadata documents are accepted, beside loopback redirects.
  clients: [] # such as [agent.example.com]
  tokenLifetime: 15m # of an access token, from 1s to 1h

# Namespaces whose routes may be given the provider's tokens.
tokenNamespaces: []
# The only namespaces that may publish without sign-in. Default: all.
publicNamespaces: []
# A host belongs to one namespace, since apps on one host can act as each other's visitors.
# This names the namespaces that share a host, and no other may then claim it. For example,
# {apps.example.com: [platform, "team-*"]}. {"*": ["*"]} shares every host among all.
hostNamespaces: {}

# For an https URL, one is required, except in forward-auth mode.
tls:
  # A TLS Secret with the default certificate.
  secretName: ""
  # True if a load balancer in front ends TLS.
  external: false
  # Which clients may connect: modern, intermediate or compatible. Default: compatible.
  profile: ""
  # The max-age of Strict-Transport-Security, such as 8760h. Default: none is sent.
  hsts: ""

session:
  store: kubernetes # or valkey, or cookie
  moveFrom: "" # the former store, during a move between kubernetes and valkey; see docs/valkey.md
  lifetime: 12h # the largest unit is h
  refresh: 5m # 0 for never
  idle: 0 # ends a session that nobody has used for this long; 0 for never
  keepClaims: [] # for gateway/require-claims and gateway/identity-headers
  sameSite: "" # default: lax; none is for apps that another site frames

# Valkey or Redis, for session.store valkey. With any store, rate limits then hold across replicas.
valkey:
  url: "" # such as valkeys://gateway@valkey.data.svc:6379, with no password
  passwordSecret: "" # a Secret with the key password
  caConfigMap: "" # a ConfigMap with the key ca.crt

image:
  # No image is published. Build one with "make image", push it, and name it here.
  repository: gateway
  tag: "" # default: the chart's appVersion
  digest: "" # if set, it takes the place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # such as [{name: registry}]

replicas: 2

# If it is on, it takes the place of replicas. The targets are shares of resources.requests.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70
  targetMemoryUtilizationPercentage: 0 # 0 for none
  behavior: {}

serviceAccount:
  create: true
  name: "" # default: that of the Deployment
  annotations: {}

service:
  type: "" # default: LoadBalancer, but ClusterIP in forward-auth mode
  annotations: {}
  # Local keeps clients' addresses, which gateway/allow-cidrs relies on.
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: []
  loadBalancerIP: ""
  loadBalancerClass: ""
  nodePorts: {} # by the port's name, such as {http: 30080, https: 30443}
  ipFamilyPolicy: ""
  ipFamilies: []

# More listeners, such as {name: ssh, protocol: tcp, port: 8022}. For a port below
# 1024, or one that the pod already uses, add another as containerPort.
listeners: []

# Proxies in front, which are believed about the client: in their X-Forwarded-
# headers, or with proxyProtocol in their PROXY header alone.
trustedProxies: []
proxyProtocol: false
# With proxyProtocol: proxies further out, such as a CDN, whose X-Forwarded- headers are believed.
trustedForwarders: []
# Headers such as Remote-User that a trusted proxy sets, and that may reach apps behind sign-in.
trustedIdentityHeaders: []

# Who may connect to the gateway's pods. Each list holds peers as a NetworkPolicy writes them, such as
# {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}. Load balancers
# and proxies on the host's network need an ipBlock.
networkPolicy:
  enabled: true
  # The ports for traffic, those of Gateways among them. Default: everyone.
  trafficFrom: []
  # The port for checks. Required in forward-auth mode, and with traefikMiddleware.
  checksFrom: []
  # The port of /metrics and /readyz. Required with serviceMonitor. Default: no one.
  metricsFrom: []

ingressClass:
  name: "" # default: the value of class
  default: false
  # Access annotations here are a floor for every Ingress of the class. Only edge mode makes the class.
  annotations: {}
  # Default of gateway/auth on Ingress objects.
  auth: required
  # With nginx, Ingress objects get ingress-nginx's defaults and host-wide effects.
  dialect: standard
  # Turn both off while another controller serves the same class.
  create: true
  writeStatus: true

# Secrets that any Ingress may name in auth-secret and auth-tls-secret, such as [ingress/staff, "pki/*"].
sharedSecrets: []

# In the nginx dialect, an upload of unknown length is read to its end before the app gets it.
uploads:
  # The most that a pod keeps on disk. One namespace gets up to half.
  buffer: 2Gi
  # The source of that volume. Default: an emptyDir.
  volume: {}

# Gateway API. Apply its CRDs first.
gatewayAPI:
  enabled: false
  # Each release in a cluster needs its own of these two.
  className: "" # default: the value of class
  controllerName: "" # default: gateway.internal/ and the value of class
  # Default of gateway/auth on its routes.
  auth: required
  # A Gateway on the main address, named like the release's Service.
  shared:
    create: true
    # Such as cert-manager.io/cluster-issuer. Access annotations are a floor for every route on it.
    annotations: {}
    # The namespaces that may attach routes, and ListenerSets, as that API writes them.
    # ListenerSets need its CRDs of v1.5 or later.
    routes: {from: All}
    listenerSets: {from: None}
    # More listeners, as that API writes them, such as one with a certificate for another host.
    listeners: []
  # Lets the gateway write Services and EndpointSlices in every namespace that it
  # reads, so that each Gateway that is not shared gets a load balancer of its own.
  manageServices: false
  # The only namespaces that may have such a Gateway. Default: all.
  namespaces: []

rbac:
  # Lets the gateway read the Secrets that routes name for TLS. RBAC cannot
  # narrow that to TLS Secrets; turn it off if tls.secretName is all you need.
  readSecrets: true
  # For the ConfigMaps of headers that Ingress objects name. The nginx dialect and Gateway API imply it.
  readConfigMaps: false

drain:
  # Longer than your load balancer takes to notice: here, three checks 10 seconds apart.
  delaySeconds: 35
  timeoutSeconds: 25

serviceMonitor:
  enabled: false
  labels: {}

# A Traefik Middleware, named after the release, that asks the gateway about
# each URL. It also turns on the forward-auth listener in the other modes.
traefikMiddleware:
  enabled: false
  apiVersion: traefik.io/v1alpha1
  # Has Traefik give apps Cookie and Authorization less the gateway's own. Pods of earlier
  # releases cannot answer with those, so "auto" waits until Helm sees none. Also true or false.
  copyCredentials: auto

# Compresses the answers of every route that does not set gateway/compress: "false".
compress: false

# OpenTelemetry traces, by OTLP over HTTP. See docs/traces.md.
traces:
  endpoint: "" # such as http://collector.monitoring:4318. Default: no traces
  sampleRatio: 0.01 # the share of requests that are sampled, from 0 to 1
  serviceName: "" # default: gateway
  resourceAttributes: {} # such as {k8s.cluster.name: west}
  # A Secret whose key "headers" has those for the collector, as name=value,name=value.
  headersSecret: ""
  # True if trustedProxies start traces, and discard the trace headers that clients send.
  trustTraceparent: false

accessLog: false
resources:
  requests: {cpu: 100m, memory: 128Mi}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
commonLabels: {} # on every object, and on the pods
podLabels: {}
podAnnotations: {}
# These two add to what the restricted Pod Security level needs. No user is set, since
# the image has one, and OpenShift assigns its own.
podSecurityContext: {}
securityContext: {}
affinity: {}
topologySpreadConstraints: [] # default: across nodes and zones, where that is possible
nodeSelector: {}
tolerations: []
priorityClassName: ""
