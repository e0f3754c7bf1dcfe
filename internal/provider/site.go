package provider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
)

// A provider's own route is exempt from floors on people. Any namespace can claim the host of a provider
// that is somewhere else, so the host is no proof. The gateway marks the discovery documents that it
// carries, and a provider is here if its document comes back with that mark.

const (
	discoverySuffix = "/.well-known/openid-configuration"
	siteHeader      = "X-Gateway-Site"
)

func siteMark(home string) string {
	sum := sha256.Sum256([]byte(home))
	return hex.EncodeToString(sum[:8])
}

// MarkDiscovery is given each answer that the proxy carries.
func (d *Directory) MarkDiscovery(answer http.Header, r *request.Request) {
	if d != nil && strings.HasSuffix(r.Path, discoverySuffix) {
		answer.Set(siteHeader, d.site)
	}
}

func (b *backChannel) noteSite(asked *http.Request, reply *http.Response) {
	switch {
	case !strings.HasSuffix(asked.URL.Path, discoverySuffix):
	case reply != nil && reply.StatusCode == http.StatusOK:
		b.site.Store(new(reply.Header.Get(siteHeader)))
	case reply != nil && b.site.Load() != nil && *b.site.Load() == "":
		b.site.Store(nil) // it may have moved here, and be behind a floor
	}
}

// IssuersAt returns the issuers on a request's host that may be served here. Unless the
// gateway carries the request itself, it cannot mark an answer, and the host must do.
func (d *Directory) IssuersAt(r *request.Request, isCarried bool) (issuers []string) {
	for p := range d.all {
		if urlpath.LowerASCII(p.issuer.Hostname()) == r.Hostname && (!isCarried || p.isAt(d.site, r)) {
			issuers = append(issuers, p.config.Issuer)
		}
	}
	return issuers
}

func (p *OIDC) isAt(site string, r *request.Request) bool {
	found := p.transport.site.Load()
	switch {
	case p.internal != nil: // the operator says that it is near
		return true
	case found != nil:
		return *found == site
	case r.IsRead() && r.Path == strings.TrimSuffix(p.issuer.EscapedPath(), "/")+discoverySuffix:
		return true // this may be the call that finds out
	}
	ended, end := context.WithCancel(context.Background())
	end()
	_ = p.Discover(ended) // goes on in the background
	return false
}
