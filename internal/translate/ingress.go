package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/urlpath"
)

const legacyClassAnnotation = "kubernetes.io/ingress.class"

// serviceOnlyKeys say what an Ingress says in its spec.
var serviceOnlyKeys = []string{"prefix", "exact", "subdomain", "host", "sni", "port", "tls-secret"}

// Ingress translates an Ingress, if it is of our class, into one route for each
// host and backend. As with a Service, a route with a mistake is kept, with a Fault.
func Ingress(ingress *networkingv1.Ingress, others Objects, opts Options) Result {
	if !inClass(ingress, others, opts.IngressClass) {
		return Result{Source: sourceOf(routes.KindIngress, &ingress.ObjectMeta, opts)}
	}
	a := readAnnotations(&ingress.ObjectMeta)
	a.checkEmptyRules(nil)
	for _, s := range slices.SortedFunc(maps.Keys(a.values), func(a, b setting) int { return cmp.Compare(a.String(), b.String()) }) {
		if s.key != strayPaths && (s.route != "" || slices.Contains(serviceOnlyKeys, s.key)) {
			a.faults = append(a.faults, describe(s, a.values[s], errors.New("that is for Services; an Ingress says it in its spec")))
		}
	}
	t := ingressTranslation{ingress: ingress, others: others, opts: opts, reader: &reader{annotations: a},
		indexes: map[hostAndText]int{}, prefixes: map[hostAndText]bool{}}
	t.base = routes.Spec{Source: sourceOf(routes.KindIngress, &ingress.ObjectMeta, opts), Timeouts: defaultTimeouts}
	t.nginx = readNginx(a, ingress.Annotations, &t.base)
	if value(t.reader, "enabled", true, parseBool) && !t.nginx.canary {
		t.readShared()
		t.readRules()
	}
	a.faults = append(a.faults, t.reader.faults...)
	result := finish(t.base.Source, t.drafts, a)
	result.Claimed = true
	return result
}

func inClass(ingress *networkingv1.Ingress, others Objects, ours string) bool {
	if class := cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), ingress.Annotations[legacyClassAnnotation]); class != "" {
		return class == ours
	}
	class := others.IngressClass(ours)
	return class != nil && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

type ingressTranslation struct {
	ingress *networkingv1.Ingress
	others  Objects
	opts    Options
	reader  *reader
	nginx   nginxSettings
	base    routes.Spec // what all its routes share
	guarded bool        // something on the Ingress keeps someone out, or may have been meant to

	drafts   []draft
	indexes  map[hostAndText]int  // into drafts, by the route's name
	prefixes map[hostAndText]bool // that the Ingress has so far
}

type hostAndText struct{ host, text string }

func (t *ingressTranslation) readShared() {
	r, base := t.reader, &t.base
	cidrs := base.Policy.CIDRs
	if base.Policy = readPolicy(r, t.opts.IngressAuth); !r.has("allow-cidrs") {
		base.Policy.CIDRs = cidrs
	} else if len(cidrs) > 0 {
		r.faults = append(r.faults, "gateway/allow-cidrs and a source range of ingress-nginx are both set; remove one")
	}
	base.ShareWith, base.Card = list(r, "share-with", verbatim), readCard(r)
	readForwarding(r, base)
	if place, _ := readListener(r, t.opts); place.TCP {
		r.faults = append(r.faults, fmt.Sprintf("gateway/listener is %q, a TCP listener; annotate the Service instead", place.Listener))
	} else {
		base.Listener = place.Listener
	}
	t.guarded = restricts(&base.Policy) || len(r.faults)+len(r.annotations.faults) > 0
	for i, entry := range t.ingress.Spec.TLS {
		if entry.SecretName != "" {
			base.Certificates = append(base.Certificates, readCertificate(r.annotations, fmt.Sprintf("spec.tls[%d].secretName", i),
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
				t.readPath(host, path, paths > maxClaims)
			}
		}
	}
	if paths > maxClaims {
		t.reader.faults = []string{fmt.Sprintf("it has more than %d paths; split it", maxClaims)}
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
		d.spec.Patterns = boundPatterns(d.spec.Patterns)
	}
}

// readHost returns a rule's host or, if that is refused, those that it could mean.
func (t *ingressTranslation) readHost(text string) []string {
	if text == "" {
		return []string{routes.AnyHost}
	}
	host, err := urlpath.ParseHost(text)
	if err != nil {
		t.reader.faults = append(t.reader.faults, fmt.Sprintf("the host %.200q: %v", text, err))
		guessed := guessHosts(text)
		return guessed[:min(len(guessed), 1)]
	}
	return []string{host}
}

// draft returns the route for a host and a backend, adding it if it is new.
// Routes that share a backend share a name, and so their metrics.
func (t *ingressTranslation) draft(host string, to networkingv1.IngressBackend, variant string) *draft {
	name, port := "resource", ""
	if to.Service != nil {
		port = cmp.Or(to.Service.Port.Name, strconv.Itoa(int(to.Service.Port.Number)))
		name = to.Service.Name + ":" + port
	}
	name = strings.TrimSuffix(name+"."+variant, ".")
	if i, found := t.indexes[hostAndText{host, name}]; found {
		return &t.drafts[i]
	}
	spec, r := new(t.base), &reader{annotations: t.reader.annotations}
	spec.Name, spec.Hosts = name, []string{host}
	spec.PlainHTTP = t.nginx.noRedirect || !t.nginx.forceRedirect && !slices.ContainsFunc(t.ingress.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		return len(entry.Hosts) == 0 || slices.Contains(entry.Hosts, host) || slices.Contains(entry.Hosts, urlpath.WildcardOf(host))
	})
	d := draft{spec: spec}
	var err error
	if spec.Backend, err = t.backend(to, port); err != nil {
		d.noBackend = fmt.Sprintf("the backend %s: %v", name, err)
	} else if variant != "solver" {
		spec.Backend.Protocol = ptr.Deref(t.nginx.protocol, spec.Backend.Protocol)
		readBackendProtocol(r, &spec.Backend, t.others, t.opts)
	}
	d.faults = r.faults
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
	return backendOf(service, port, t.opts)
}
