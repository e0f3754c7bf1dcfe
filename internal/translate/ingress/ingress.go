// Package ingress translates Ingress objects, with the annotations of other controllers. It is pure.
package ingress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/guess"
	"github.com/gateway/gateway/internal/urlpath"
)

const legacyClassAnnotation = "kubernetes.io/ingress.class"

// serviceOnlyKeys say what an Ingress says in its spec.
var serviceOnlyKeys = []string{
	translate.PrefixKey, translate.ExactKey, translate.SubdomainKey, translate.HostKey,
	translate.SNIKey, translate.PortKey, translate.TLSSecretKey,
}

var errServiceOnly = errors.New("that is for Services; an Ingress says it in its spec")

// Translate translates an Ingress into one rule for each host and backend. As with a
// Service, a rule with a mistake is kept, with a Fault. It returns nil for one of another class.
func Translate(ingress *networkingv1.Ingress, others translate.Objects, opts translate.Options) *routes.Declaration {
	if !inClass(ingress, others, opts.IngressClass) {
		return nil
	}
	a := translate.ReadAnnotations(&ingress.ObjectMeta)
	a.CheckEmptyRules(nil)
	for _, s := range a.Settings() {
		if s.Key != translate.StrayPaths && (s.Route != "" || slices.Contains(serviceOnlyKeys, s.Key)) {
			a.FailObject("%s", translate.Describe(s, a.Text(s), errServiceOnly))
		}
	}
	source := translate.SourceOf(routes.KindIngress, &ingress.ObjectMeta, opts)
	t := translation{
		ingress:  ingress,
		others:   others,
		opts:     opts,
		reader:   a.Reader(""),
		base:     routes.Rule{ID: routes.RuleID{Source: source}},
		byName:   map[hostAndText]*translate.Draft{},
		prefixes: map[hostAndText]bool{},
	}
	t.base.Action.Timeouts = translate.DefaultTimeouts
	t.nginx = readNginx(a, ingress.Annotations, &t.base.Action)
	if translate.Value(t.reader, translate.EnabledKey, true, translate.ParseBool) && !t.nginx.canary {
		t.readShared()
		t.readRules()
	}
	a.ObjectFaults = append(a.ObjectFaults, t.reader.RouteFaults...)
	declaration := translate.Finish(source, t.drafts, a)
	translate.Report(declaration, routes.ReasonIgnored, a.Warnings...)
	accepted := routes.Outcome{Source: source, Reason: routes.ReasonAccepted, Version: ingress.ResourceVersion}
	declaration.Outcomes = append(declaration.Outcomes, accepted)
	return declaration
}

func inClass(ingress *networkingv1.Ingress, others translate.Objects, ours string) bool {
	named := cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations[legacyClassAnnotation])
	if named != "" {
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
	nginx   nginxSettings

	base     routes.Rule // what all its rules share
	listener string
	guarded  bool // something on the Ingress keeps someone out, or may have been meant to

	drafts   []*translate.Draft
	byName   map[hostAndText]*translate.Draft
	prefixes map[hostAndText]bool // that the Ingress has so far
}

type hostAndText struct{ host, text string }

func (t *translation) readShared() {
	r, base := t.reader, &t.base
	base.Policy = translate.ReadPolicy(r, t.opts.IngressAuth, t.ingress.Namespace, t.opts)
	if !r.Has(translate.AllowCIDRsKey) {
		base.Policy.CIDRs = t.nginx.networks
	} else if len(t.nginx.networks) > 0 {
		r.FailRoute("gateway/allow-cidrs and a source range of ingress-nginx are both set; remove one")
	}
	base.ShareWith = translate.List(r, translate.ShareWithKey, translate.Verbatim)
	base.Card = translate.ReadCard(r)
	translate.ReadForwarding(r, &base.Action)
	if place, _ := translate.ReadListener(r, t.opts); place.TCP {
		r.FailRoute("gateway/listener is %q, a TCP listener; annotate the Service instead", place.Listener)
	} else {
		t.listener = place.Listener
	}
	t.guarded = translate.Restricts(base.Policy) || len(r.RouteFaults)+len(r.ObjectFaults) > 0
	for i, entry := range t.ingress.Spec.TLS {
		if entry.SecretName == "" {
			continue
		}
		field := fmt.Sprintf("spec.tls[%d].secretName", i)
		secret := routes.Object{Namespace: t.ingress.Namespace, Name: entry.SecretName}
		base.Certificates = append(base.Certificates, r.ReadCertificate(field, secret, entry.Hosts, t.others, t.opts)...)
	}
}

func (t *translation) readRules() {
	var hosts []string
	paths := 0
	for _, rule := range t.ingress.Spec.Rules {
		for _, host := range t.readHost(rule.Host) {
			hosts = append(hosts, host)
			for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
				paths++
				t.readPath(host, path, paths > translate.MaxMatches)
			}
		}
	}
	if paths > translate.MaxMatches {
		t.reader.RouteFaults = []string{fmt.Sprintf("it has more than %d paths; split it", translate.MaxMatches)}
	}
	if backend := t.ingress.Spec.DefaultBackend; backend != nil {
		if len(t.ingress.Spec.Rules) == 0 {
			hosts = []string{routes.AnyHost}
		}
		for _, host := range hosts {
			if !t.prefixes[hostAndText{host, "/"}] {
				t.addPrefix(t.draft(host, *backend, plainRule), "/")
			}
		}
	}
}

// readHost returns a rule's host or, if that is refused, those that it could mean.
func (t *translation) readHost(text string) []string {
	if text == "" {
		return []string{routes.AnyHost}
	}
	host, err := urlpath.ParseHost(text)
	if err != nil {
		t.reader.FailRoute("the host %.200q: %v", text, err)
		guessed := guess.Hosts(text)
		return guessed[:min(len(guessed), 1)]
	}
	return []string{host}
}

// The variants of a backend's rule, which end its name.
const (
	plainRule  = ""
	solverRule = "solver"
	brokenRule = "broken"
	regexpRule = "regex"
)

// draft returns the rule for a host and a backend, adding it if it is new.
// Rules that share a backend share a name, and so their metrics.
func (t *translation) draft(host string, to networkingv1.IngressBackend, variant string) *translate.Draft {
	name, port := "resource", ""
	if to.Service != nil {
		port = cmp.Or(to.Service.Port.Name, strconv.Itoa(int(to.Service.Port.Number)))
		name = to.Service.Name + ":" + port
	}
	name = strings.TrimSuffix(name+"."+variant, ".")
	if d := t.byName[hostAndText{host, name}]; d != nil {
		return d
	}
	d := &translate.Draft{Rule: t.base, Place: translate.Place{Listener: t.listener, Hosts: []string{host}}}
	d.Rule.ID.Name = name
	d.Rule.ID.Part = host
	action := &d.Rule.Action
	action.PlainHTTP = t.nginx.noRedirect || !t.nginx.forceRedirect && !t.hasTLS(host)

	var err error
	action.Backend, err = t.backend(to, port)
	if err != nil {
		d.NoBackend = fmt.Sprintf("the backend %s: %v", name, err)
	} else if variant != solverRule {
		r := t.reader.Reader("")
		action.Backend.Protocol = ptr.Deref(t.nginx.protocol, action.Backend.Protocol)
		translate.ReadBackendProtocol(r, &action.Backend, t.others, t.opts)
		translate.ReadMaxRequests(r, &action.Backend)
		d.Faults = r.RouteFaults
	}
	t.byName[hostAndText{host, name}] = d
	t.drafts = append(t.drafts, d)
	return d
}

func (t *translation) hasTLS(host string) bool {
	return slices.ContainsFunc(t.ingress.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		hosts := entry.Hosts
		return len(hosts) == 0 || slices.Contains(hosts, host) || slices.Contains(hosts, urlpath.WildcardOf(host))
	})
}

func (t *translation) backend(to networkingv1.IngressBackend, port string) (routes.Backend, error) {
	if to.Service == nil {
		return routes.Backend{}, errors.New("only a Service can be a backend")
	}
	service := t.others.Service(routes.Object{Namespace: t.ingress.Namespace, Name: to.Service.Name})
	if service == nil {
		return routes.Backend{}, fmt.Errorf("there is no Service %q in namespace %q; create it, or correct the name",
			to.Service.Name, t.ingress.Namespace)
	}
	return translate.BackendOf(service, port, t.opts)
}
