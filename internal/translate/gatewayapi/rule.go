package gatewayapi

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const (
	maxAttempts    = 10
	defaultBackoff = 25 * time.Millisecond
)

// A ruleReader reads one of a route's rules for one group of hosts.
type ruleReader struct {
	*routeReader
	translate.Draft
	group *group
	field string // names the rule in messages

	traffic routes.Traffic
	// onlyPrefixes says that each of its matches is of a prefix, which a filter may then replace.
	onlyPrefixes bool
	// followsToHTTPS says that its visitors are redirected to HTTPS to sign in,
	// so the rule holds on HTTPS too, even if it is attached to HTTP alone.
	followsToHTTPS bool
	// solves says that it is an ACME solver's.
	solves bool
}

func (d *ruleReader) fail(format string, values ...any) {
	d.Faults = append(d.Faults, d.field+": "+fmt.Sprintf(format, values...))
}

func (d *ruleReader) read(spec v1.HTTPRouteRule, index int) {
	g, rule := d.group, &d.Rule
	if fault := cmp.Or(g.fault, d.unread.faultIn(d.field)); fault != "" {
		d.Faults = append(d.Faults, fault)
		d.settings.AccessUnclear = true
	}
	// A Gateway of its own has one owner, who has let these routes in. The main listeners have many.
	rule.Merges = !g.parent.Shared
	rule.Certificates = g.certificates
	rule.Action.PlainHTTP = g.plainHTTP
	if g.clients != nil {
		translate.AddGuards(rule, &guard.Certificate{Rule: g.clients})
	}
	if g.endsTLS != nil {
		d.traffic.EndsTLS = g.endsTLS.pairs()
	}
	d.followsToHTTPS = rule.Policy.Auth == routes.AuthRequired && !hasFilter(spec, v1.HTTPRouteFilterRequestRedirect)
	d.solves = d.isSolver(spec)
	d.readMatches(spec.Matches, index)
	translate.ReadTraffic(d.settings, &d.traffic, rule)
	d.readFilters(spec.Filters)
	d.readRetry(spec.Retry)
	d.readTimeouts(ptr.Deref(spec.Timeouts, v1.HTTPRouteTimeouts{}))
	d.readBackends(spec.BackendRefs)
	d.advise(spec)

	rule.Action.Traffic = translate.UnlessZero(d.traffic)
	if d.solves {
		translate.MakeSolver(rule)
	} else if !d.takesConnections() {
		translate.AddErrorBackend(d.settings, rule, d.others, d.opts)
	}
}

func (d *ruleReader) advise(spec v1.HTTPRouteRule) {
	policy := d.Rule.Policy
	if spec.SessionPersistence != nil {
		d.settings.Warn("%s.sessionPersistence has no effect; set gateway/affinity: cookie", d.field)
	}
	if policy.Auth == routes.AuthRequired && d.traffic.CORS != nil && len(policy.Origins) == 0 {
		d.settings.Warn("%s has a CORS filter, but sign-in comes first and refuses other origins; "+
			"list them in gateway/allow-origins too", d.field)
	}
}

func (d *ruleReader) isOnHTTPS(host string) bool {
	for _, a := range d.attachments {
		if a.listener.protocol == v1.HTTPSProtocolType && covers(a.host, host) {
			return true
		}
	}
	return false
}

func (d *ruleReader) duration(field string, text *v1.Duration, otherwise time.Duration) time.Duration {
	if text == nil {
		return otherwise
	}
	duration, err := translate.ParseDuration(string(*text))
	if err != nil {
		d.fail("%s is %.200q: %v", field, *text, err)
	}
	return duration
}

func (d *ruleReader) readRetry(spec *v1.HTTPRouteRetry) {
	if spec == nil {
		return
	}
	retry := &routes.Retry{
		Attempts: ptr.Deref(spec.Attempts, 1),
		Backoff:  d.duration("retry.backoff", spec.Backoff, defaultBackoff),
	}
	if retry.Attempts < 0 || retry.Attempts > maxAttempts {
		d.fail("retry.attempts is %d; write %d or fewer", retry.Attempts, maxAttempts)
	}
	for _, code := range spec.Codes {
		if code < http.StatusBadRequest || code > 599 {
			d.fail("retry.codes has %d; write statuses from 400 to 599", code)
		}
		retry.Statuses = append(retry.Statuses, int(code))
	}
	d.traffic.Retry = retry
}

// readTimeouts lets the rule's limits replace the wait for response headers, which could otherwise end first.
func (d *ruleReader) readTimeouts(spec v1.HTTPRouteTimeouts) {
	if spec == (v1.HTTPRouteTimeouts{}) {
		return
	}
	timeouts := &d.Rule.Action.Timeouts
	timeouts.Response, timeouts.GRPCResponse = 0, 0
	timeouts.TunnelTotal = new(timeouts.Total) // the rule's limits are for the handshake alone
	timeouts.Total = d.duration("timeouts.request", spec.Request, timeouts.Total)
	switch attempt := d.duration("timeouts.backendRequest", spec.BackendRequest, 0); {
	case d.traffic.Retry != nil:
		d.traffic.Retry.Timeout = attempt
	case attempt > 0:
		timeouts.Total = min(attempt, cmp.Or(timeouts.Total, attempt))
	}
}
