package signin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"weak"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/session"
	"github.com/gateway/gateway/internal/signin/portal"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// maxCards bounds the page. A search finds the rest.
const maxCards = 300

// WantsPortal reports whether a refused request is for the home page, with
// nothing routed there, by someone who is signed in.
func (f *portalPage) WantsPortal(r *request.Request, d *auth.Decision) bool {
	unrouted := d.Reason == auth.NoRoute || d.Reason == auth.NoRouteYet
	return unrouted && d.Session != nil && r.Path == "/" && r.Hostname == f.hosts.home.host && r.IsRead()
}

// ServePortal lists the apps that the person may open. Only the home host shows
// it: a tenant's script on any other could read it.
func (f *portalPage) ServePortal(ctx context.Context, w http.ResponseWriter, r *request.Request) {
	if r.Hostname != f.hosts.home.host {
		f.redirect(w, r, f.hosts.at(f.hosts.home, portalPath))
		return
	}
	d := f.Decider.DecideMember(ctx, r, f.Callers)
	if d.Reason != auth.Admitted {
		f.SignInOrRefuse(ctx, w, r, &d)
		return
	}
	query := r.Parameters()
	view := pages.Portal{
		User:       cmp.Or(d.User(), d.Machine()),
		SignOutURL: f.hosts.at(originAsked(r), logoutPath),
		SearchURL:  f.Conventions.BasePath + portalPath,
		Query:      query.Get("q"),
	}
	table := f.Table()
	var shown []portal.App
	for _, app := range portal.Search(f.appsOf(table), view.Query) {
		switch {
		case !f.admits(ctx, r, table, app, d.Session):
		case len(shown) == maxCards:
			view.More++
		default:
			shown = append(shown, app)
		}
	}
	view.Cards = f.cardsOf(shown)
	if !view.IsSearch() {
		view.Holders = f.holdersOf(ctx, r, &d)
	}
	page := view.Page()
	if f.Console != nil {
		if admin := f.judgeAdmin(ctx, r, d.Session); admin.Verdict() == auth.Allow {
			page.Actions = append(page.Actions, pages.Action{Label: "Console", URL: f.Conventions.BasePath + ConsolePath})
		}
	}
	f.Brand.Write(w, r, page)
}

// A catalog keeps the apps of the last table that was asked for, since a search asks at each key.
type catalog struct {
	mu    sync.Mutex
	table weak.Pointer[routes.Table]
	apps  []portal.App
}

func (f *portalPage) appsOf(table *routes.Table) []portal.App {
	c := &f.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.table.Value() != table {
		c.table = weak.Make(table)
		c.apps = portal.Catalog(table, portal.Home{
			Host:     f.hosts.home.host,
			IsHTTPS:  f.hosts.home.scheme == "https",
			OriginOf: func(link portal.Link) string { return f.originOf(table, link).String() },
		})
	}
	return c.apps
}

// admits reports whether the person could open an app, or could once its mistake is put right.
func (f *portalPage) admits(
	ctx context.Context, r *request.Request, table *routes.Table, app portal.App, s *session.Session,
) bool {
	route, policy := app.Route, app.Policy()
	if route.Broken() {
		route = routes.Standalone(route.ID.Source.Object, policy)
		route.Stacked = app.Route.Stacked
	}
	visit := &request.Request{
		Method:   http.MethodGet,
		Host:     app.Link.Host,
		Hostname: app.Link.Host,
		Path:     app.Link.Path,
		Header:   http.Header{"User-Agent": r.Header["User-Agent"]},
		Client:   r.Client,
	}
	selected := table.Select(route, visit)
	selected.Public = policy.Auth == routes.AuthNone // a public path does not make the app theirs
	d := f.Decider.Suppose(ctx, auth.Attempt{Request: visit, Who: auth.Caller{Session: s}}, selected)
	return d.Verdict() >= auth.Pending || d.Reason == auth.StepUp // the app will ask for the rest
}

func (f *portalPage) originOf(table *routes.Table, link portal.Link) origin {
	if port := table.Port(link.Listener); port != nil {
		return origin{string(port.Protocol), link.Host, strconv.Itoa(int(port.Number))}
	}
	if listener, named := f.Listeners[link.Listener]; named {
		return origin{listener.Scheme, link.Host, listener.Port()}
	}
	return f.hosts.configured(link.Host)
}

// cardsOf asks after all the apps' health at once, since each answer may wait for a connection.
func (f *portalPage) cardsOf(apps []portal.App) []pages.Card {
	cards := make([]pages.Card, len(apps))
	var asking sync.WaitGroup
	for i, app := range apps {
		asking.Go(func() { cards[i] = f.cardOf(app) })
	}
	asking.Wait()
	return cards
}

func (f *portalPage) cardOf(app portal.App) pages.Card {
	card := pages.Card{
		Title:    app.Route.AppName(),
		Origin:   app.Origin,
		Path:     app.Link.Path,
		Health:   f.HealthOf(app.Route),
		IsTunnel: app.Policy().IsTunnel,
	}
	card.Initial = fmt.Sprintf("%.1s", portal.Gist(card.Title))
	if set := app.Route.Card; set != nil {
		card.Description = set.Description
		card.Icon = set.Icon
	}
	return card
}

// HealthOf says what is known of the state of a route's app. It can wait for a connection.
func (f *portalPage) HealthOf(route *routes.Route) pages.Health {
	switch {
	case route.Broken():
		return pages.Misconfigured
	case route.Action.Maintenance() != nil:
		return pages.InMaintenance
	case f.Backends == nil, route.Action.NeedsNoBackend():
		return pages.Unknown
	}
	switch health := f.Backends.Health(route); {
	case health == upstream.Empty:
		return pages.NotRunning
	case health == upstream.Failing:
		return pages.NotAnswering
	case health == upstream.Unsure, route.Action.Backend().External != "": // nothing says that it is ready
		return pages.Unknown
	}
	return pages.Running
}
