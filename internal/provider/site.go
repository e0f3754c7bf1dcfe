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

// A Place is what is known of where a provider is served.
type Place struct {
	Issuer string
	// IsHere says that this gateway carries its discovery document.
	IsHere bool
	// Internal is the host name of its internal URL, or "". Nothing is then known by the mark.
	Internal string
}

// PlacesAt returns those of the providers whose issuer is on a request's host.
func (d *Directory) PlacesAt(r *request.Request) (places []Place) {
	for p := range d.all {
		if urlpath.LowerASCII(p.issuer.Hostname()) != r.Hostname {
			continue
		}
		place := Place{Issuer: p.config.Issuer}
		if p.internal != nil {
			place.Internal = urlpath.LowerASCII(p.internal.Hostname())
		} else {
			place.IsHere = p.isAt(d.site, r)
		}
		places = append(places, place)
	}
	return places
}

func (p *OIDC) isAt(site string, r *request.Request) bool {
	found := p.transport.site.Load()
	switch {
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
