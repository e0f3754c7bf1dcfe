package nginx

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/translate"
)

// Settings are what an Ingress's annotations say of its own paths.
type Settings struct {
	// Traffic is the part that depends on neither host nor path.
	Traffic                   routes.Traffic
	Canary                    bool
	ForceRedirect, NoRedirect bool

	reader          *Reader
	access          access
	backup          *routes.WeightedBackend
	allowed, denied []netip.Prefix
	// check is the Service of an auth-url that is the gateway's own check. It has no name if the check is not pinned.
	check    *routes.Object
	snippet  block
	protocol *routes.Protocol
	rewrite  rewrite
}

// What the dialect adds to every route.
var (
	dialectRequest = sets(
		"X-Forwarded-For: $remote_addr", "X-Forwarded-Scheme: $scheme", "X-Scheme: $scheme", "X-Request-Id: $req_id",
		"X-Original-Forwarded-For: $http_x_forwarded_for", "X-Original-Forwarded-Host: $http_x_forwarded_host")
	dialectResponse = []routes.HeaderEdit{
		{Name: "Server"},
		{Name: "Strict-Transport-Security", Value: expand.Fixed("max-age=31536000; includeSubDomains"),
			When: routes.OverHTTPS},
	}
)

// Read reads the settings. It puts the limits in the rule's action, as defaults for ours.
// With replacesAuthURL, the gateway's sign-in takes the place of the app's auth server.
func (r *Reader) Read(rule *routes.Rule, replacesAuthURL bool) *Settings {
	s := &Settings{reader: r, Canary: r.isCanary()}
	if s.Canary {
		r.checkCanary()
		return s
	}
	r.readLimits(&rule.Action)
	s.protocol = read(r, "backend-protocol", nil, parseProtocol, r.fail)
	s.ForceRedirect = read(r, "force-ssl-redirect", false, parseBool, r.failOutsideDialect)
	s.NoRedirect = !read(r, "ssl-redirect", true, parseBool, r.failOutsideDialect) && !s.ForceRedirect
	s.Traffic.Response.CutSlash = !r.isOn("preserve-trailing-slash") && r.opts.NginxDialect
	s.Traffic.Limits.RefusesClimbs = r.opts.NginxDialect
	s.Traffic.Request.DropUnderscores = r.opts.NginxDialect
	s.Traffic.Request.AddsLength = r.opts.NginxDialect &&
		read(r, "proxy-request-buffering", "on", oneOf("on", "off"), r.ignore) == "on"
	s.Traffic.Response.RefusesAccelRedirect = r.opts.NginxDialect
	s.snippet = r.readSnippet(pathSnippet, rule.Policy)
	s.Traffic.Answers = slices.Concat(s.snippet.answers, r.readRedirects())
	s.rewrite = r.readRewrite(rule.Action.StripsPrefix())
	s.Traffic.CORS = r.readCORS()
	s.Traffic.Affinity = r.readAffinity()
	if mirror := r.readMirror(); mirror != nil {
		s.Traffic.Mirrors = []routes.Mirror{*mirror}
	}
	s.backup = r.readBackup()
	r.readRateLimits(&s.Traffic.Limits)
	r.readHeaders(&s.Traffic)
	s.readAccess(rule.Policy, replacesAuthURL)
	s.access.addresses = rangesOf(guard.RulesFor(s.allowed, s.denied), s.snippet.addresses)
	if s.snippet.host != nil {
		s.Traffic.Request.Host = s.snippet.host
	}
	s.Traffic.Request.Headers = append(s.Traffic.Request.Headers, s.snippet.request...)
	s.Traffic.Response.Headers = slices.Concat(s.Traffic.Response.Headers, s.snippet.replaced, s.snippet.added)
	return s
}

// failOutsideDialect is for the values that ingress-nginx passes over if they are wrong.
func (r *Reader) failOutsideDialect(key string, err error) {
	if r.opts.NginxDialect {
		r.ignore(key, err)
	} else {
		r.fail(key, err)
	}
}

// These turn ingress-nginx's values into ours.
var (
	units     = strings.NewReplacer("k", "Ki", "m", "Mi", "g", "Gi")
	protocols = strings.NewReplacer("grpcs", "https", "grpc", "h2c", "auto_", "")
)

func parseProtocol(text string) (*routes.Protocol, error) {
	protocol, err := translate.ParseProtocol(protocols.Replace(strings.ToLower(text)))
	return &protocol, err
}

func parseSize(text string) (int64, error) {
	size, err := translate.ParseSize(units.Replace(strings.ToLower(text)))
	if err != nil {
		return 0, errors.New("write a size such as 512k, 8m or 1g, or 0 for no limit")
	}
	return size, nil
}

func (r *Reader) readLimits(action *routes.Action) {
	t := &action.Timeouts
	duration := func(key string, otherwise time.Duration) time.Duration {
		return read(r, key, otherwise, translate.ParseDuration, r.failOutsideDialect)
	}
	if r.opts.NginxDialect {
		action.MaxBody = 1 << 20
	}
	action.MaxBody = read(r, "proxy-body-size", action.MaxBody, parseSize, r.failOutsideDialect)
	t.Connect = duration("proxy-connect-timeout", t.Connect)
	if r.opts.NginxDialect || r.has("proxy-read-timeout") {
		// nginx measures this between two reads, as our idle limit does.
		t.Response = duration("proxy-read-timeout", t.Response)
		t.GRPCResponse, t.Idle, t.StreamIdle = t.Response, t.Response, t.Response
	}
	if r.has("proxy-send-timeout") {
		t.Idle = max(t.Response, duration("proxy-send-timeout", 0))
	}
}

// HasAllowList reports whether the Ingress names the only networks that may come in.
func (s *Settings) HasAllowList() bool { return len(s.allowed) > 0 }

// Apply completes a rule for some of the Ingress's paths on a host, once the rule has its backend.
// A rule for ACME's paths is spared the app's own sign-in. Ranges, and the gateway's sign-in, stay.
func (s *Settings) Apply(rule *routes.Rule, host *Host, isACME bool) {
	traffic, a := s.Traffic, s.access
	if len(s.snippet.added) == 0 && a.server == nil {
		traffic.Response.Headers = slices.Concat(host.server.added, traffic.Response.Headers)
	}
	traffic.Response.Hidden = s.snippet.hidden
	if s.snippet.hidden == nil {
		traffic.Response.Hidden = host.server.hidden
	}
	traffic.Response.Expiry = s.snippet.expires.or(host.server.expires)
	rule.Action.Compression = s.compressionOn(host, rule.Action.Compression)
	if isACME {
		a.password, a.server = nil, nil
	}
	a.rangesComeFirst = a.addresses != nil && s.snippet.addresses == nil && traffic.CORS == nil
	translate.AddGuards(rule, host.apply(&traffic, a)...)
	s.applyCheck(rule.Policy, rule.Action.Backend().Service)
	rule.Stacked, rule.Action.Traffic = host.Stacked, translate.UnlessZero(traffic)
	mayBePlain := isACME || rule.Action.PlainHTTP && rule.Policy.Check == nil
	rule.Action.PlainHTTP = mayBePlain && !rule.AnyPolicy((*routes.Policy).AsksForCertificate)
	if mayBePlain && !rule.Action.PlainHTTP {
		s.reader.differ("%s asks for client certificates, so plain HTTP is redirected; ingress-nginx serves it unchecked",
			host.name)
	}
}

// applyCheck pins a check that names no Service to the route's own.
func (s *Settings) applyCheck(policy *routes.Policy, backend routes.Object) {
	switch {
	case s.check == nil:
	case s.check.Name != "":
		policy.Check = s.check
	case backend.Name != "":
		policy.Check = &backend
	default:
		policy.Auth = routes.AuthRequired
	}
}

// EditTraffic changes a rule's traffic, which other rules may share.
func EditTraffic(rule *routes.Rule, edit func(*routes.Traffic)) {
	traffic := *rule.Action.Parts()
	edit(&traffic)
	rule.Action.Traffic = translate.UnlessZero(traffic)
}
