package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

type origin struct{ scheme, host, port string }

func (o origin) String() string { return routes.Origin(o.scheme, o.host, o.port) }

func originOf(u *url.URL) (origin, bool) {
	host, port, ok := routes.SplitHost(u.Host)
	return origin{u.Scheme, host, port}, ok
}

func (r *Request) origin() origin { return origin{r.Scheme, r.Hostname, r.port} }

// url is where to come back to. It is absolute, as a front proxy would resolve
// a relative one against our address, and so a path like //a.test is harmless.
func (r *Request) url() string { return r.origin().String() + escapeNonASCII(r.Target) }

func escapeNonASCII(s string) string {
	return percentEncode(s, func(i int) bool { return s[i] >= 0x80 })
}

// at returns the URL of a reserved path.
func (g *Gate) at(o origin, path string) string { return o.String() + g.basePath + path }

// A HostPattern is an item of --allowed-hosts.
type HostPattern struct{ pattern, port string }

// UnmarshalText reads a host, "*.domain" for one label or ".domain" for any
// depth, each with an optional port.
func (p *HostPattern) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	rest := strings.TrimPrefix(strings.TrimPrefix(written, "*."), ".")
	host, port, ok := routes.SplitHost(rest)
	if !ok {
		return fmt.Errorf("%q: write app.example.com, *.example.com or .example.com, with no scheme", text)
	}
	*p = HostPattern{written[:len(written)-len(rest)] + host, port}
	return nil
}

func (p HostPattern) matches(host string) bool {
	if domain, found := strings.CutPrefix(p.pattern, "."); found {
		return InDomain(host, domain)
	}
	return p.pattern == host || p.pattern == routes.WildcardOf(host)
}

// InDomain reports whether host is the domain or lies below it.
func InDomain(host, domain string) bool {
	rest, found := strings.CutSuffix(host, domain)
	return found && (rest == "" || strings.HasSuffix(rest, "."))
}

// underHome reports whether the host is that of --url or one label below it.
// There, even the absence of a route is hidden until sign-in.
func (g *Gate) underHome(host string) bool {
	return g.DropIn != nil || host == g.home.host || routes.Parent(host) == g.home.host
}

// knows reports whether a browser may be signed in on the host, or sent to it.
func (g *Gate) knows(r *Request, host string) bool {
	if g.scopeOf(host).shared {
		return true
	}
	if g.DropIn != nil {
		return host == r.Hostname
	}
	return g.underHome(host) || g.Table().Serves(host) ||
		slices.ContainsFunc(g.AllowedHosts, func(p HostPattern) bool { return p.matches(host) })
}

// homeOf returns where the provider calls back for a request.
func (g *Gate) homeOf(r *Request) origin {
	if g.DropIn == nil {
		return g.home
	}
	host, port, ok := routes.SplitHost(g.DropIn.AuthHost)
	if ok && g.scopeOf(host) == g.scopeOf(r.Hostname) {
		return origin{r.Scheme, host, port}
	}
	return r.origin()
}

// configured returns the origin at which the operator says that we serve a
// host. A request's own port will not do where a session is to be sent: whoever
// made the request chose it, and may be listening there.
func (g *Gate) configured(host string) origin {
	o := origin{g.home.scheme, host, g.home.port}
	if i := slices.IndexFunc(g.AllowedHosts, func(p HostPattern) bool { return p.matches(host) }); i >= 0 {
		o.port = cmp.Or(g.AllowedHosts[i].port, o.port)
	}
	return o
}

// returnURL checks an rd parameter, and returns it as an absolute URL with its
// origin. It admits a local path, or a known host at this request's port or the
// configured one, with no drop from HTTPS to HTTP.
func (g *Gate) returnURL(r *Request, rd string) (string, origin, error) {
	rd = escapeNonASCII(cmp.Or(rd, "/"))
	address, _, _ := strings.Cut(rd, "#")
	if strings.HasPrefix(address, "/") {
		// Browsers read a backslash as a slash, and skip tabs and line breaks.
		if path := routes.Canonical(address); len(path) > 1 && strings.ContainsAny(path[1:2], "/\\\t\r\n") {
			return "", origin{}, errors.New("its path could be read as another host")
		}
		rd, address = r.origin().String()+rd, r.origin().String()+address
	}
	scheme, authority, target := SplitURL(address)
	host, port, ok := routes.SplitHost(authority)
	to := origin{strings.ToLower(scheme), host, port}
	escaped, _, _ := strings.Cut(target, "?")
	signsOut := func(path string) bool { return routes.Under(path, g.basePath+logoutPath) }
	switch {
	case !ok || to.scheme != "https" && to.scheme != "http" || hasSpaceOrControl(rd) || len(rd) > MaxTargetBytes:
		return "", origin{}, errors.New("it is neither a path nor an http or https URL")
	case signsOut(routes.Canonical(escaped)) || !routes.Agree(escaped, signsOut):
		return "", origin{}, errors.New("it would sign out") // and look as if this origin had asked
	case to.String() == r.origin().String():
	case to.scheme == "http" && (r.Scheme == "https" || g.home.scheme == "https"):
		return "", origin{}, errors.New("it drops from HTTPS to HTTP")
	case !g.knows(r, to.host) || !to.atPort(r.port) && !to.atPort(g.configured(to.host).port):
		return "", origin{}, errors.New("its host or port is not one that this site serves; see --allowed-hosts")
	}
	return rd, to, nil
}

func (o origin) atPort(port string) bool { return o.String() == routes.Origin(o.scheme, o.host, port) }
