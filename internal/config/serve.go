package config

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/header"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/session/audit"
	"github.com/gateway/gateway/internal/status"
	"github.com/gateway/gateway/internal/wire/listen"
)

const podDrainDelay = 5 * time.Second

// Serve is the flags of the server.
type Serve struct {
	Routing   `group:"Routes"`
	Source    `group:"Routes"`
	NoCluster bool   `group:"Routes" help:"Watch no cluster: forward-auth on the global rules."`
	Unrouted  string `group:"Routes" placeholder:"deny|allow" help:"Whether forward-auth admits a signed-in request with no route. Default: deny, but allow with no route source."`

	PublishAddress  []string `group:"Routes" placeholder:"ADDR" help:"Addresses or host names for the status of Ingress objects and shared Gateways, in place of --publish-service."`
	Zone            string   `group:"Routes" help:"This replica's zone, for Services that prefer their clients' own. Default: that of its own endpoint."`
	UploadDir       string   `group:"Routes" placeholder:"DIR" help:"The folder for --upload-buffer. Default: the system's temporary one."`
	NoIngressStatus bool     `group:"Routes" help:"Leave the status of Ingress objects alone, as while another controller serves them."`

	Network  `group:"Listeners"`
	Provider `group:"Sign-in"`
	Members  `group:"Sign-in"`
	Machines `group:"Sign-in"`
	Agents   `group:"Sign-in"`
	Sessions `group:"Sessions"`
	Console  `group:"Console"`
	Branding `group:"Branding"`
	Logging  `group:"Logs"`
}

// Network says how the server listens.
type Network struct {
	Listen         string         `default:":8080" help:"Address for HTTP and h2c, or off."`
	TLSListen      string         `name:"tls-listen" default:"off" help:"Address for HTTPS, or off. When on, HTTP redirects to it."`
	TLSCert        []string       `name:"tls-cert" placeholder:"FILE" help:"Default certificate, read again on change. Repeatable."`
	TLSKey         []string       `name:"tls-key" placeholder:"FILE" help:"Its key."`
	TLSProfile     string         `name:"tls-profile" default:"compatible" enum:"modern,intermediate,compatible" help:"Which TLS clients may connect: modern, intermediate or compatible."`
	HSTS           time.Duration  `name:"hsts" placeholder:"8760h" help:"Send Strict-Transport-Security over HTTPS, with this max-age. Default: off."`
	AuthListen     string         `default:"off" help:"Address for forward-auth checks, by convention :4181, or off."`
	AdminListen    string         `default:":9090" help:"Address for the probes and /metrics, or off."`
	MaxConnections int64          `default:"50000" help:"Most client connections at a time."`
	DrainDelay     *time.Duration `placeholder:"5s" help:"How long to serve on, unready, after SIGTERM. Default: 5s in a pod, else 0."`
	DrainTimeout   time.Duration  `default:"25s" help:"How long then to wait for open requests."`

	TrustedProxies         []string `placeholder:"CIDR" help:"Proxies in front, which are believed about the client."`
	ProxyProtocol          bool     `help:"Those proxies send a PROXY protocol header, version 1 or 2, and not X-Forwarded- headers."`
	TrustedForwarders      []string `placeholder:"CIDR" help:"With --proxy-protocol: proxies further out, such as a CDN, whose X-Forwarded- headers are believed."`
	TrustedIdentityHeaders []string `placeholder:"NAME" help:"Headers such as Remote-User that a trusted proxy sets, and that may reach apps behind sign-in."`
	TrustTraceparent       bool     `help:"Those proxies start traces, and discard their clients' trace headers, so their traceparent is followed."`
}

// Logging says what is logged, and how.
type Logging struct {
	AccessLog bool   `help:"Log each request to standard output, as JSON."`
	LogLevel  string `default:"info" enum:"debug,info,warn,error" help:"One of debug, info, warn and error."`
	LogFormat string `default:"text" enum:"text,json" help:"Either text or json."`
}

// Logger returns the program's own log. If that is queued, its audit trail is the last to be dropped.
func (l Logging) Logger(to io.Writer) *slog.Logger {
	if queue, isQueue := to.(interface{ Vital() io.Writer }); isQueue {
		return slog.New(audit.Split(l.handler(queue.Vital()), l.handler(to)))
	}
	return slog.New(l.handler(to))
}

func (l Logging) handler(to io.Writer) slog.Handler {
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.LogLevel)) // one of the enum
	if l.LogFormat == "json" {
		return slog.NewJSONHandler(to, &slog.HandlerOptions{Level: level})
	}
	return slog.NewTextHandler(to, &slog.HandlerOptions{Level: level})
}

// Check finds flags that are out of range or at odds with each other.
func (s *Serve) Check() error {
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{s.ReadsFiles() && s.NoCluster,
			"--manifests is a route source, and --no-cluster says that there is none; remove one"},
		{s.Unrouted != "" && s.Unrouted != "deny" && s.Unrouted != "allow",
			fmt.Sprintf("--unrouted is %q: write deny or allow", s.Unrouted)},
		{len(s.TLSCert) != len(s.TLSKey), "--tls-cert and --tls-key go in pairs; give one key for each certificate"},
		{len(s.TLSCert) > 0 && s.TLSListen == Off && !strings.Contains(strings.Join(s.Listener, ""), "=https:"),
			"--tls-cert is set, but nothing serves HTTPS; add --tls-listen :8443"},
		{s.TLSListen != Off && strings.HasPrefix(s.URL, "http:"),
			"--tls-listen is on, so HTTP is redirected to HTTPS; start --url with https://"},
		{s.CookieSameSite == "none" && !strings.HasPrefix(strings.ToLower(s.URL), "https:"),
			"--cookie-same-site is none, which browsers take only over HTTPS; start --url with https://"},
		{s.ProxyProtocol && len(s.TrustedProxies) == 0,
			"--proxy-protocol needs --trusted-proxies; list the load balancer's addresses"},
		{len(s.TrustedForwarders) > 0 && !s.ProxyProtocol,
			"--trusted-forwarders is only for --proxy-protocol; without it, list those addresses in --trusted-proxies"},
		{len(s.TrustedIdentityHeaders) > 0 && len(s.TrustedProxies) == 0,
			"--trusted-identity-headers needs --trusted-proxies; list the addresses of the proxy that sets them"},
		{s.TrustTraceparent && (len(s.TrustedProxies) == 0 || s.ProxyProtocol && len(s.TrustedForwarders) == 0),
			"--trust-traceparent needs --trusted-proxies, and with --proxy-protocol --trusted-forwarders; " +
				"list the addresses of the proxy that starts traces"},
		{!s.Proxies() && s.AuthListen == Off, "--listen is off and so is every other listener; turn one on"},
		{s.HSTS != 0 && s.HSTS < time.Second, "--hsts must be 1s or more, such as 8760h for a year"},
		{s.MaxConnections < 1, "--max-connections must be 1 or more"},
		{s.SessionLifetime < time.Second, "--session-lifetime must be 1s or more, such as 12h"},
		{s.SessionRefresh < 0, "--session-refresh is negative; write a duration such as 5m, or 0 for never"},
		{s.SessionIdle != 0 && s.SessionIdle < time.Second, "--session-idle must be 1s or more, such as 30m, or 0 for never"},
		{s.OIDCIssuer == "" && s.Providers != "", "--providers lists further providers; give the first in --oidc-issuer"},
		{s.OIDCIssuer == "" && len(s.Admins()) > 0, "--admin-groups needs sign-in; add --oidc-issuer"},
		{len(s.AdminPeers) > 0 && s.AdminListen == Off,
			"--admin-peers is set, and replicas answer each other on --admin-listen, which is off; turn it on"},
		{s.SessionGrace <= 0, "--session-grace must be more than 0, such as 30m"},
		{s.Delay() < 0 || s.DrainTimeout < 0, "--drain-delay or --drain-timeout is negative; write a duration such as 5s"},
		{s.OIDCIssuer == "" && s.OIDCClientID != "",
			"--oidc-client-id is set without --oidc-issuer; give the provider's issuer URL"},
		{s.OIDCIssuer == "" && (s.ServiceAccounts || len(s.MachineIssuer)+len(s.AllowMachines) > 0),
			"machines are checked only where sign-in is set up; add --oidc-issuer"},
		{s.OAuthServer && s.OIDCIssuer == "", "--oauth-server signs people in at the provider; add --oidc-issuer"},
		{s.OAuthServer && len(s.OIDCResourceScopes) > 0,
			"--oidc-resource-scopes is for agents that go to the provider, and with --oauth-server none does; remove it"},
		{len(s.OAuthClients) > 0 && !s.OAuthServer, "--oauth-clients has no effect alone; add --oauth-server"},
		{s.OAuthTokenLifetime < time.Second || s.OAuthTokenLifetime > time.Hour,
			"--oauth-token-lifetime must be from 1s to 1h, such as 15m"},
		{len(s.PublishAddress) > 0 && s.PublishService != "",
			"--publish-address and --publish-service are both set; remove one"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	return nil
}

// AllListeners returns the listeners for traffic and for checks that the flags turn on.
func (s *Serve) AllListeners() ([]listen.Listener, error) {
	named, err := s.Listeners()
	all := slices.Concat([]listen.Listener{
		{Protocol: listen.HTTP, Address: s.Listen, Setting: "--listen"},
		{Protocol: listen.HTTPS, Address: s.TLSListen, Setting: "--tls-listen"},
	}, named, []listen.Listener{
		{Role: listen.Checks, Protocol: listen.HTTP, Address: s.AuthListen, Setting: "--auth-listen"},
	})
	return slices.DeleteFunc(all, func(l listen.Listener) bool { return l.Address == Off }), err
}

// Proxies reports whether any listener carries traffic.
func (s *Serve) Proxies() bool { return s.Listen != Off || s.TLSListen != Off || len(s.Listener) > 0 }

// AllowsUnrouted reports whether forward-auth admits a request with no route.
func (s *Serve) AllowsUnrouted() bool {
	return s.Unrouted == "allow" || s.Unrouted == "" && s.NoCluster && s.Clusters == ""
}

// Delay returns --drain-delay or its default.
func (n *Network) Delay() time.Duration {
	if n.DrainDelay != nil {
		return *n.DrainDelay
	}
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return podDrainDelay
	}
	return 0
}

// Trust says which proxies in front are believed, and in what.
type Trust struct {
	// ProxyProtocol are the peers that begin each connection with a PROXY header.
	ProxyProtocol []netip.Prefix
	// Forwarders are those whose X-Forwarded- headers are believed.
	Forwarders []netip.Prefix
	// IdentityHeaders are the canonical names in which a forwarder may name a user.
	IdentityHeaders []string
}

// Trust returns the --trusted- flags, checked.
func (n *Network) Trust() (Trust, error) {
	proxies, proxiesErr := parseAll("--trusted-proxies", n.TrustedProxies, request.ParseNetwork)
	forwarders, forwardersErr := parseAll("--trusted-forwarders", n.TrustedForwarders, request.ParseNetwork)
	names, namesErr := parseAll("--trusted-identity-headers", n.TrustedIdentityHeaders, header.ParseForeignIdentity)
	trust := Trust{Forwarders: proxies, IdentityHeaders: names}
	if n.ProxyProtocol {
		// Such a balancer passes on whatever headers the client wrote.
		trust.ProxyProtocol, trust.Forwarders = proxies, forwarders
	}
	return trust, errors.Join(proxiesErr, forwardersErr, namesErr)
}

// Status returns what to write into the status of Ingress objects and shared Gateways, or nil.
func (s *Serve) Status() (*status.Addresses, error) {
	class := s.ingressClass()
	if s.NoIngressStatus {
		class = ""
	}
	if s.PublishService != "" {
		service, err := parseObject("--publish-service", s.PublishService)
		if err != nil {
			return nil, err
		}
		return &status.Addresses{Service: service, IngressClass: class}, nil
	}
	addresses, err := parseAll("--publish-address", s.PublishAddress, func(text string) (string, error) {
		if addr, err := netip.ParseAddr(text); err == nil {
			return addr.String(), nil
		}
		return urlpath.ParseHost(text)
	})
	if len(addresses) == 0 {
		return nil, err
	}
	return &status.Addresses{Given: addresses, IngressClass: class}, nil
}
