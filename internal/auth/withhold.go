package auth

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// This file finds the tokens that an app must not see, since it could replay them at other apps.

// ownsAuthorization reports whether a request's Authorization header holds a credential for the
// gateway, whether or not the decision used it. A JWT may still go to the route that serves its issuer.
func (a *Decider) ownsAuthorization(ctx context.Context, r *request.Request, d *Decision) bool {
	if d.InAuthorization {
		return true
	}
	isOurs := func(token string) bool {
		if a.JWTs == nil || !strings.HasPrefix(token, jwtPrefix) {
			return strings.HasPrefix(token, TokenPrefix)
		}
		issuer, accepted := a.mightAccept(ctx, token)
		return accepted && !ServesIssuer(a.Table(), r, d.Route, issuer)
	}
	for _, line := range r.Header["Authorization"] {
		// Clients put a token under any scheme or none, and in either half of Basic credentials.
		scheme, credentials := splitAuthorization(line)
		if isOurs(scheme) {
			return true
		}
		for token := range strings.SplitSeq(credentials, ":") {
			if isOurs(token) {
				return true
			}
		}
	}
	return false
}

// mightAccept reports whether a JWT could open a route that names no audiences of its own. It goes by what
// the token claims, since one that cannot be verified now may be good in a minute.
func (a *Decider) mightAccept(ctx context.Context, token string) (issuer string, might bool) {
	issuer, audiences := a.JWTs.Claimed(token)
	from, _ := a.Providers.IssuerOf(token)
	listed := a.audiencesFor(from)
	switch {
	case slices.ContainsFunc(audiences, func(audience string) bool { return slices.Contains(listed, audience) }):
		return issuer, true
	case !slices.ContainsFunc(audiences, a.isOwnURL):
		return issuer, false
	case !a.JWTs.IssuesToPeople(issuer):
		return issuer, true
	}
	// Our URL is an audience only for machines, so a person's token for it is some app's own.
	bearer, err := a.JWTs.Verify(ctx, token)
	return issuer, err != nil || bearer.Session.Machine != ""
}

// ServesIssuer reports whether a request goes to the app that publishes an issuer's discovery document.
// The host does not settle that, since other apps may share it.
func ServesIssuer(table *routes.Table, r *request.Request, route *routes.Route, issuer string) bool {
	scheme, authority, path := urlpath.SplitURL(issuer)
	host, port, _ := urlpath.SplitHost(authority)
	if host != r.Hostname || cmp.Or(port, urlpath.DefaultPort(scheme)) != r.PortOrDefault() {
		return false
	}
	base := strings.TrimSuffix(path, "/")
	discovery := *r
	discovery.Method, discovery.Header = http.MethodGet, nil
	discovery.Path, discovery.Query = base+"/.well-known/openid-configuration", ""
	discovery.Target = discovery.Path
	issuers := table.Match(&discovery).Route
	if issuers == nil { // a front proxy routes it, so only the URL can tell
		return table.Match(r).Route == nil && strings.HasPrefix(r.Path, base+"/") && urlpath.IsPlain(r.Path)
	}
	return isSameApp(route, issuers)
}

// isSameApp reports whether two routes come from one object, or from one namespace and lead to one Service.
func isSameApp(a, b *routes.Route) bool {
	first, second := a.ID.Source.SourceKey, b.ID.Source.SourceKey
	if first == second {
		return true
	}
	service := a.Action.Backend().Service
	return first.Cluster == second.Cluster && first.Namespace == second.Namespace &&
		service.Name != "" && service == b.Action.Backend().Service
}
