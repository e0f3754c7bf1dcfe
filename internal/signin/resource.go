package signin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// This file tells an agent where to get a token. Every URL has the
// same metadata, so it does not show which routes exist.

// WellKnownResource goes before a resource's path. Some clients look only there, and not where a challenge points.
const WellKnownResource = "/.well-known/" + wellKnownName

const wellKnownName = "oauth-protected-resource"

// ResourceMetadata is the document of RFC 9728.
type ResourceMetadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	Scopes               []string `json:"scopes_supported,omitempty"`
	BearerMethods        []string `json:"bearer_methods_supported"`
}

// IsWellKnown reports whether an escaped path is where clients look for metadata that the gateway has.
// It is false if the gateway has no provider to name.
func (f *common) IsWellKnown(escaped string) bool {
	return urlpath.Under(escaped, WellKnownResource) && f.Decider.Home != "" || f.isWellKnownServer(escaped)
}

func (f *common) isWellKnownServer(escaped string) bool {
	return f.OAuthServer != nil && escaped == WellKnownServer
}

// WantsMetadata reports whether a request is for metadata that the gateway gives. A host with no sign-in
// keeps the resource's path. So does a route that names it, for those whom it admits: a refusal would
// show that it exists.
func (f *common) WantsMetadata(r *request.Request, m *routes.Selection, d *auth.Decision) bool {
	if f.isWellKnownServer(r.Path) {
		return r.Hostname == f.hosts.home.host // whoever answers there could collect every agent's code
	}
	if !f.IsWellKnown(r.Path) || !f.Decider.Hides(r, *m) {
		return false
	}
	return !d.MeetsRoute() || !namesWellKnownResource(m)
}

func namesWellKnownResource(m *routes.Selection) bool {
	names := func(path string) bool { return urlpath.Under(path, WellKnownResource) }
	isInPattern := m.Pattern != nil && strings.Contains(m.Pattern.Text, wellKnownName)
	return names(m.Prefix) || isInPattern || slices.ContainsFunc(m.Route.Policy.PublicPaths, names)
}

// ServeMetadata answers a request for which IsWellKnown holds.
func (f *refusals) ServeMetadata(w http.ResponseWriter, r *request.Request) {
	if f.isWellKnownServer(r.Path) {
		f.describeServer(w, r)
		return
	}
	f.describeResource(w, r, strings.TrimPrefix(r.Target, WellKnownResource))
}

// MetadataURL returns where the same document is among the reserved paths.
func (f *refusals) MetadataURL(r *request.Request) string {
	if f.isWellKnownServer(r.Path) {
		return f.hosts.at(originAsked(r), serverPath)
	}
	target := strings.TrimPrefix(strings.TrimPrefix(r.Target, WellKnownResource), "/")
	return f.hosts.at(originAsked(r), resourcePath) + "/" + urlpath.EscapeNonASCII(target)
}

func (f *refusals) describeResource(w http.ResponseWriter, r *request.Request, target string) {
	if allowAnyOrigin(w, r) {
		return
	}
	document := f.Resource
	document.Resource = r.Origin() + target
	document.BearerMethods = []string{"header"}
	pages.JSON(w, r, document)
}
