package routes

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/routes/expand"
)

// A WeightedBackend is an item of a rule's one list of backends. Its weight is its part of the requests.
type WeightedBackend struct {
	Backend
	Weight  int
	Options *BackendOptions // nil for most; see Option
}

// BackendOptions say which requests one of several backends gets, and how they are changed for it.
type BackendOptions struct {
	// Tag begins the affinity cookies that lead to the backend. Where a cookie
	// could reach one that has no weight, the tag must be hard to guess.
	Tag string
	// Conditions come before the weights. The first that holds decides.
	Conditions []BackendCondition
	// IsCanary has the backend passed over while it has no endpoint.
	IsCanary bool
	// Backup, if set, has the backend serve only while the chosen one has no endpoint, and give error pages.
	Backup *ErrorPages
	// Fault, if set, says why there is no backend. The requests then get Status.
	Fault  string
	Status int

	// These follow the rule's own.
	Request         RequestEdits
	ResponseHeaders []HeaderEdit
}

// A BackendCondition sends a request to a backend, or keeps it away. It never holds for an empty value.
type BackendCondition struct {
	Condition
	Avoids bool
}

// ErrorPages say which answers a backup replaces with its own.
type ErrorPages struct {
	Statuses []int
	// SparesBackend leaves the backend's own answers as they are.
	SparesBackend bool
	// OnlyPages is for gateway/error-backend, which never gets a client's request, and whose status does not count.
	OnlyPages bool
}

// UsualOptions are those of a backend that has none.
var UsualOptions = &BackendOptions{Tag: "m"}

// Option returns the backend's options, or the usual ones.
func (b *WeightedBackend) Option() *BackendOptions { return cmp.Or(b.Options, UsualOptions) }

// IsRegular reports whether it is neither a canary nor a backup.
func (b *WeightedBackend) IsRegular() bool { return !b.Option().IsCanary && b.Option().Backup == nil }

// Only returns the list of a rule with one backend.
func Only(backend Backend) []WeightedBackend { return []WeightedBackend{{Backend: backend, Weight: 1}} }

// Backend returns the first regular backend, or the zero one.
func (a *Action) Backend() Backend {
	if len(a.Backends) == 0 || !a.Backends[0].IsRegular() {
		return Backend{}
	}
	return a.Backends[0].Backend
}

// HasBackend reports whether it has a regular one, if only one with a Fault.
func (a *Action) HasBackend() bool { return len(a.Backends) > 0 && a.Backends[0].IsRegular() }

// IsSplit reports whether its requests are divided by weight, or fall on an item with a Fault.
func (a *Action) IsSplit() bool {
	return len(a.Backends) > 1 && a.Backends[1].IsRegular() || a.HasBackend() && a.Backends[0].Option().Fault != ""
}

// A Retry sends a request with no body again, after a failure or one of the Statuses.
type Retry struct {
	Statuses []int
	Attempts int // after the first
	Backoff  time.Duration
	Timeout  time.Duration // for each attempt's response headers; zero for none
}

// An Affinity keeps related requests on one endpoint, by a cookie or else by a key.
type Affinity struct {
	// Cookie lacks its value. If it has no path, it gets the one that matched.
	Cookie *http.Cookie
	// Expires gives the cookie a date, so many seconds on.
	Expires int
	// Rebalances lets new endpoints take over their share of the cookies.
	Rebalances bool

	Key expand.Text
	// Subset, if set, spreads a key over so many endpoints.
	Subset int
}

// ByClientAddress is the Affinity that keeps each address on one endpoint.
var ByClientAddress = &Affinity{Key: expand.Of(expand.Client)}

// A Mirror gets a copy of each request. Its answer is discarded.
type Mirror struct {
	Subrequest
	HostHeader expand.Text // empty for the URL's
	WithBody   bool
	// Skipped is the fraction of requests that it does not get.
	Skipped float64
}

// A Subrequest is a URL that the gateway calls for a request: an auth server's or a mirror's.
type Subrequest struct {
	Scheme string
	// Host has no port. With no Target, the call is for what the backend is asked.
	Host, Target expand.Text
	// Routed has a public route take the call, if the table has the host.
	Routed bool
	// Backend takes it otherwise. It may be nil.
	Backend *Backend
	// IsUninvited says that Backend is a Service of another namespace, which has granted nothing.
	IsUninvited bool
}

// Subrequests yields those of a rule, and whether each is a check and not a mirror.
func (r *Rule) Subrequests(yield func(to *Subrequest, isCheck bool) bool) {
	for _, server := range GuardsOf[interface{ Calls() *Subrequest }](r.Policy.Guards) {
		if !yield(server.Calls(), true) {
			return
		}
	}
	for i := range r.Action.Parts().Mirrors {
		if !yield(&r.Action.Traffic.Mirrors[i].Subrequest, false) {
			return
		}
	}
}

// AllBackends lists each that the rule sends anything to, subrequests too.
func (r *Rule) AllBackends() (all []*Backend) {
	for i := range r.Action.Backends {
		all = append(all, &r.Action.Backends[i].Backend)
	}
	for to := range r.Subrequests {
		all = append(all, to.Backend)
	}
	return slices.DeleteFunc(all, func(b *Backend) bool { return b == nil })
}
