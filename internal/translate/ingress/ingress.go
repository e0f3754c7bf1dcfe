// Package ingress translates Ingress objects, with the annotations of other controllers. It is pure.
package ingress

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
)

const legacyClassAnnotation = "kubernetes.io/ingress.class"

const (
	maxHosts = 1000
	// The cost of reading a path. One with a mistake is read in several ways.
	pathCost, pathByteCost = 256, 16
)

// Reads reports whether translation looks at an annotation of an Ingress or an IngressClass.
func Reads(name string) bool {
	return translate.Reads(name) || nginx.Reads(name) || name == legacyClassAnnotation ||
		name == networkingv1.AnnotationIsDefaultIngressClass
}

// Translate translates an Ingress into one rule for each host and backend. As with a
// Service, a rule with a mistake is kept, with a Fault. It returns nil for one of another class.
func Translate(ingress *networkingv1.Ingress, others translate.Objects, opts translate.Options) *routes.Declaration {
	if !inClass(ingress, others, opts.IngressClass) {
		return nil
	}
	a := translate.ReadAnnotations(&ingress.ObjectMeta)
	a.CheckEmptyRules(nil)
	a.RefuseServiceKeys("an Ingress")
	source := translate.SourceOf(routes.KindIngress, &ingress.ObjectMeta, opts)
	t := translation{
		ingress: ingress,
		others:  others,
		opts:    opts,
		reader:  a.Reader(""),
		base:    routes.Rule{ID: routes.RuleID{Source: source}},
		keys:    nginx.NewReader(a, ingress.Annotations, source, others, opts),
		hosts:   map[string]*ingressHost{},
		byName:  map[draftKey]*translate.Draft{},
		aliased: map[string]bool{},
	}
	t.closesRegexps = readTraefik(a, ingress.Annotations) || nginx.MeantRegexp(ingress.Annotations)
	enabled := translate.Value(t.reader, translate.EnabledKey, true, translate.ParseBool)
	if enabled {
		t.read()
	}
	a.ObjectFaults = append(a.ObjectFaults, t.reader.RouteFaults...)
	declaration := translate.Finish(source, t.drafts, a)
	if enabled { // even if no rule is left to be closed by them
		translate.Report(declaration, routes.ReasonBroken, a.ObjectFaults...)
	}
	translate.ReportAdvice(declaration, a, opts)
	accepted := routes.Outcome{Source: source, Reason: routes.ReasonAccepted, Version: ingress.ResourceVersion}
	declaration.Outcomes = append(declaration.Outcomes, accepted)
	return declaration
}

// ClassOf returns the class that an Ingress names, or "".
func ClassOf(ingress *networkingv1.Ingress) string {
	return cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations[legacyClassAnnotation])
}

func inClass(ingress *networkingv1.Ingress, others translate.Objects, ours string) bool {
	if named := ClassOf(ingress); named != "" {
		return named == ours
	}
	class := others.IngressClass(ours)
	return class != nil && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

// A translation is one Ingress being translated.
type translation struct {
	ingress *networkingv1.Ingress
	others  translate.Objects
	opts    translate.Options
	reader  *translate.Reader
	keys    *nginx.Reader
	nginx   *nginx.Settings
	self    *translate.Neighbour

	base     routes.Rule // what all its rules share
	listener string
	// closesRegexps says that the paths are regular expressions of a kind that is not routed.
	closesRegexps bool

	hosts   map[string]*ingressHost
	aliased map[string]bool // the aliases that one of its hosts has taken
	tls     tlsEntries
	paths   int // how many have been read
	// named has the last backend of each path. It is nil until it is needed.
	named  map[hostPath]*networkingv1.IngressBackend
	extras int // how many matches its annotations have added
	drafts []*translate.Draft
	byName map[draftKey]*translate.Draft
}

// An ingressHost is one host of the Ingress.
type ingressHost struct {
	*nginx.Host
	names    []string // its own, and then its aliases
	guarded  bool     // something keeps someone out, or may have been meant to
	isRegexp bool     // the Ingress's paths are regular expressions here
	// isWidened says that only another Ingress makes them so.
	isWidened bool
	hasSolver bool
	ruleCost  int // of each of its rules
	// taken are the matches that the Ingress has so far.
	taken map[pathKey]bool
}

type pathKey struct {
	kind routes.MatchKind
	path string
}

func (t *translation) read() {
	r, base := t.reader, &t.base
	t.self = describe(t.ingress, base.ID.Source, t.opts)
	base.Policy = translate.ReadPolicy(r, t.opts.IngressAuth, t.ingress.Namespace, t.opts)
	base.Action.Timeouts = translate.DefaultTimeouts
	base.Action.Rewrite = translate.ReadStripPrefix(r)
	t.nginx = t.keys.Read(base, translate.NamesPeople(r, base.Policy))
	if t.nginx.Canary {
		t.checkCanary()
		return
	}
	t.readShared()
	t.readRules()
	t.keys.ReportUnread()
	t.nginx.ReportDifferences(base, r.Has(translate.AuthKey))
}

func (t *translation) readShared() {
	r, base := t.reader, &t.base
	if r.Has(translate.AllowCIDRsKey) && t.nginx.HasAllowList() {
		r.FailRoute("gateway/allow-cidrs and a source range of ingress-nginx are both set; remove one")
	}
	base.ShareWith = translate.ReadShareWith(r)
	base.Merges = t.opts.NginxDialect
	base.Card = translate.ReadCard(r)
	translate.ReadForwarding(r, &base.Action)
	base.Action.Compression = translate.ReadCompression(r, t.opts)
	translate.ReadTraffic(r, &t.nginx.Traffic, base)
	if matchSet, _ := translate.ReadListener(r, t.opts); matchSet.TCP {
		r.FailRoute("gateway/listener is %q, a TCP listener; annotate the Service instead", matchSet.Listener)
	} else {
		t.listener = matchSet.Listener
	}
	t.readTLS()
}

func pathsOf(rule networkingv1.IngressRule) []networkingv1.HTTPIngressPath {
	return ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths
}

func (t *translation) readRules() {
	t.readPaths()
	if len(t.ingress.Spec.Rules) == 0 && t.ingress.Spec.DefaultBackend != nil {
		t.ingressHost(routes.AnyHost)
	}
	for _, host := range slices.Sorted(maps.Keys(t.hosts)) {
		if t.reader.Budget().IsSpent() {
			break
		}
		s := t.hosts[host]
		t.addDefault(s)
		t.addExtras(s)
		if t.keys.PassesThrough() {
			t.addPassthrough(s)
		}
	}
	for _, d := range t.drafts {
		if !d.MatchSet.TCP {
			d.Rule.Certificates = t.tls.certificatesFor(d.MatchSet.Hosts)
		}
	}
}

func (t *translation) readPaths() {
	var surplus []string
	budget, isSurplus := t.reader.Budget(), map[string]bool{}
	for _, rule := range t.ingress.Spec.Rules {
		if len(surplus) > translate.MaxAffordableMatches {
			break
		}
		for _, host := range t.readHost(rule.Host) {
			if t.hosts[host] == nil && len(t.hosts) == maxHosts || budget.IsSpent() {
				if !isSurplus[host] {
					isSurplus[host], surplus = true, append(surplus, host)
				}
				continue
			}
			s := t.ingressHost(host)
			for _, path := range pathsOf(rule) {
				t.paths++
				if budget.Spend(pathCost + pathByteCost*len(path.Path)) {
					t.readPath(s, path, t.paths > translate.MaxMatches)
				}
			}
		}
	}
	if t.paths > translate.MaxMatches {
		t.reader.RouteFaults = []string{fmt.Sprintf("it has more than %d paths; split it", translate.MaxMatches)}
	}
	if surplus != nil {
		t.closeHosts(surplus)
	}
}

// closeHosts closes, with one rule, the hosts that are past a limit.
func (t *translation) closeHosts(hosts []string) {
	if len(t.hosts) == maxHosts {
		t.reader.RouteFaults = []string{fmt.Sprintf("it has more than %d hosts; split it", maxHosts)}
	}
	d := &translate.Draft{Rule: t.base}
	d.Rule.ID.Name = "surplus"
	d.MatchSet = translate.MatchSet{Listener: t.listener, Hosts: hosts, Patterns: translate.EveryPath}
	t.drafts = append(t.drafts, d)
}

// readHost returns a rule's host or, if that is refused, those that it could mean.
func (t *translation) readHost(text string) []string {
	host, err := parseHost(text)
	if err != nil {
		t.reader.FailRoute("the host %.200q: %v", text, err)
		guessed := guess.Hosts(text)
		return guessed[:min(len(guessed), 1)]
	}
	return []string{host}
}

func parseHost(text string) (string, error) {
	if text == "" {
		return routes.AnyHost, nil
	}
	return urlpath.ParseHost(text)
}

// ingressHost returns one of the Ingress's hosts, reading it if it is new.
func (t *translation) ingressHost(host string) *ingressHost {
	if s := t.hosts[host]; s != nil {
		return s
	}
	s := &ingressHost{Host: t.keys.ReadHost(host, t.self), names: []string{host}, taken: map[pathKey]bool{}}
	t.hosts[host] = s
	for _, alias := range s.Aliases {
		if !t.aliased[alias] {
			t.aliased[alias] = true
			s.names = append(s.names, alias)
		}
	}
	rule := t.base
	t.nginx.Apply(&rule, s.Host, false)
	s.ruleCost = translate.RuleCost(&rule)
	t.reader.Budget().Spend(s.ruleCost / 2)
	faults := len(t.reader.RouteFaults) + len(t.reader.ObjectFaults) + len(s.Faults)
	s.guarded = rule.Restricts() || faults > 0 || t.keys.HasUnreadGuard()
	// Outside the dialect, another Ingress's expressions only widen this one's guard.
	isOwn := t.self.HasRegexpOn(host)
	s.isWidened = !isOwn && s.Regexp && (t.opts.NginxDialect || s.guarded)
	s.isRegexp = isOwn || s.isWidened
	return s
}
