package terminal

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

var client = &http.Client{
	Timeout: 30 * time.Second,
	// A redirect would take a secret elsewhere.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy:             proxyFor,
		DialContext:       dial,
		ForceAttemptHTTP2: true,
		DisableKeepAlives: true, // so that another try can reach another replica
	},
}

// isBelowLocalhost reports whether a name means this machine by RFC 6761.
// Browsers and curl know that, and many resolvers do not.
func isBelowLocalhost(host string) bool { return strings.HasSuffix(host, ".localhost") }

func proxyFor(r *http.Request) (*url.URL, error) {
	if isBelowLocalhost(r.URL.Hostname()) {
		return nil, nil
	}
	return http.ProxyFromEnvironment(r)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if host, port, err := net.SplitHostPort(address); err == nil && isBelowLocalhost(host) {
		address = net.JoinHostPort("localhost", port)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
