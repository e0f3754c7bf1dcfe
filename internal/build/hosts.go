package build

import (
	"cmp"
	"iter"
	"math"
	"reflect"
	"strings"

	"github.com/tidwall/btree"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/translate"
	"github.com/gateway/gateway/internal/translate/ingress/nginx"
	"github.com/gateway/gateway/internal/watch/store"
)

func hostKey(kind, host string) store.Key {
	return store.Key{Kind: kind, Object: routes.Object{Name: host}}
}

// A spot is where an Ingress has a trait: on a host or, for canaryOfPath, on one path of it.
type spot struct {
	trait      translate.Trait
	host, path string
}

const canaryOfPath translate.Trait = "a canary of a path"

// key is what a translation is noted to have read. The traits that are rare share one, which keeps the index small.
func (s spot) key() store.Key {
	switch s.trait {
	case translate.IsPrimary, translate.HasTLS, translate.HasRegexp, canaryOfPath:
		return store.Key{Kind: string(s.trait), Object: routes.Object{Namespace: s.path, Name: s.host}}
	}
	return hostKey("setters on", s.host)
}

func (s spot) compare(other spot) int {
	if s.host != other.host {
		return strings.Compare(s.host, other.host)
	}
	return cmp.Or(cmp.Compare(s.trait, other.trait), strings.Compare(s.path, other.path))
}

func spotsOf(n *translate.Neighbour) (spots []spot) {
	if n == nil {
		return nil
	}
	for _, host := range n.Hosts {
		for _, trait := range nginx.TraitsOf(n, host) {
			spots = append(spots, spot{trait: trait, host: host})
		}
	}
	for _, rule := range n.CanaryRules {
		if rule.HTTP == nil {
			continue
		}
		host := strings.ToLower(cmp.Or(rule.Host, routes.AnyHost))
		for _, path := range rule.HTTP.Paths {
			spots = append(spots, spot{canaryOfPath, host, cmp.Or(path.Path, "/")})
		}
	}
	return spots
}

// A member is an Ingress in a spot.
type member struct {
	spot
	*translate.Neighbour
}

// firstOf returns a member that comes before all of a namespace in a spot.
func firstOf(s spot, namespace string) member {
	source := routes.Source{Created: math.MinInt64}
	source.Namespace = namespace
	return member{s, &translate.Neighbour{Source: source}}
}

// hosts finds Ingresses by host and trait.
type hosts struct {
	described map[routes.Object]*translate.Neighbour
	members   *btree.BTreeG[member] // by spot, namespace and age
	oldest    *btree.BTreeG[member] // of each namespace, by spot and age
}

func newHosts() hosts {
	byNamespace := func(a, b member) bool {
		if order := a.compare(b.spot); order != 0 {
			return order < 0
		}
		return cmp.Or(strings.Compare(a.Source.Namespace, b.Source.Namespace), a.Source.Precedence(&b.Source)) < 0
	}
	byAge := func(a, b member) bool {
		if order := a.compare(b.spot); order != 0 {
			return order < 0
		}
		return a.Source.Precedence(&b.Source) < 0
	}
	return hosts{
		described: map[routes.Object]*translate.Neighbour{},
		members:   btree.NewBTreeGOptions(byNamespace, btree.Options{NoLocks: true}),
		oldest:    btree.NewBTreeGOptions(byAge, btree.Options{NoLocks: true}),
	}
}

// membersOf yields a namespace's Ingresses in a spot, the oldest first.
func (h hosts) membersOf(s spot, namespace string) iter.Seq[*translate.Neighbour] {
	return func(yield func(*translate.Neighbour) bool) {
		h.members.Ascend(firstOf(s, namespace), func(m member) bool {
			return m.spot == s && m.Source.Namespace == namespace && yield(m.Neighbour)
		})
	}
}

func (h hosts) oldestOf(s spot, namespace string) *translate.Neighbour {
	for n := range h.membersOf(s, namespace) {
		return n
	}
	return nil
}

// set replaces what is known of an Ingress, which is nil if it is gone.
// It reports whether that differs, and returns the keys whose readers that bears on.
func (h hosts) set(name routes.Object, next *translate.Neighbour) (changed []store.Key, differs bool) {
	former := h.described[name]
	if reflect.DeepEqual(former, next) {
		return nil, false
	}
	edit := func(n *translate.Neighbour, change func(member) (member, bool)) {
		for _, s := range spotsOf(n) {
			before := h.oldestOf(s, name.Namespace)
			change(member{s, n})
			after := h.oldestOf(s, name.Namespace)
			if before != after || s.trait == canaryOfPath {
				h.replaceOldest(s, before, after)
				changed = append(changed, s.key())
			}
		}
	}
	edit(former, h.members.Delete)
	edit(next, h.members.Set)
	h.described[name] = next
	if next == nil {
		delete(h.described, name)
	}
	return changed, true
}

func (h hosts) replaceOldest(s spot, before, after *translate.Neighbour) {
	if before != nil {
		h.oldest.Delete(member{s, before})
	}
	if after != nil {
		h.oldest.Set(member{s, after})
	}
}

func (l *lookups) OldestWith(trait translate.Trait, host, namespace string) *translate.Neighbour {
	s := spot{trait: trait, host: host}
	l.note(s.key())
	return l.hosts.oldestOf(s, namespace)
}

func (l *lookups) EachOldestWith(trait translate.Trait, host string) iter.Seq[*translate.Neighbour] {
	s := spot{trait: trait, host: host}
	l.note(s.key())
	return func(yield func(*translate.Neighbour) bool) {
		l.hosts.oldest.Ascend(firstOf(s, ""), func(m member) bool { return m.spot == s && yield(m.Neighbour) })
	}
}

func (l *lookups) Canaries(host, path, namespace string) iter.Seq[*translate.Neighbour] {
	s := spot{canaryOfPath, host, path}
	l.note(s.key())
	return l.hosts.membersOf(s, namespace)
}
