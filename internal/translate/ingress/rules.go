package ingress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
)

// A variant tells apart the rules that one backend has on one host.
type variant struct {
	suffix string // ends the rule's name
	// rewrites has the Ingress's rewrite apply, and isACME spares the rule the app's own sign-in.
	rewrites, isACME bool
}

// The variants that have a name, and so metrics, of their own.
var (
	solverRule      = variant{suffix: "solver"}
	brokenRule      = variant{suffix: "broken"}
	regexpRule      = variant{suffix: "regex"}
	passthroughRule = variant{suffix: "passthrough"}
)

type draftKey struct {
	host, name string
	variant
}

func portOf(to *networkingv1.IngressServiceBackend) string {
	return cmp.Or(to.Port.Name, strconv.Itoa(int(to.Port.Number)))
}

// newDraft adds a rule with no match and no backend yet.
func (t *translation) newDraft(s *ingressHost, name, part string) *translate.Draft {
	d := &translate.Draft{Rule: t.base, MatchSet: translate.MatchSet{Listener: t.listener, Hosts: s.names}}
	d.Rule.ID.Name = name
	d.Rule.ID.Part = s.names[0] + part
	d.Rule.Action.PlainHTTP = t.nginx.NoRedirect || !t.nginx.ForceRedirect && !s.HasTLS && !t.tls.names(s.names[0])
	d.Faults = slices.Clone(s.Faults)
	t.reader.Budget().Spend(s.ruleCost)
	t.drafts = append(t.drafts, d)
	return d
}

// draft returns the rule for a host and a backend, adding it if it is new.
// Rules that share a backend share a name, and so their metrics.
func (t *translation) draft(s *ingressHost, to networkingv1.IngressBackend, v variant) *translate.Draft {
	name := "resource"
	if to.Service != nil {
		name = to.Service.Name + ":" + portOf(to.Service)
	}
	name = strings.TrimSuffix(name+"."+v.suffix, ".")
	key := draftKey{s.names[0], name, v}
	if d := t.byName[key]; d != nil {
		return d
	}
	var part string
	if v.rewrites {
		part += " rewritten"
	}
	if v.isACME {
		part += " acme"
	}
	d := t.newDraft(s, name, part)
	t.byName[key] = d
	backend, err := t.backend(to)
	switch {
	case err != nil:
		d.NoBackend = fmt.Sprintf("the backend %s: %v", name, err)
	case v == solverRule:
		backend.Protocol = routes.HTTP
	default:
		d.Faults = append(d.Faults, t.readProtocol(s, &backend)...)
	}
	if backend.Service.Name != "" {
		d.Rule.Action.Backends = routes.Only(backend)
	}
	if v == solverRule {
		return d
	}
	t.nginx.Apply(&d.Rule, s.Host, v.isACME)
	if err == nil {
		translate.AddServiceRules(&d.Rule, t.others.Service(backend.Service), t.opts)
	}
	t.addOtherBackends(d, to.Service)
	translate.AddErrorBackend(t.reader, &d.Rule, t.others, t.opts)
	if v.rewrites {
		t.nginx.ApplyRewrite(&d.Rule)
	}
	return d
}

// addOtherBackends leaves out a backup or a mirror whose own rules the route would let callers past.
func (t *translation) addOtherBackends(d *translate.Draft, main *networkingv1.IngressServiceBackend) {
	isLeftOut := func(key string, backend *routes.Backend) bool {
		if backend == nil || t.coversService(d, backend.Service) {
			return false
		}
		t.reader.Warn("%s has no effect: Service %s has rules of its own; give this Ingress the same", key, backend.Service)
		return true
	}
	action := &d.Rule.Action
	var service, port string
	if main != nil {
		service, port = main.Name, portOf(main)
	}
	if backup := t.nginx.BackupFor(service, port); backup != nil &&
		!isLeftOut("default-backend", &backup.Backend) {
		action.Backends = append(action.Backends, *backup)
	}
	if mirrors := action.Parts().Mirrors; mirrors != nil && isLeftOut("mirror-target", mirrors[0].Backend) {
		nginx.EditTraffic(&d.Rule, func(traffic *routes.Traffic) { traffic.Mirrors = nil })
	}
}

// coversService reports whether a rule keeps out everyone whom a Service's annotations would.
func (t *translation) coversService(d *translate.Draft, name routes.Object) bool {
	return name.Name == "" || name == d.Rule.Action.Backend().Service ||
		translate.CoversService(&d.Rule, t.others.Service(name), t.opts)
}

func (t *translation) readProtocol(s *ingressHost, backend *routes.Backend) (faults []string) {
	r := t.reader.Reader("")
	t.nginx.ApplyToBackend(backend, s.Host)
	translate.ReadBackendProtocol(r, backend, backend.Service.Namespace, t.others, t.opts)
	translate.ReadMaxRequests(r, backend)
	return r.RouteFaults
}

func (t *translation) backend(to networkingv1.IngressBackend) (routes.Backend, error) {
	if to.Service == nil {
		return routes.Backend{}, errors.New("only a Service can be a backend")
	}
	name := routes.Object{Namespace: t.ingress.Namespace, Name: to.Service.Name}
	service := t.others.Service(name)
	switch {
	case service == nil && t.opts.Partial:
		t.reader.Note("the Service %.200q: %v", name.Name, translate.ErrNotInInput)
		return routes.Backend{Service: name, PortName: portOf(to.Service)}, nil
	case service == nil:
		return routes.Backend{}, fmt.Errorf("there is no Service %q in namespace %q; create it, or correct the name",
			name.Name, name.Namespace)
	}
	t.reader.Budget().Spend(len(service.Spec.Ports))
	return translate.BackendOf(service, portOf(to.Service), t.opts)
}

// addDefault adds the rule for the paths that the Ingress does not name, if it has a say in those.
func (t *translation) addDefault(s *ingressHost) {
	to, host, isDialect := t.ingress.Spec.DefaultBackend, s.names[0], t.opts.NginxDialect
	switch {
	case s.taken[pathKey{routes.Prefix, "/"}]:
	case s.hasSolver && len(s.taken) == 0 && to == nil: // a solver holds no host
	case to != nil && isDialect:
		t.draft(s, *to, variant{}).MatchSet.Fallback = true
	case to != nil:
		t.addPrefix(s, t.draft(s, *to, variant{}), "/")
	case host == t.opts.Home: // the portal is there
	case s.AnswersAnyPath(), (isDialect || len(s.taken) == 0 && s.GuardsOthers()) && host != routes.AnyHost:
		d := t.newDraft(s, "unmatched", "")
		d.MatchSet.Fallback = true
		t.nginx.Apply(&d.Rule, s.Host, false)
		nginx.EditTraffic(&d.Rule, func(t *routes.Traffic) { t.Answers = append(slices.Clip(t.Answers), nginx.NotFound) })
		t.addOtherBackends(d, nil)
	}
}

// addExtras adds the rules that annotations make. The gateway's own rules hold there as on the paths.
func (t *translation) addExtras(s *ingressHost) {
	if t.extras > translate.MaxMatches {
		return
	}
	extras := s.Extras()
	t.extras += len(extras)
	if t.extras > translate.MaxMatches {
		t.reader.FailRoute("its annotations add more than %d locations to its hosts; split it", translate.MaxMatches)
	}
	for i, extra := range extras {
		d := t.newDraft(s, extra.Name, " "+strconv.Itoa(i))
		d.MatchSet.Expressions, d.MatchSet.Fallback = extra.MatchSet.Expressions, extra.MatchSet.Fallback
		if extra.MatchSet.Hosts != nil {
			d.MatchSet.Hosts = extra.MatchSet.Hosts
		}
		translate.AddGuards(&d.Rule, extra.Guards...)
		d.Rule.Action.Traffic = &extra.Traffic
		if extra.MatchSet.Hosts == nil {
			d.Rule.Stacked = s.Stacked
		}
		d.Rule.Action.PlainHTTP = d.Rule.Action.PlainHTTP && !d.Rule.AnyPolicy((*routes.Policy).AsksForCertificate)
	}
}

// addPassthrough sends a host's TLS, unopened, to the backend of its "/".
func (t *translation) addPassthrough(s *ingressHost) {
	const key = "ssl-passthrough"
	host, to := s.names[0], t.ingress.Spec.DefaultBackend
	to = cmp.Or(t.backendAt(host, "/"), to)
	if to == nil || strings.HasPrefix(host, "*") {
		t.reader.Note("%s has no effect on %s, as in ingress-nginx: it needs a full host name and the path /", key, host)
		return
	}
	d := t.draft(s, *to, passthroughRule)
	d.MatchSet = translate.MatchSet{Listener: routes.Passthrough, TCP: true, Hosts: []string{host},
		Prefixes: []string{"/"}}
	policy, action := d.Rule.Policy, &d.Rule.Action
	needsRequest := func(p *routes.Policy) bool {
		return slices.ContainsFunc(p.Guards, func(g routes.Guard) bool {
			_, isOnAddresses := g.(*guard.Addresses)
			return !isOnAddresses
		})
	}
	switch {
	case policy.Auth != routes.AuthNone || policy.Check != nil:
		d.Faults = append(d.Faults, key+" would skip sign-in; to publish it all the same, set gateway/auth: none")
	case d.Rule.AnyPolicy(needsRequest):
		d.Faults = append(d.Faults, key+" would skip the Ingress's other guards; remove those, or it")
	case t.listener != "":
		d.Faults = append(d.Faults, key+" is for the main HTTPS port, and gateway/listener names another; remove one")
	}
	action.Backends = action.Backends[:min(1, len(action.Backends))]
	action.Traffic, action.Timeouts = nil, translate.DefaultTimeouts
}
