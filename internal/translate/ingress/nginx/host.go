package nginx

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/urlpath"
)

// maxAliases bounds the other names of one host.
const maxAliases = 20

// hostKeys begin the keys that reach the other Ingresses on a host.
var hostKeys = []string{"auth-tls-", "proxy-ssl-", "server-alias", serverSnippet, "app-root", "canary"}

// Describe fills in what the Ingress's annotations show to its neighbours.
func (r *Reader) Describe(n *translate.Neighbour, rules []networkingv1.IngressRule) {
	isCanary := r.isCanary()
	for key, name := range r.names {
		reaches := slices.ContainsFunc(hostKeys, func(start string) bool { return strings.HasPrefix(key, start) })
		if reaches && strings.HasPrefix(key, "canary") == isCanary {
			if n.Annotations == nil {
				n.Annotations = map[string]string{}
			}
			n.Annotations[name] = r.all[name]
		}
	}
	if isCanary {
		n.CanaryRules, n.RegexpHosts, n.HasTLS = append([]networkingv1.IngressRule{}, rules...), nil, false
	}
}

// A Host is what holds on one host for an Ingress, whichever Ingress has set it.
type Host struct {
	// Regexp says that some Ingress makes the host's paths regular expressions.
	Regexp bool
	HasTLS bool
	// Aliases are the host's other names that no Ingress has for its own.
	Aliases []string
	// Faults are the mistakes of other Ingresses in what may have been meant to guard this one too.
	Faults []string

	name              string
	reader            *Reader
	setters, canaries []*translate.Neighbour
	certificate       *routes.ClientCertificate
	request           []routes.HeaderEdit
	server            block
	ownsServer        bool
	backendTLS        *backendTLS
}

// ReadHost reads what holds on a host, given the Ingress's own description.
func (r *Reader) ReadHost(name string, self *translate.Neighbour) *Host {
	h := &Host{name: name, reader: r}
	h.findSetters(self)
	for _, n := range h.setters {
		h.Regexp = h.Regexp || slices.Contains(n.RegexpHosts, name)
		h.HasTLS = h.HasTLS || n.HasTLS
	}
	h.readFromOldest("auth-tls-secret", true, func(setter *Reader) {
		h.certificate, h.request = setter.readClientCertificate()
	})
	h.readFromOldest(serverSnippet, true, h.readServer)
	h.readFromOldest("server-alias", false, h.readAliases)
	if r.has("proxy-ssl-secret") {
		h.backendTLS = r.readBackendTLS()
	} else if setter := h.oldest("proxy-ssl-secret"); r.opts.NginxDialect && setter != nil && !h.isForeign(setter) {
		h.backendTLS = setter.readBackendTLS() // one that is wrong verifies no more than none
	}
	return h
}

// findSetters keeps those that reach this Ingress. Outside the dialect, nothing newer from another namespace does.
func (h *Host) findSetters(self *translate.Neighbour) {
	r := h.reader
	h.setters = []*translate.Neighbour{self}
	for _, n := range r.others.SettersOn(h.name) {
		isNear := n.Source.Namespace == self.Source.Namespace
		switch {
		case n.Source.SourceKey == self.Source.SourceKey:
		case r.opts.MayUse != nil && !r.opts.MayUse(n.Source.Namespace, h.name):
		case n.CanaryRules != nil:
			if isNear {
				h.canaries = append(h.canaries, n)
			}
		case isNear || r.opts.NginxDialect || n.Source.Precedence(&self.Source) < 0:
			h.setters = append(h.setters, n)
		}
	}
	slices.SortFunc(h.setters, func(a, b *translate.Neighbour) int { return a.Source.Precedence(&b.Source) })
}

func (h *Host) isForeign(setter *Reader) bool {
	return setter.source.Namespace != h.reader.source.Namespace
}

// oldest returns a reader of the oldest Ingress that has a key, or nil.
func (h *Host) oldest(key string) *Reader {
	for _, n := range h.setters {
		if _, found := n.Annotations[prefix+key]; found {
			return h.reader.readerOf(n)
		}
		if _, found := n.Annotations[legacyPrefix+key]; found {
			return h.reader.readerOf(n)
		}
	}
	return nil
}

func (h *Host) readFromOldest(key string, mayGuard bool, readKey func(setter *Reader)) {
	r, setter := h.reader, h.oldest(key)
	if setter == nil {
		return
	}
	readKey(setter)
	if setter == r {
		if mayGuard && !r.opts.NginxDialect {
			h.warnOfUnreached(key)
		}
		return
	}
	if mayGuard && len(setter.ObjectFaults) > 0 {
		h.Faults = append(h.Faults, fmt.Sprintf("%s guards all of %s: %s", setter.source, h.name, setter.ObjectFaults[0]))
	}
	if !r.has(key) {
		return
	}
	message := fmt.Sprintf("%s gives way on %s to that of the older %s; make them the same", r.names[key], h.name,
		setter.source)
	switch {
	case h.agreesWith(setter, key):
	case mayGuard && !r.opts.NginxDialect:
		h.Faults = append(h.Faults, message)
	default:
		r.Warn("%s", message)
	}
}

// agreesWith reports whether another Ingress has the same value for a key and its companions.
func (h *Host) agreesWith(setter *Reader, key string) bool {
	family, agrees := strings.TrimSuffix(key, "secret"), true
	for _, own := range slices.Concat(slices.Collect(maps.Keys(h.reader.names)), slices.Collect(maps.Keys(setter.names))) {
		if strings.HasPrefix(own, family) && h.reader.text(own) != setter.text(own) {
			agrees = false
		}
	}
	return agrees
}

func (h *Host) warnOfUnreached(key string) {
	r := h.reader
	for _, n := range r.others.IngressesOn(h.name) {
		if n.Source.Namespace != r.source.Namespace && n.Source.Precedence(&r.source) < 0 {
			r.Warn("%s does not reach the older %s, of another namespace; set it there too", r.names[key], n.Source)
		}
	}
}

func (h *Host) readServer(setter *Reader) {
	if setter.server == nil {
		setter.server = new(setter.readSnippet(serverSnippet, &routes.Policy{Auth: routes.AuthNone}))
	}
	h.server = *setter.server
	h.ownsServer = setter == h.reader
	if h.isForeign(setter) && !h.reader.opts.NginxDialect { // another tenant may guard, and do no more
		steers := func(a routes.Answer) bool { return a.Status < http.StatusBadRequest }
		refusals := slices.DeleteFunc(slices.Clone(h.server.answers), steers)
		h.server = block{addresses: h.server.addresses, answers: refusals}
		for i := range h.server.answers {
			h.server.answers[i].Body = nil
		}
	}
}

func (h *Host) readAliases(setter *Reader) {
	if h.isForeign(setter) && !h.reader.opts.NginxDialect {
		return
	}
	items, _ := translate.SplitList(setter.text("server-alias")) // it may be empty
	for _, item := range items {
		alias, err := urlpath.ParseHost(item)
		switch {
		case err != nil || len(h.Aliases) == maxAliases:
			setter.Warn("%s has %.100q, which has no effect: write up to %d names, with no regular expression",
				setter.names["server-alias"], item, maxAliases)
		case !slices.Contains(h.Aliases, alias) && len(h.reader.others.IngressesOn(alias)) == 0 && alias != h.name:
			h.Aliases = append(h.Aliases, alias)
		}
	}
}

// apply adds what holds for every place on the host.
func (h *Host) apply(traffic *routes.Traffic, guards *routes.Guards) {
	var request, response []routes.HeaderEdit
	if h.reader.opts.NginxDialect {
		request, response = dialectRequest, dialectResponse
	}
	traffic.Answers = slices.Concat(h.server.answers, traffic.Answers)
	traffic.RequestHeaders = slices.Concat(request, h.request, traffic.RequestHeaders)
	traffic.ResponseHeaders = slices.Concat(response, h.server.replaced, traffic.ResponseHeaders)
	guards.Certificate = h.certificate
	if guards.Addresses == nil {
		guards.Addresses = h.server.addresses
	}
	if guards.Server != nil && h.request != nil {
		guards.Server = new(*guards.Server)
		guards.Server.Headers = slices.Concat(guards.Server.Headers, h.request)
	}
}

// AnswersAnyPath reports whether the Ingress's own server snippet answers where it has no path.
func (h *Host) AnswersAnyPath() bool { return h.ownsServer && h.server.answers != nil }
