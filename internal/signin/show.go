package signin

import (
	"net/http"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// Show writes a page about a request that has been decided, with what its visitor may know: the app's name and
// owner, and where the portal is. A stranger on a public site of its own learns of neither a Service nor the portal.
func (f *refusals) Show(w http.ResponseWriter, r *request.Request, d *auth.Decision, page pages.Page) {
	isMember := d.IsOfMember()
	isNearHome := d.Session == nil && urlpath.IsAtOrJustBelow(r.Hostname, f.hosts.home.host)
	if f.Conventions.AllPaths && len(f.Providers) > 0 && (isMember || isNearHome) {
		page.PortalURL = f.hosts.at(f.hosts.home, portalPath)
	}
	switch route := d.Route; {
	case route == nil:
	case refusesPerson(d.Reason), page.Status == http.StatusForbidden && d.Refusal != nil:
		if isMember && d.Machine() == "" {
			page.App = route.AppName()
			page.Owner = ownerOf(route)
			page.Contact = contactFor(d)
		}
	case d.MeetsRoute(), d.Reason == auth.BrokenRoute:
		if isMember || route.Card != nil && route.Card.Title != "" {
			page.App = route.AppName()
		}
	}
	if isForm(r) && page.Status >= http.StatusInternalServerError {
		page = formFailed(r, page)
	}
	f.Brand.Write(w, r, page)
}

// contactFor returns "" for a floor's refusal, which the app's owner cannot lift.
func contactFor(d *auth.Decision) pages.Contact {
	if d.Floor != nil || d.Route.Card == nil {
		return ""
	}
	return pages.Contact(d.Route.Card.Contact)
}

// ownerOf returns "" for a route that no namespace declares.
func ownerOf(route *routes.Route) string {
	source := route.ID.Source
	switch {
	case source.Namespace == "":
		return ""
	case source.Cluster != "":
		return "the namespace " + source.Namespace + ", in the cluster " + source.Cluster
	}
	return "the namespace " + source.Namespace
}
