// Package kube is the gateway's client for the Kubernetes API. It registers
// only the groups in use, which keeps the binary and its memory small.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/livefile"
)

const (
	dialTimeout = 30 * time.Second
	// MaxKubeconfigBytes bounds a kubeconfig file, and each file that it names.
	MaxKubeconfigBytes = 1 << 20
)

// A Client reaches one cluster.
type Client struct {
	// Namespace is the pod's, else that of the kubeconfig's context.
	Namespace string

	Services       Resource[corev1.Service, *corev1.Service]
	ConfigMaps     Resource[corev1.ConfigMap, *corev1.ConfigMap]
	Secrets        Resource[corev1.Secret, *corev1.Secret]
	Events         Resource[corev1.Event, *corev1.Event]
	EndpointSlices Resource[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
	Ingresses      Resource[networkingv1.Ingress, *networkingv1.Ingress]
	IngressClasses Resource[networkingv1.IngressClass, *networkingv1.IngressClass]
	Leases         Resource[coordinationv1.Lease, *coordinationv1.Lease]
	Sessions       Resource[Session, *Session]
	Namespaces     Resource[corev1.Namespace, *corev1.Namespace]

	GatewayClasses     Resource[gatewayv1.GatewayClass, *gatewayv1.GatewayClass]
	Gateways           Resource[gatewayv1.Gateway, *gatewayv1.Gateway]
	ListenerSets       Resource[gatewayv1.ListenerSet, *gatewayv1.ListenerSet]
	HTTPRoutes         Resource[gatewayv1.HTTPRoute, *gatewayv1.HTTPRoute]
	GRPCRoutes         Resource[gatewayv1.GRPCRoute, *gatewayv1.GRPCRoute]
	TLSRoutes          Resource[gatewayv1.TLSRoute, *gatewayv1.TLSRoute]
	TCPRoutes          Resource[gatewayv1.TCPRoute, *gatewayv1.TCPRoute]
	ReferenceGrants    Resource[gatewayv1.ReferenceGrant, *gatewayv1.ReferenceGrant]
	BackendTLSPolicies Resource[gatewayv1.BackendTLSPolicy, *gatewayv1.BackendTLSPolicy]

	config    *rest.Config
	http      *http.Client
	heartbeat *heartbeat
}

// ErrNoCluster means that neither a kubeconfig nor a pod's credentials were found.
var ErrNoCluster = errors.New("no cluster is configured")

// Connect finds a cluster by kubectl's rules, then as a pod would. Either
// argument may be empty. It makes no call.
func Connect(kubeconfig, context string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil
	if err := livefile.CheckSizes(MaxKubeconfigBytes, rules.GetLoadingPrecedence()...); err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	return connect(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides), true)
}

// ConnectFile reaches the current context of one kubeconfig file, and never
// falls back on the pod's own cluster.
func ConnectFile(path string) (*Client, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	return connect(clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil), false)
}

func connect(loader clientcmd.ClientConfig, isOwn bool) (*Client, error) {
	if err := checkNamedFiles(loader); err != nil {
		return nil, err
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	if err != nil {
		return nil, err
	}
	// Each caller bounds its own rate; one shared limit would let Events delay sign-ins.
	config.QPS = -1
	// The own cluster is near, so to compress a long list would take longer than to send it.
	config.DisableCompression = config.DisableCompression || isOwn
	config.UserAgent = "gateway"
	config.WarningHandler = rest.NoWarnings{}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout}).DialContext)
	config.Dial = dialer.DialContext
	c := &Client{config: config, heartbeat: &heartbeat{hangUp: dialer.CloseAll}}
	c.heartbeat.ask = c.askIfAlive
	c.Namespace, _, err = loader.Namespace()
	if err != nil {
		return nil, err
	}
	c.http, err = rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return c, c.addResources(config)
}

// checkNamedFiles comes first, since the library reads them whole.
func checkNamedFiles(loader clientcmd.ClientConfig) error {
	file, err := loader.RawConfig()
	if err != nil {
		return err
	}
	var paths []string
	for _, path := range clientcmd.GetConfigFileReferences(&file) {
		paths = append(paths, *path)
	}
	// These are programs, which it runs.
	for _, user := range file.AuthInfos {
		if user.Exec != nil {
			paths = slices.DeleteFunc(paths, func(path string) bool { return path == user.Exec.Command })
		}
	}
	return livefile.CheckSizes(MaxKubeconfigBytes, paths...)
}

func (c *Client) addResources(config *rest.Config) error {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		corev1.AddToScheme,
		discoveryv1.AddToScheme,
		networkingv1.AddToScheme,
		coordinationv1.AddToScheme,
		addSessions,
		gatewayv1.Install,
	)
	err := builder.AddToScheme(scheme)
	at := func(version schema.GroupVersion, plural string) endpoint {
		own := rest.CopyConfig(config)
		own.GroupVersion = &version
		own.APIPath = "/apis"
		own.ContentType = runtime.ContentTypeProtobuf
		own.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		if version.Group == "" {
			own.APIPath = "/api"
		} else if version == sessionVersion || version.Group == gatewayv1.GroupName {
			own.ContentType = runtime.ContentTypeJSON // custom resources have no protobuf
		}
		httpClient := c.http
		if version.Group == gatewayv1.GroupName {
			own.NegotiatedSerializer = gatewayAPISerializer{own.NegotiatedSerializer, scheme}
			httpClient = withOlderVersion(c.http, plural)
		}
		client, failed := rest.RESTClientForConfigAndClient(own, httpClient)
		if failed != nil {
			err = fmt.Errorf("client for %s: %w", plural, failed)
		}
		return endpoint{client, runtime.NewParameterCodec(scheme), version.Group, plural, c.heartbeat}
	}
	c.Services.endpoint = at(corev1.SchemeGroupVersion, "services")
	c.Secrets.endpoint = at(corev1.SchemeGroupVersion, "secrets")
	c.ConfigMaps.endpoint = at(corev1.SchemeGroupVersion, "configmaps")
	c.Events.endpoint = at(corev1.SchemeGroupVersion, "events")
	c.EndpointSlices.endpoint = at(discoveryv1.SchemeGroupVersion, "endpointslices")
	c.Ingresses.endpoint = at(networkingv1.SchemeGroupVersion, "ingresses")
	c.IngressClasses.endpoint = at(networkingv1.SchemeGroupVersion, "ingressclasses")
	c.Leases.endpoint = at(coordinationv1.SchemeGroupVersion, "leases")
	c.Sessions.endpoint = at(sessionVersion, "sessions")
	c.Namespaces.endpoint = at(corev1.SchemeGroupVersion, "namespaces")
	gatewayAPI := schema.GroupVersion(gatewayv1.GroupVersion)
	c.GatewayClasses.endpoint = at(gatewayAPI, "gatewayclasses")
	c.Gateways.endpoint = at(gatewayAPI, "gateways")
	c.ListenerSets.endpoint = at(gatewayAPI, "listenersets")
	c.HTTPRoutes.endpoint = at(gatewayAPI, "httproutes")
	c.GRPCRoutes.endpoint = at(gatewayAPI, "grpcroutes")
	c.TLSRoutes.endpoint = at(gatewayAPI, "tlsroutes")
	c.TCPRoutes.endpoint = at(gatewayAPI, "tcproutes")
	c.ReferenceGrants.endpoint = at(gatewayAPI, "referencegrants")
	c.BackendTLSPolicies.endpoint = at(gatewayAPI, "backendtlspolicies")
	return err
}

// askIfAlive uses a path that the server answers even when it is overloaded.
func (c *Client) askIfAlive(ctx context.Context) error {
	return c.Services.client.Get().AbsPath("/livez").MaxRetries(0).Do(ctx).Error()
}

// Server returns the API server's URL, and a transport that signs in there.
func (c *Client) Server() (string, http.RoundTripper) {
	return strings.TrimSuffix(c.Services.client.Get().AbsPath("/").URL().String(), "/"), c.http.Transport
}

// OwnToken returns the token with which the client first signed in, or "".
func (c *Client) OwnToken() string { return c.config.BearerToken }

// Close closes the client's idle connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }
