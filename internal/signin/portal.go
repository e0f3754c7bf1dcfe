package signin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
)

// WantsPortal reports whether a refused request is for the home page, with
// nothing routed there, by someone who is signed in.
func (f *Flows) WantsPortal(r *request.Request, d *auth.Decision) bool {
	return (d.Reason == auth.NoRoute || d.Reason == auth.NoRouteYet) && d.Session != nil && r.Path == "/" && r.Hostname == f.site.home.host && r.IsRead()
}

// ServePortal lists the apps that the person may open. Only the home host shows
// it: a tenant's script on any other could read it.
func (f *Flows) ServePortal(ctx context.Context, w http.ResponseWriter, r *request.Request) {
	if r.Hostname != f.site.home.host {
		f.redirect(w, r, f.site.at(f.site.home, portalPath))
		return
	}
	d := f.Decider.DecideMember(ctx, r, f.Callers)
	if d.Reason != auth.Admitted {
		f.SignInOrRefuse(ctx, w, r, &d)
		return
	}
	var apps []pages.App
	listed := map[string]bool{} // an Ingress makes many routes of one app
	for _, route := range f.Table().Routes {
		if app, ok := f.appOf(r, route, d.Session); ok && !listed[route.ID()] {
			apps, listed[route.ID()] = append(apps, app), true
		}
	}
	slices.SortFunc(apps, func(a, b pages.App) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title)), cmp.Compare(a.URL, b.URL))
	})
	pages.Write(w, r, pages.Portal(d.Session.User, f.site.at(originAsked(r), logoutPath), apps))
}

func (f *Flows) appOf(r *request.Request, route *routes.Route, s *session.Session) (pages.App, bool) {
	i := slices.IndexFunc(route.Won, func(c routes.Claim) bool { return !strings.HasPrefix(c.Host, "*") })
	if i < 0 || route.TCP || route.Challenge {
		return pages.App{}, false
	}
	claim, at := route.Won[i], f.site.configured(route.Won[i].Host)
	if listener, named := f.Listeners[route.Listener]; named {
		at.scheme, at.port = listener.Scheme, listener.Port()
	}
	visit := &request.Request{Method: http.MethodGet, Hostname: claim.Host, Client: r.Client}
	selected := routes.Match{Route: route, Public: route.Policy.Auth == routes.AuthNone, Guarded: true}
	d := f.Decider.Suppose(context.Background(), visit, selected, auth.Caller{Session: s})
	if d.Verdict() != auth.Allow {
		return pages.App{}, false
	}
	app := pages.App{Title: strings.TrimSuffix(route.Source.Name+" "+route.Name, " "), URL: at.String() + (&url.URL{Path: claim.Path}).EscapedPath(),
		Endpoints: f.Endpoints(route)}
	if card := route.Card; card != nil {
		app.Title, app.Description, app.Icon = cmp.Or(card.Title, app.Title), card.Description, card.Icon
	}
	return app, true
}
