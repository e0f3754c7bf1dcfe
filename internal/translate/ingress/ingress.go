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
var serviceOnlyKeys = []string{translate.PrefixKey, translate.ExactKey, translate.SubdomainKey, translate.HostKey, translate.SNIKey, translate.PortKey, translate.TLSSecretKey}

// Translate translates an Ingress, if it is of our class, into one route for each
// host and backend. As with a Service, a route with a mistake is kept, with a Fault.
func Translate(ingress *networkingv1.Ingress, others translate.Objects, opts translate.Options) translate.Result {
	if !inClass(ingress, others, opts.IngressClass) {
		return translate.Result{Source: translate.SourceOf(routes.KindIngress, &ingress.ObjectMeta, opts)}
	}
	a := translate.ReadAnnotations(&ingress.ObjectMeta)
	a.CheckEmptyRules(nil)
	for _, s := range a.Settings() {
		if s.Key != translate.StrayPaths && (s.Route != "" || slices.Contains(serviceOnlyKeys, s.Key)) {
			a.ObjectFaults = append(a.ObjectFaults, translate.Describe(s, a.Text(s), errors.New("that is for Services; an Ingress says it in its spec")))
		}
	}
	t := ingressTranslation{ingress: ingress, others: others, opts: opts, reader: a.Reader(""),
		indexes: map[hostAndText]int{}, prefixes: map[hostAndText]bool{}}
	t.base = routes.Spec{Source: translate.SourceOf(routes.KindIngress, &ingress.ObjectMeta, opts), Timeouts: translate.DefaultTimeouts}
	t.nginx = readNginx(a, ingress.Annotations, &t.base)
	if translate.Value(t.reader, translate.EnabledKey, true, translate.ParseBool) && !t.nginx.canary {
		t.readShared()
		t.readRules()
	}
	a.ObjectFaults = append(a.ObjectFaults, t.reader.RouteFaults...)
	result := translate.Finish(t.base.Source, t.drafts, a)
	result.Claimed = true
	return result
}

func inClass(ingress *networkingv1.Ingress, others translate.Objects, ours string) bool {
	if class := cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations[legacyClassAnnotation]); class != "" {
		return class == ours
	}
	class := others.IngressClass(ours)
	return class != nil && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

type ingressTranslation struct {
	ingress *networkingv1.Ingress
	others  translate.Objects
	opts    translate.Options
	reader  *translate.Reader
	nginx   nginxSettings
	base    routes.Spec // what all its routes share
	guarded bool        // something on the Ingress keeps someone out, or may have been meant to

	drafts   []translate.Draft
	indexes  map[hostAndText]int  // into drafts, by the route's name
	prefixes map[hostAndText]bool // that the Ingress has so far
}

type hostAndText struct{ host, text string }

func (t *ingressTranslation) readShared() {
	r, base := t.reader, &t.base
	cidrs := base.Policy.CIDRs
	if base.Policy = translate.ReadPolicy(r, t.opts.IngressAuth); !r.Has(translate.AllowCIDRsKey) {
		base.Policy.CIDRs = cidrs
	} else if len(cidrs) > 0 {
		r.RouteFaults = append(r.RouteFaults, "gateway/allow-cidrs and a source range of ingress-nginx are both set; remove one")
	}
	base.ShareWith, base.Card = translate.List(r, translate.ShareWithKey, translate.Verbatim), translate.ReadCard(r)
	translate.ReadForwarding(r, base)
	if place, _ := translate.ReadListener(r, t.opts); place.TCP {
		r.FailRoute("gateway/listener is %q, a TCP listener; annotate the Service instead", place.Listener)
	} else {
		base.Listener = place.Listener
	}
	t.guarded = translate.Restricts(&base.Policy) || len(r.RouteFaults)+len(r.Annotations.ObjectFaults) > 0
	for i, entry := range t.ingress.Spec.TLS {
		if entry.SecretName != "" {
			base.Certificates = append(base.Certificates, translate.ReadCertificate(r.Annotations, fmt.Sprintf("spec.tls[%d].secretName", i),
				routes.Object{Namespace: t.ingress.Namespace, Name: entry.SecretName}, entry.Hosts, t.others, t.opts)...)
		}
	}
}

func (t *ingressTranslation) readRules() {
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
				t.addPrefix(t.draft(host, *backend, ""), "/")
			}
		}
	}
	for _, d := range t.drafts {
		d.Spec.Patterns = translate.BoundPatterns(d.Spec.Patterns)
	}
}

// readHost returns a rule's host or, if that is refused, those that it could mean.
func (t *ingressTranslation) readHost(text string) []string {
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

// draft returns the route for a host and a backend, adding it if it is new.
// Routes that share a backend share a name, and so their metrics.
func (t *ingressTranslation) draft(host string, to networkingv1.IngressBackend, variant string) *translate.Draft {
	name, port := "resource", ""
	if to.Service != nil {
		port = cmp.Or(to.Service.Port.Name, strconv.Itoa(int(to.Service.Port.Number)))
		name = to.Service.Name + ":" + port
	}
	name = strings.TrimSuffix(name+"."+variant, ".")
	if i, found := t.indexes[hostAndText{host, name}]; found {
		return &t.drafts[i]
	}
	spec, r := new(t.base), t.reader.Annotations.Reader("")
	spec.Name, spec.Hosts = name, []string{host}
	spec.PlainHTTP = t.nginx.noRedirect || !t.nginx.forceRedirect && !slices.ContainsFunc(t.ingress.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		return len(entry.Hosts) == 0 || slices.Contains(entry.Hosts, host) || slices.Contains(entry.Hosts, urlpath.WildcardOf(host))
	})
	d := translate.Draft{Spec: spec}
	var err error
	if spec.Backend, err = t.backend(to, port); err != nil {
		d.NoBackend = fmt.Sprintf("the backend %s: %v", name, err)
	} else if variant != "solver" {
		spec.Backend.Protocol = ptr.Deref(t.nginx.protocol, spec.Backend.Protocol)
		translate.ReadBackendProtocol(r, &spec.Backend, t.others, t.opts)
	}
	d.RouteFaults = r.RouteFaults
	t.indexes[hostAndText{host, name}] = len(t.drafts)
	t.drafts = append(t.drafts, d)
	return &t.drafts[len(t.drafts)-1]
}

func (t *ingressTranslation) backend(to networkingv1.IngressBackend, port string) (routes.Backend, error) {
	if to.Service == nil {
		return routes.Backend{}, errors.New("only a Service can be a backend")
	}
	service := t.others.Service(routes.Object{Namespace: t.ingress.Namespace, Name: to.Service.Name})
	if service == nil {
		return routes.Backend{}, fmt.Errorf("there is no Service %q in namespace %q; create it, or correct the name", to.Service.Name, t.ingress.Namespace)
	}
	return translate.BackendOf(service, port, t.opts)
}
