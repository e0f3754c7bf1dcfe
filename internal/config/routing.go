// Package config defines the commands' flags, and checks them. Each error
// names the flag and the fix.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gateway/gateway/internal/build"
	"github.com/gateway/gateway/internal/kube"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/watch"
	"github.com/gateway/gateway/internal/wire/listen"
	"github.com/gateway/gateway/internal/wire/spool"
)

// Off turns off a listener, or Ingress objects.
const Off = "off"

// Cluster says how to reach the gateway's own cluster.
type Cluster struct {
	Kubeconfig string `placeholder:"FILE" help:"Kubeconfig file. Default: kubectl's rules, then the pod's own cluster."`
	Context    string `placeholder:"NAME" help:"Context in the kubeconfig file."`
}

// Connect returns a client. The hint says what else the user could do.
func (c *Cluster) Connect(hint string) (*kube.Client, error) {
	client, err := kube.Connect(c.Kubeconfig, c.Context)
	if errors.Is(err, kube.ErrNoCluster) {
		return nil, fmt.Errorf("%w; set --kubeconfig%s", err, hint)
	} else if err != nil {
		return nil, fmt.Errorf("--kubeconfig, --context: %w", err)
	}
	return client, nil
}

// Source says where routes come from.
type Source struct {
	Cluster
	Namespaces []string `placeholder:"NS" help:"Read only these namespaces. Default: all."`
	Manifests  []string `sep:"none" placeholder:"PATH" help:"Read Kubernetes YAML or JSON from a file or folder, live, in place of a cluster. Repeatable."`
	Clusters   string   `placeholder:"DIR" help:"More clusters, one kubeconfig per file. Files may come and go."`
}

// Files returns --manifests. An empty value, as from a variable that is not set, is none.
func (s *Source) Files() []string {
	return slices.DeleteFunc(slices.Clone(s.Manifests), func(path string) bool { return path == "" })
}

// ReadsFiles reports whether manifests stand in for the cluster.
func (s *Source) ReadsFiles() bool { return len(s.Files()) > 0 }

// Routing says how objects become routes.
type Routing struct {
	URL               string   `placeholder:"URL" help:"Public URL, such as https://apps.example.com. Register <url>/_oauth at the provider."`
	Listener          []string `placeholder:"NAME=PROTO://ADDR" help:"A named listener; PROTO is http, https or tcp. Repeatable."`
	Class             string   `default:"gateway" help:"Make routes only from the Services whose gateway/class is this."`
	HostNamespaces    []string `sep:";" placeholder:"HOST=NS,NS" help:"These namespaces share the host, and no other may claim it. One may end in *. Repeatable."`
	PublicNamespaces  []string `placeholder:"NS" help:"Only these namespaces may publish without sign-in. Default: all."`
	TokenNamespaces   []string `placeholder:"NS" help:"Routes in these namespaces may be given the provider's tokens."`
	AllowExternalName bool     `help:"Route ExternalName Services and EndpointSlices of type FQDN, which can point anywhere."`
	Compress          bool     `help:"Default of gateway/compress: compress answers with zstd, gzip or Brotli."`
	OmniAnnotations   bool     `help:"Also read Omni's omni-kube-service-exposer.sidero.dev/ annotations."`
	IngressClass      string   `default:"gateway" help:"Class of the Ingress objects to serve, or off."`
	IngressAuth       string   `default:"required" help:"Default of gateway/auth on Ingress objects: required, optional or none."`
	IngressDialect    string   `default:"standard" enum:"standard,nginx" help:"With nginx, Ingress objects get ingress-nginx's defaults and host-wide effects."`
	SharedSecrets     []string `placeholder:"NS/NAME" help:"Secrets that any Ingress may name in auth-secret and auth-tls-secret. One may end in *."`
	UploadBuffer      string   `default:"2Gi" placeholder:"SIZE" help:"In the nginx dialect, the disk for uploads of unknown length. A namespace gets up to half."`
	AuthService       string   `default:"gateway/gateway" placeholder:"NS/NAME" help:"The Service of --auth-listen. An Ingress's auth-url that names it is checked in process."`

	GatewayAPI            bool     `name:"gateway-api" help:"Serve the objects of Gateway API."`
	GatewayControllerName string   `default:"gateway.internal/gateway" help:"Serve the GatewayClasses that have this controllerName."`
	GatewayAuth           string   `default:"required" help:"Default of gateway/auth on routes of Gateway API: required, optional or none."`
	GatewayNamespaces     []string `placeholder:"NS" help:"Only these namespaces may have a Gateway that is not shared. Default: all."`
	PublishService        string   `placeholder:"NS/NAME" help:"The Service in front of the gateway's pods. Its addresses go into the status of Ingress objects and shared Gateways."`
}

// SpeaksNginx reports whether Ingress objects are read in ingress-nginx's dialect.
func (r *Routing) SpeaksNginx() bool { return r.IngressDialect == "nginx" }

// UploadBytes returns --upload-buffer, checked.
func (r *Routing) UploadBytes() (int64, error) {
	size, err := translate.ParseSize(r.UploadBuffer)
	if err != nil || size < 1<<20 {
		return 0, fmt.Errorf("--upload-buffer is %q: write a quantity of 1Mi or more, such as 2Gi", r.UploadBuffer)
	}
	return size, nil
}

// parseObject reads a flag that names an object.
func parseObject(flag, text string) (routes.Object, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return routes.Object{}, fmt.Errorf("%s is %q: write NAMESPACE/NAME", flag, text)
	}
	return routes.Object{Namespace: namespace, Name: name}, nil
}

// Home returns --url, checked.
func (r *Routing) Home() (*url.URL, error) {
	if r.URL == "" {
		return nil, errors.New("--url is required; give the address that browsers use, such as https://apps.example.com")
	}
	origin, err := urlpath.ParseOrigin(strings.TrimSpace(r.URL))
	if err != nil {
		return nil, fmt.Errorf("--url is %q: %w", r.URL, err)
	}
	return url.Parse(origin)
}

// Listeners returns --listener, checked.
func (r *Routing) Listeners() ([]listen.Listener, error) {
	var listeners []listen.Listener
	for _, item := range tidy(r.Listener) {
		name, rest, _ := strings.Cut(strings.ToLower(item), "=")
		protocol, address, _ := strings.Cut(rest, "://")
		_, _, err := net.SplitHostPort(address)
		known := slices.Contains([]listen.Protocol{listen.HTTP, listen.HTTPS, listen.TCP}, listen.Protocol(protocol))
		if err != nil || len(validation.IsDNS1123Label(name)) > 0 || !known {
			return nil, fmt.Errorf("--listener is %q: write NAME=PROTO://ADDR, such as ssh=tcp://:8022; "+
				"PROTO is http, https or tcp", item)
		}
		if slices.ContainsFunc(listeners, func(l listen.Listener) bool { return l.Name == name }) {
			return nil, fmt.Errorf("--listener names %q twice; give each its own name", name)
		}
		listeners = append(listeners, listen.Listener{
			Name:     name,
			Protocol: listen.Protocol(protocol),
			Address:  address,
			Setting:  "--listener " + name,
		})
	}
	return listeners, nil
}

// Build returns the part of a pipeline's configuration that these flags set.
func (r *Routing) Build() (build.Config, error) {
	options, err := r.options()
	if err != nil {
		return build.Config{}, err
	}
	limits, err := r.limits()
	limits.Home = options.Home
	limits.OwnNamespaces = []string{cmp.Or(r.PublishNamespace(), options.AuthService.Namespace)}
	options.MayUse = limits.MayUse
	return build.Config{Options: options, Limits: limits}, err
}

// PublishNamespace returns that of --publish-service, or "".
func (r *Routing) PublishNamespace() string {
	namespace, _, _ := strings.Cut(r.PublishService, "/")
	return namespace
}

// Watch returns the part of the sources' configuration that these flags and --namespaces set.
func (r *Routing) Watch(namespaces []string) (watch.Config, error) {
	parsed, err := parseAll("--namespaces", namespaces, parseNamespace)
	return watch.Config{Namespaces: parsed, IngressClass: r.ingressClass(), GatewayAPI: r.GatewayAPI}, err
}

// ingressClass returns --ingress-class, or "" if it is off.
func (r *Routing) ingressClass() string {
	if r.IngressClass == Off {
		return ""
	}
	return r.IngressClass
}

func (r *Routing) options() (translate.Options, error) {
	options := translate.Options{
		Class:             r.Class,
		AllowExternalName: r.AllowExternalName,
		Compress:          r.Compress,
		Omni:              r.OmniAnnotations,
		IngressClass:      r.ingressClass(),
		NginxDialect:      r.SpeaksNginx(),
		Listeners:         map[string]bool{},
	}
	if len(validation.IsDNS1123Label(r.Class)) > 0 {
		return options, fmt.Errorf("--class is %q: write a name in lower-case letters, digits and dashes", r.Class)
	}
	home, err := r.Home()
	if err != nil {
		return options, err
	}
	options.Home, _, _ = urlpath.SplitHost(home.Host)
	listeners, err := r.Listeners()
	if err != nil {
		return options, err
	}
	for _, l := range listeners {
		options.Listeners[l.Name] = l.Protocol == listen.TCP
	}
	options.GatewayAPI, err = r.gatewayAPI(listeners)
	if err != nil {
		return options, err
	}
	options.TokenNamespaces, err = parseAll("--token-namespaces", r.TokenNamespaces, parseNamespace)
	if err != nil {
		return options, err
	}
	options.SharedSecrets, err = parseAll("--shared-secrets", r.SharedSecrets, routes.ParseObjectPattern)
	if err != nil {
		return options, err
	}
	uploadBytes, err := r.UploadBytes()
	if err != nil {
		return options, err
	}
	options.MaxBufferedBody = spool.MaxBody(uploadBytes)
	options.AuthService, err = parseObject("--auth-service", r.AuthService)
	if err != nil {
		return options, err
	}
	options.IngressAuth, err = translate.ParseAuth(r.IngressAuth)
	if err != nil {
		return options, fmt.Errorf("--ingress-auth is %q: %w", r.IngressAuth, err)
	}
	return options, nil
}

func (r *Routing) limits() (routes.Limits, error) {
	public, err := parseAll("--public-namespaces", r.PublicNamespaces, parseNamespace)
	limits := routes.Limits{PublicNamespaces: public, HostNamespaces: map[string]routes.Namespaces{}}
	if err != nil {
		return limits, err
	}
	for _, item := range tidy(r.HostNamespaces) {
		host, list, _ := strings.Cut(item, "=")
		host = strings.TrimSpace(host)
		if host != routes.AnyHost {
			host, err = urlpath.ParseHost(host)
		}
		allowed, bad := parseAll("", strings.Split(list, ","), routes.ParseNamespacePattern)
		if err != nil || bad != nil || len(allowed) == 0 {
			return limits, fmt.Errorf("--host-namespaces is %q: write HOST=NS,NS, such as apps.example.com=platform,team-*, "+
				"and repeat the flag for each host", item)
		}
		limits.HostNamespaces[host] = append(limits.HostNamespaces[host], allowed...)
	}
	return limits, nil
}

func parseNamespace(name string) (string, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", errors.New("write names of namespaces, with commas between")
	}
	return name, nil
}

// tidy trims the items of a list, and drops empty and repeated ones.
func tidy(items []string) []string {
	var kept []string
	for _, item := range items {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func parseAll[T any](flag string, items []string, parse func(string) (T, error)) ([]T, error) {
	var parsed []T
	for _, item := range tidy(items) {
		v, err := parse(item)
		if err != nil {
			return nil, fmt.Errorf("%s has %q: %w", flag, item, err)
		}
		parsed = append(parsed, v)
	}
	return parsed, nil
}
