package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/urlpath"
)

type origin struct{ scheme, host, port string }

func (o origin) String() string { return urlpath.Origin(o.scheme, o.host, o.port) }

func originOf(u *url.URL) (origin, bool) {
	host, port, ok := urlpath.SplitHost(u.Host)
	return origin{u.Scheme, host, port}, ok
}

func originAsked(r *request.Request) origin { return origin{r.Scheme, r.Hostname, r.Port} }

// at returns the URL of a reserved path.
func (g *Gate) at(o origin, path string) string { return o.String() + g.basePath + path }

// A HostPattern is an item of --allowed-hosts.
type HostPattern struct{ pattern, port string }

// UnmarshalText reads a host, "*.domain" for one label or ".domain" for any
// depth, each with an optional port.
func (p *HostPattern) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	rest := strings.TrimPrefix(strings.TrimPrefix(written, "*."), ".")
	host, port, ok := urlpath.SplitHost(rest)
	if !ok {
		return fmt.Errorf("%q: write app.example.com, *.example.com or .example.com, with no scheme", text)
	}
	*p = HostPattern{written[:len(written)-len(rest)] + host, port}
	return nil
}

func (p HostPattern) matches(host string) bool {
	if domain, found := strings.CutPrefix(p.pattern, "."); found {
		return urlpath.InDomain(host, domain)
	}
	return p.pattern == host || p.pattern == urlpath.WildcardOf(host)
}

// underHome reports whether the host is that of --url or one label below it.
// There, even the absence of a route is hidden until sign-in.
func (g *Gate) underHome(host string) bool {
	return g.DropIn != nil || host == g.home.host || urlpath.Parent(host) == g.home.host
}

// knows reports whether a browser may be signed in on the host, or sent to it.
func (g *Gate) knows(r *request.Request, host string) bool {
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
func (g *Gate) homeOf(r *request.Request) origin {
	if g.DropIn == nil {
		return g.home
	}
	host, port, ok := urlpath.SplitHost(g.DropIn.AuthHost)
	if ok && g.scopeOf(host) == g.scopeOf(r.Hostname) {
		return origin{r.Scheme, host, port}
	}
	return originAsked(r)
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
func (g *Gate) returnURL(r *request.Request, rd string) (string, origin, error) {
	rd = urlpath.EscapeNonASCII(cmp.Or(rd, "/"))
	address, _, _ := strings.Cut(rd, "#")
	if strings.HasPrefix(address, "/") {
		// Browsers read a backslash as a slash, and skip tabs and line breaks.
		if path := urlpath.Canonical(address); len(path) > 1 && strings.ContainsAny(path[1:2], "/\\\t\r\n") {
			return "", origin{}, errors.New("its path could be read as another host")
		}
		rd, address = r.Origin()+rd, r.Origin()+address
	}
	scheme, authority, target := urlpath.SplitURL(address)
	host, port, ok := urlpath.SplitHost(authority)
	to := origin{strings.ToLower(scheme), host, port}
	escaped, _, _ := strings.Cut(target, "?")
	signsOut := func(path string) bool { return urlpath.Under(path, g.basePath+logoutPath) }
	switch {
	case !ok || to.scheme != "https" && to.scheme != "http" || urlpath.HasSpaceOrControl(rd) || len(rd) > request.MaxTargetBytes:
		return "", origin{}, errors.New("it is neither a path nor an http or https URL")
	case signsOut(urlpath.Canonical(escaped)) || !urlpath.Agree(escaped, signsOut):
		return "", origin{}, errors.New("it would sign out") // and look as if this origin had asked
	case to.String() == r.Origin():
	case to.scheme == "http" && (r.Scheme == "https" || g.home.scheme == "https"):
		return "", origin{}, errors.New("it drops from HTTPS to HTTP")
	case !g.knows(r, to.host) || !to.atPort(r.Port) && !to.atPort(g.configured(to.host).port):
		return "", origin{}, errors.New("its host or port is not one that this site serves; see --allowed-hosts")
	}
	return rd, to, nil
}

func (o origin) atPort(port string) bool { return o.String() == urlpath.Origin(o.scheme, o.host, port) }
