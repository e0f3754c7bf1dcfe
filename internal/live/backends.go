package live

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
	"github.com/gateway/gateway/internal/wire/upstream"
)

// This file chooses among a route's backends, and among that one's endpoints.

// chooseBackend returns nil unless the request has fallen on an item that has no backend.
func (o *Outgoing) chooseBackend() *Reply {
	backends, affinity := o.selected.Route.Action.Backends, o.parts.Affinity
	if !o.selected.Route.Action.HasBackend() { // such a route has an answer for every request
		return &Reply{Page: pages.NotFound(o.request)}
	}
	isTunnel := o.selected.Route.Policy.IsTunnel
	if affinity != nil && (o.request.IsConnection() || isTunnel) {
		affinity = routes.ByClientAddress
	}
	chosen := 0
	if len(backends) > 1 {
		chosen = o.pick(affinity)
	}
	if backup := o.backup(); backup >= 0 && !isTunnel && !backends[backup].Options.Backup.OnlyPages &&
		o.plan.pools[chosen].Size() == 0 {
		chosen, affinity = backup, nil
	}
	o.Pool, o.options = o.plan.pools[chosen], backends[chosen].Option()
	if o.options.Fault != "" {
		return &Reply{Page: pages.Page{Status: o.options.Status, Title: "This app has no backend", Detail: o.options.Fault,
			Advice: "Send this page to the app's owner."}}
	}
	o.Host = cmp.Or(o.values().URL(o.options.Request.Host), o.values().URL(o.parts.Request.Host), o.Host)
	o.Pin = o.pinFor(affinity)
	return nil
}

// backup returns the index of the route's backup, or -1.
func (o *Outgoing) backup() int {
	backends := o.selected.Route.Action.Backends
	if last := len(backends) - 1; last >= 0 && backends[last].Option().Backup != nil {
		return last
	}
	return -1
}

// pick goes by the affinity cookie, then by the backends' conditions, and then by their weights.
func (o *Outgoing) pick(affinity *routes.Affinity) int {
	backends, cookie := o.selected.Route.Action.Backends, o.affinityCookie(affinity)
	weights, total, wanted := make([]int, len(backends)), 0, -1
	for i := range backends {
		option := backends[i].Option()
		if option.Backup != nil || option.IsCanary && o.plan.pools[i].Size() == 0 {
			continue
		}
		if cookie != "" && strings.HasPrefix(cookie, option.Tag) && (backends[i].Weight > 0 || option.IsCanary) {
			return i
		}
		switch condition := o.firstThatHolds(option.Conditions); {
		case condition == nil:
			weights[i] = backends[i].Weight
			total += weights[i]
		case !condition.Avoids:
			wanted = i
		}
	}
	if wanted >= 0 || total == 0 {
		return max(wanted, 0)
	}
	number := rand.Uint64() //nolint:gosec // only spreads the load
	// A key chooses among regular backends. A canary gets its part by chance.
	if affinity != nil && affinity.Key != nil && backends[1].IsRegular() {
		number = xxhash.Sum64String(o.values().Raw(affinity.Key))
	}
	left, i := int(number%uint64(total)), 0 //nolint:gosec // the total is small and positive
	for ; left >= weights[i]; i++ {
		left -= weights[i]
	}
	return i
}

func (o *Outgoing) firstThatHolds(conditions []routes.BackendCondition) *routes.BackendCondition {
	if o.selected.Route.Policy.IsTunnel { // its client has no say in the backend
		return nil
	}
	for i := range conditions {
		if c := &conditions[i]; o.values().Raw(c.Value) != "" && c.Holds(o.values()) {
			return c
		}
	}
	return nil
}

// affinityCookie returns the client's, which begins with the Tag of the backend that it is for.
func (o *Outgoing) affinityCookie(affinity *routes.Affinity) string {
	if affinity == nil || affinity.Cookie == nil {
		return ""
	}
	return o.values().Raw(expand.Text{{Source: expand.Cookie, Text: affinity.Cookie.Name}})
}

func (o *Outgoing) pinFor(affinity *routes.Affinity) *upstream.Pin {
	held, isForBackend := strings.CutPrefix(o.affinityCookie(affinity), o.options.Tag)
	switch {
	case affinity == nil:
		return nil
	case affinity.Cookie == nil:
		return &upstream.Pin{Key: o.values().Raw(affinity.Key), Subset: affinity.Subset}
	case !affinity.Rebalances:
		return &upstream.Pin{Endpoint: held}
	case isForBackend && held != "":
		return &upstream.Pin{Key: held}
	}
	return &upstream.Pin{Key: request.NewID()}
}

// setAffinityCookie sets the cookie, unless the client's leads to the endpoint that answered.
func (o *Outgoing) setAffinityCookie(h http.Header, endpoint string) {
	affinity := o.parts.Affinity
	if o.Pin == nil || affinity.Cookie == nil || endpoint == "" {
		return
	}
	cookie := *affinity.Cookie //nolint:gosec // as the route asks
	cookie.Value = o.options.Tag + cmp.Or(o.Pin.Key, endpoint)
	if cookie.Value == o.affinityCookie(affinity) {
		return
	}
	matched := o.selected.Prefix
	if o.selected.Pattern != nil { // an expression has no one path
		matched = "/"
	}
	cookie.Path = cmp.Or(cookie.Path, urlpath.EscapePath(matched))
	cookie.Secure = cookie.Secure || o.request.Scheme == "https"
	if affinity.Expires > 0 {
		cookie.Expires = time.Now().Add(time.Duration(affinity.Expires) * time.Second)
	}
	addCookie(h, cookie.String())
}
