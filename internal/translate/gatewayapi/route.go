package gatewayapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
)

// maxMatches bounds the hosts times listeners times matches of one route.
const maxMatches = 10_000

const tooManyMatches = "its hosts, listeners and matches make more than %d combinations; split it"

type routeReader struct {
	reader
	*Route
	settings *translate.Reader

	hosts       []string
	attachments []attachment
	isAttached  map[attachment]bool
	// byHost has the attachments that are left once the shadows are settled.
	byHost              map[string][]attachment
	attachmentsCost     int
	hasTooManyListeners bool
	base                routes.Rule        // what all its rules share
	parentOf            map[string]*Parent // by the Part of a rule's ID
	// taken are the matches that its earlier rules have, which win them.
	taken      map[string]bool
	unresolved []*refusal
	policies   []routes.Object
}

// TranslateRoute translates a route into rules for the listeners that it is attached to.
// As with a Service, a rule with a mistake is kept, with a Fault.
func TranslateRoute(route *Route, others Objects, opts translate.Options) Translation {
	a := translate.ReadAnnotations(route.meta)
	t := &routeReader{
		reader:     newReader(route.kind, route.meta, others, opts),
		Route:      route,
		settings:   a.Reader(""),
		taken:      map[string]bool{},
		isAttached: map[attachment]bool{},
		byHost:     map[string][]attachment{},
		parentOf:   map[string]*Parent{},
	}
	t.readHosts()
	result := newResult(route.meta)
	for _, ref := range route.parents {
		if parent, isOurs := t.attach(ref); isOurs {
			result.Parents = append(result.Parents, parent)
		}
	}
	if len(result.Parents) == 0 && !opts.Offline {
		return t.disown(result)
	}
	if len(result.Parents) == 0 {
		t.supposeGateway()
	}
	if t.hasTooManyListeners {
		t.settings.FailRoute(tooManyMatches, maxMatches)
	}
	t.readSettings()
	drafts := t.readRules()
	a.ObjectFaults = append(a.ObjectFaults, t.settings.RouteFaults...)
	declaration := translate.Finish(t.source, drafts, a)
	declaration.Rules = slices.DeleteFunc(declaration.Rules, func(r *routes.Rule) bool { return len(r.Matches) == 0 })
	t.addFloors(declaration)
	for i := range result.Parents {
		conditions := result.Parents[i].Conditions
		conditions[1] = unless(ResolvedRefs, cmp.Or(t.unresolved...))
		reportConditions(declaration, "", conditions[:1])
	}
	for _, refused := range t.unresolved {
		translate.Report(declaration, routes.ReasonUnresolved, refused.message)
	}
	translate.ReportAdvice(declaration, a, opts)
	result.Policies = t.policies
	return Translation{Declaration: declaration, Result: result}
}

// addFloors stacks that of a rule's own Gateway. Shared Gateways have the same listeners, so there it
// stacks each one's.
func (t *routeReader) addFloors(declaration *routes.Declaration) {
	var floored []*Parent
	for _, a := range t.attachments {
		if a.parent.floor != nil && !slices.Contains(floored, a.parent) {
			floored = append(floored, a.parent)
		}
	}
	for _, parent := range floored {
		for _, rule := range declaration.Rules {
			if own := t.parentOf[rule.ID.Part]; own == parent || own.Shared && parent.Shared {
				parent.floor.AddTo(declaration, rule)
			}
		}
	}
}

// disown has a result only if the route's status still has something of ours to remove.
func (t *routeReader) disown(result *Result) (translation Translation) {
	isOurs := func(p v1.RouteParentStatus) bool { return string(p.ControllerName) == t.opts.GatewayAPI.Controller }
	if slices.ContainsFunc(t.status.Parents, isOurs) {
		translation.Result = result
	}
	if !t.opts.GatewayAPI.ReportsOrphans {
		return translation
	}
	translation.Declaration = &routes.Declaration{Source: t.source}
	for _, name := range t.missingGateways() {
		translate.Report(translation.Declaration, routes.ReasonUnresolved,
			"there is no Gateway "+name+"; correct the name, or the namespace, in parentRefs")
	}
	return translation
}

func (t *routeReader) missingGateways() (names []string) {
	for _, ref := range t.parents {
		name := t.named(ref.Namespace, ref.Name)
		if ptr.Deref(ref.Kind, routes.KindGateway) == routes.KindGateway && t.others.Gateway(name) == nil {
			names = append(names, name.String())
		}
	}
	return names
}

// supposeGateway lets a route be checked alone, as an app's manifests seldom have the Gateway.
func (t *routeReader) supposeGateway() {
	cause := "none of its parentRefs is a Gateway of this controller"
	if missing := t.missingGateways(); len(missing) > 0 {
		cause = "its parentRefs name the Gateway " + strings.Join(missing, " and ") + ", which is not in the input"
	}
	t.settings.Note("%s, so it was checked as if on a shared one", cause)
	if t.takesConnections() {
		return // it needs a listener of its own
	}
	parent := &Parent{Shared: true}
	listener := &Listener{protocol: v1.HTTPSProtocolType, host: routes.AnyHost}
	for _, host := range t.hosts {
		t.attachments = append(t.attachments, attachment{parent: parent, listener: listener, host: host})
	}
}

func (t *routeReader) readHosts() {
	for _, text := range t.hostnames {
		host, err := urlpath.ParseHost(string(text))
		if err == nil {
			t.hosts = append(t.hosts, host)
			continue
		}
		t.settings.FailRoute("spec.hostnames has %.200q: %v", text, err)
		t.hosts = append(t.hosts, guess.Hosts(string(text))...)
	}
	if len(t.hostnames) == 0 {
		t.hosts = []string{routes.AnyHost}
	}
}

func (t *routeReader) readSettings() {
	r, base := t.settings, &t.base
	if fault := t.unread.faultOutside("spec.rules"); fault != "" {
		r.FailRoute("%s", fault)
		r.AccessUnclear = true
	}
	r.CheckEmptyRules(nil)
	r.RefuseServiceKeys("a route of Gateway API", translate.ListenerKey, translate.EnabledKey)
	base.ID.Source = t.source
	base.Policy = translate.ReadPolicy(r, t.opts.GatewayAPI.Auth, t.source.Namespace, t.opts)
	base.ShareWith = translate.ReadShareWith(r)
	base.Card = translate.ReadCard(r)
	base.Action.Timeouts = translate.DefaultTimeouts
	translate.ReadForwarding(r, &base.Action)
	base.Action.Compression = translate.ReadCompression(r, t.opts)
	if base.Policy.IsTunnel && t.kind != routes.KindHTTPRoute {
		r.FailRoute("gateway/tunnel is set on a %s; a tunnel begins as a WebSocket, so use an HTTPRoute", t.kind)
	}
	if !t.takesConnections() {
		return
	}
	if fault := t.unread.fault(); fault != "" {
		r.FailRoute("%s", fault) // all its rules are for the same connections
	}
	if len(t.rules) > 1 {
		r.Warn("only the first of spec.rules takes connections; put all the backends in that one")
	}
	translate.RefuseHTTPControls(r)
	if base.Policy.Auth != routes.AuthNone {
		r.FailRoute("a %s has no sign-in; to publish it all the same, set gateway/auth: none", t.kind)
	}
}

func (t *routeReader) readRules() (drafts []*translate.Draft) {
	groups, rules := t.groups(), t.rules
	if len(groups) == 0 {
		groups = []*group{{setting: setting{parent: &Parent{}}}} // so that its mistakes are still found
	}
	if len(rules) == 0 && t.kind == routes.KindHTTPRoute {
		rules = []v1.HTTPRouteRule{{}} // the API's default
	}
	var names []string
	for i, spec := range rules {
		name := string(ptr.Deref(spec.Name, ""))
		if name == "" && len(rules) > 1 || slices.Contains(names, name) {
			name += "#" + strconv.Itoa(i)
		}
		names = append(names, name)
		for j, g := range groups {
			if t.settings.Budget().Excess() != "" {
				return drafts
			}
			d := &ruleReader{routeReader: t, group: g, field: fmt.Sprintf("spec.rules[%d]", i)}
			d.Rule = t.base
			d.Rule.ID.Name = name
			if j > 0 {
				d.Rule.ID.Part = strconv.Itoa(j)
				t.settings.Budget().Spend(rereadCost(spec))
			}
			t.parentOf[d.Rule.ID.Part] = g.parent
			d.read(spec, i)
			t.settings.Budget().Spend(translate.RuleCost(&d.Rule))
			drafts = append(drafts, &d.Draft)
		}
	}
	return drafts
}

// rereadCost is that of reading a rule once more, for another group of listeners.
func rereadCost(spec v1.HTTPRouteRule) int {
	const backendCost = 1 << 10
	text, _ := json.Marshal(spec) // it came from JSON
	return translate.TextCost*len(text) + backendCost*len(spec.BackendRefs)
}
