package proxy

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/gateway/gateway/internal/urlpath"
)

// strip returns the path and query that the app is to get. It reports whether
// the request is for a stripped prefix itself, with no final slash.
func (x *exchange) strip() (target string, bare bool) {
	r, m := &x.request, &x.selected
	if !m.Route.Action.StripPrefix || m.Prefix == "/" {
		return r.Target, false
	}
	x.prefix = (&url.URL{Path: strings.TrimSuffix(m.Prefix, "/")}).EscapedPath()
	rest := urlpath.Strip(r.Path, m.Prefix)
	return cmp.Or(rest, "/") + r.Query, rest == "" && !m.Exact && x.wire.Header["Upgrade"] == nil
}

// repairLocation puts the stripped prefix back on an app's redirect to itself,
// unless the app has done so.
func (x *exchange) repairLocation(location string) string {
	r, origin, target := &x.request, "", location
	if !strings.HasPrefix(location, "/") {
		var scheme, host string
		scheme, host, target = urlpath.SplitURL(location)
		if scheme != "http" && scheme != "https" || !strings.EqualFold(host, r.Host) {
			return location
		}
		origin = r.Scheme + "://" + host
	}
	path := target
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		path = target[:end]
	}
	hasPrefix := urlpath.Under(urlpath.Canonical(path), urlpath.Canonical(x.prefix))
	if hasPrefix || strings.HasPrefix(location, "//") || x.handler.SignIn.Reserved(path) {
		return location
	}
	return origin + x.prefix + target
}
