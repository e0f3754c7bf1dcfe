package nginx

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
)

const (
	// maxAliases bounds the other names of one host.
	maxAliases = 20
	nameCost   = 32 // of looking at a namespace or a key
)

// A Host is what holds on one host for an Ingress, whichever Ingress has set it.
type Host struct {
	// Regexp says that some Ingress makes the host's paths regular expressions.
	// RegexpIsOwn says that one of the same namespace does. Otherwise RegexpBy lists their namespaces.
	Regexp, RegexpIsOwn bool
	RegexpBy            []string
	HasTLS              bool
	// Aliases are the host's other names, less those that the namespace has an Ingress for.
	Aliases []string
	// Stacked are the guards of other namespaces.
	Stacked []*routes.Route
	// Faults are the mistakes of other Ingresses in what may have been meant to guard this one too.
	Faults []string

	name        string
	reader      *Reader
	self        *translate.Neighbour
	hasCanaries bool
	certificate *routes.ClientCertificate
	request     []routes.HeaderEdit
	server      server
	ownsServer  bool
	unset       []routes.HeaderEdit // what a guard in Stacked has the backend lose
	backendTLS  *backendTLS
}

// ReadHost reads what holds on a host, given the Ingress's own description.
func (r *Reader) ReadHost(name string, self *translate.Neighbour) *Host {
	h := &Host{name: name, reader: r, self: self}
	h.findTraits()
	h.readFromOldest("auth-tls-secret", true, func(setter *Reader) {
		h.certificate, h.request = setter.readClientCertificate()
	})
	h.readFromOldest(serverSnippet, true, h.readServer)
	h.readFromOldest("server-alias", false, h.readAliases)
	h.stackNeighbours()
	if r.has("proxy-ssl-secret") {
		h.backendTLS = r.readBackendTLS()
	} else if setter := h.oldestOwn("proxy-ssl-secret"); r.opts.NginxDialect && setter != nil {
		h.backendTLS = setter.readBackendTLS() // one that is wrong verifies no more than none
	}
	return h
}

// findTraits settles whether the host has TLS and regular expressions. It asks no more than it must,
// since an Ingress is translated again whenever an answer changes.
func (h *Host) findTraits() {
	r := h.reader
	h.hasCanaries = r.others.OldestWith(translate.IsCanary, h.name, r.source.Namespace) != nil
	h.RegexpIsOwn = h.self.HasRegexpOn(h.name) || h.namespaceHas(translate.HasRegexp)
	if !h.RegexpIsOwn {
		for n := range h.foreignWith(translate.HasRegexp) {
			h.RegexpBy = append(h.RegexpBy, n.Source.Namespace)
		}
		r.Budget().Spend(len(h.RegexpBy) * nameCost)
	}
	h.Regexp = h.RegexpIsOwn || h.RegexpBy != nil
	h.HasTLS = h.self.HasTLS || r.opts.NginxDialect && h.namespaceHas(translate.HasTLS)
	if !h.HasTLS && r.opts.NginxDialect {
		for range h.foreignWith(translate.HasTLS) {
			h.HasTLS = true
			break
		}
	}
}

func (h *Host) namespaceHas(trait translate.Trait) bool {
	return h.reader.others.OldestWith(trait, h.name, h.reader.source.Namespace) != nil
}

// foreignWith yields the oldest Ingress with a trait of each other namespace, if that reaches this one.
// It must be allowed on the host and, outside the dialect, be older.
func (h *Host) foreignWith(trait translate.Trait) iter.Seq[*translate.Neighbour] {
	r := h.reader
	return func(yield func(*translate.Neighbour) bool) {
		for n := range r.others.EachOldestWith(trait, h.name) {
			if !r.opts.NginxDialect && n.Source.Precedence(&r.source) >= 0 {
				return
			}
			if n.Source.Namespace != r.source.Namespace && r.others.Admits(n.Source.Namespace, h.name) && !yield(n) {
				return
			}
		}
	}
}

// oldestOwn returns a reader of the oldest Ingress of the same namespace that has a key, or nil.
func (h *Host) oldestOwn(key string) *Reader {
	r := h.reader
	oldest := r.others.OldestWith(translate.Trait(key), h.name, r.source.Namespace)
	switch {
	case oldest != nil:
		return r.readerOf(oldest)
	case hasKey(h.self.Annotations, key): // it is being read without its neighbours
		return r
	}
	return nil
}

// takeFaultsOf closes the Ingress if another has a mistake in what guards the whole host.
func (h *Host) takeFaultsOf(setter *Reader) {
	if len(setter.ObjectFaults) > 0 {
		h.Faults = append(h.Faults, fmt.Sprintf("%s guards all of %s: %s", setter.source, h.name, setter.ObjectFaults[0]))
	}
}

func (h *Host) readFromOldest(key string, mayGuard bool, readKey func(setter *Reader)) {
	r, setter := h.reader, h.oldestOwn(key)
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
	if mayGuard {
		h.takeFaultsOf(setter)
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
	h.reader.Budget().Spend(len(h.reader.names) * nameCost)
	for _, own := range slices.Concat(slices.Collect(maps.Keys(h.reader.names)), slices.Collect(maps.Keys(setter.names))) {
		if strings.HasPrefix(own, family) && h.reader.text(own) != setter.text(own) {
			agrees = false
		}
	}
	return agrees
}

func (h *Host) warnOfUnreached(key string) {
	r := h.reader
	for n := range h.foreignWith(translate.IsPrimary) {
		r.Warn("%s does not reach the older %s, of another namespace; set it there too", r.names[key], n.Source)
		break // the oldest stands for all
	}
}

func (h *Host) readServer(setter *Reader) {
	h.server = setter.readServer()
	h.ownsServer = setter == h.reader
}

// namesHost reports whether the Ingress's namespace has one for a host. Another namespace's is a rival like any other.
func (r *Reader) namesHost(host string) bool {
	return r.others.OldestWith(translate.IsPrimary, host, r.source.Namespace) != nil
}

func (h *Host) readAliases(setter *Reader) {
	items, _ := translate.SplitList(setter.text("server-alias")) // it may be empty
	for _, item := range items {
		alias, err := urlpath.ParseHost(item)
		switch {
		case err != nil || len(h.Aliases) == maxAliases:
			setter.Warn("%s has %.100q, which has no effect: write up to %d names, with no regular expression",
				setter.names["server-alias"], item, maxAliases)
		case !slices.Contains(h.Aliases, alias) && !h.reader.namesHost(alias) && alias != h.name:
			h.Aliases = append(h.Aliases, alias)
		}
	}
}

// apply adds what holds for every path on the host, and returns all of the path's guards.
func (h *Host) apply(traffic *routes.Traffic, a access) []routes.Guard {
	var request, response []routes.HeaderEdit
	if h.reader.opts.NginxDialect {
		request, response = dialectRequest, dialectResponse
	}
	traffic.Answers = slices.Concat(h.server.answers, traffic.Answers)
	traffic.Request.Headers = slices.Concat(request, h.unset, h.request, traffic.Request.Headers)
	traffic.Response.Headers = slices.Concat(response, h.server.replaced, traffic.Response.Headers)
	a.certificate = h.certificate
	if a.addresses == nil {
		a.addresses = h.server.ranges
	}
	if a.server != nil && h.request != nil {
		a.server = new(*a.server)
		a.server.Headers = slices.Concat(a.server.Headers, h.request)
	}
	return a.guards(traffic.Answers)
}

// AnswersAnyPath reports whether the Ingress's own server snippet answers where it has no path.
func (h *Host) AnswersAnyPath() bool { return h.ownsServer && h.server.answers != nil }

// GuardsOthers reports whether the Ingress has a key that guards all of the host.
func (h *Host) GuardsOthers() bool {
	return h.reader.has("auth-tls-secret") || h.reader.has(serverSnippet)
}
