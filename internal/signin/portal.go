package signin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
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
	unrouted := d.Reason == auth.NoRoute || d.Reason == auth.NoRouteYet
	return unrouted && d.Session != nil && r.Path == "/" && r.Hostname == f.site.home.host && r.IsRead()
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
	listed := map[routes.RuleID]bool{}
	for route := range f.Table().Routes() {
		id := appID(route)
		if app, ok := f.appOf(ctx, r, route, d.Session); ok && !listed[id] {
			apps = append(apps, app)
			listed[id] = true
		}
	}
	slices.SortFunc(apps, func(a, b pages.App) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title)), cmp.Compare(a.URL, b.URL))
	})
	pages.Write(w, r, pages.Portal(cmp.Or(d.User(), d.Machine()), f.site.at(originAsked(r), logoutPath), apps))
}

// appID is the same for the many rules that an Ingress or an HTTPRoute makes of one app.
func appID(route *routes.Route) routes.RuleID {
	id := route.ID
	id.Part = ""
	if id.Source.Kind == routes.KindHTTPRoute {
		id.Name = ""
	}
	return id
}

// appOf reports false for a route that is no page, or that does not admit the person.
func (f *Flows) appOf(
	ctx context.Context, r *request.Request, route *routes.Route, s *session.Session,
) (pages.App, bool) {
	i := slices.IndexFunc(route.Won, func(m routes.Match) bool {
		hasPath := m.Kind == routes.Prefix || m.Kind == routes.Exact ||
			m.Kind == routes.Regexp && route.Action.Backend.Service != routes.Object{}
		port := f.Table().Port(m.Listener)
		hasCookie := port == nil || port.Protocol == routes.PortTLS || f.site.home.scheme == "http"
		return hasPath && (hasCookie || route.Policy.Open()) && !strings.HasPrefix(m.Host, "*") && m.When.HoldForLink()
	})
	if i < 0 || route.ID.Source.Kind == routes.KindGRPCRoute {
		return pages.App{}, false
	}
	place := route.Won[i]
	if place.Kind == routes.Regexp {
		place.Path = place.Patterns[0].Head
	}
	visit := &request.Request{Method: http.MethodGet, Hostname: place.Host, Client: r.Client}
	selected := routes.Selection{Route: route, Public: route.Policy.Auth == routes.AuthNone, Guarded: true}
	if service := route.Policy.Check; service != nil {
		visit.Path = place.Path
		selected.Check = new(f.Table().MatchService(*service, visit))
	}
	d := f.Decider.Suppose(ctx, visit, selected, auth.Caller{Session: s})
	if d.Verdict() != auth.Allow {
		return pages.App{}, false
	}

	at := f.site.configured(place.Host)
	if listener, named := f.Listeners[place.Listener]; named {
		at.scheme = listener.Scheme
		at.port = listener.Port()
	}
	if port := f.Table().Port(place.Listener); port != nil {
		at.scheme = string(port.Protocol)
		at.port = strconv.Itoa(int(port.Number))
	}
	app := pages.App{
		Title:     strings.TrimSuffix(route.ID.Source.Name+" "+appID(route).Name, " "),
		URL:       at.String() + (&url.URL{Path: place.Path}).EscapedPath(),
		Endpoints: f.Endpoints(route),
	}
	if card := route.Card; card != nil {
		app.Title = cmp.Or(card.Title, app.Title)
		app.Description = card.Description
		app.Icon = card.Icon
	}
	return app, true
}
