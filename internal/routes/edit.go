package routes

import "github.com/tidwall/btree"

// This file holds the changes that a Builder makes to the table under construction.

func newTable(limits Limits) *Table {
	return &Table{
		listeners:  map[string]*hosts{},
		challenges: &hosts{},
		ports:      map[string]*Port{},
		sources:    newTree(func(a, b keyed) bool { return a.key.compare(b.key) < 0 }),
		offers:     newTree(offerBefore),
		protected:  &btree.Map[string, int]{},
		limits:     limits,
	}
}

// publish returns a copy that shares all it can with t, and that later edits of t leave as it is.
func (t *Table) publish() *Table {
	published := *t
	published.listeners = make(map[string]*hosts, len(t.listeners))
	for name, h := range t.listeners {
		published.listeners[name] = h.copy()
	}
	published.challenges = t.challenges.copy()
	published.sources = t.sources.Copy()
	published.offers = t.offers.Copy()
	published.protected = t.protected.Copy()
	t.generation++
	return &published
}

// add puts a source in the table, and returns its routes.
func (t *Table) add(c *compiled) []*Route {
	t.sources.Set(keyed{&c.Source.SourceKey, c})
	t.replacePorts(nil, c.Ports)
	for _, route := range c.routes {
		for _, m := range route.Won {
			t.editVirtualHost(m, func(s *virtualHost) { s.add(m, route) })
		}
		t.setLost(route, true)
		t.countProtected(route, 1)
		for _, o := range t.offersOf(route) {
			t.offers.Set(o)
		}
	}
	return c.routes
}

// remove takes a source out of the table, and returns the routes that it had.
func (t *Table) remove(c *compiled) []*Route {
	if c == nothingCompiled {
		return nil
	}
	t.sources.Delete(keyed{key: &c.Source.SourceKey})
	t.replacePorts(c.Ports, nil)
	for _, route := range c.routes {
		for _, m := range route.Won {
			t.editVirtualHost(m, func(s *virtualHost) { s.remove(m, route) })
		}
		t.setLost(route, false)
		t.countProtected(route, -1)
		for _, o := range t.offersOf(route) {
			t.offers.Delete(o)
		}
	}
	return c.routes
}

func (t *Table) setLost(route *Route, present bool) {
	for i := range route.Lost {
		t.editVirtualHost(route.Lost[i], func(s *virtualHost) { s.setLost(&route.Lost[i], route, present) })
	}
}

func (t *Table) editVirtualHost(m Match, change func(*virtualHost)) {
	t.hostsOf(m).edit(m.Host, t.generation, change)
	if t.listeners[m.Listener].isEmpty() {
		delete(t.listeners, m.Listener)
	}
}

func (t *Table) hostsOf(m Match) *hosts {
	if m.Kind == Challenge {
		return t.challenges
	}
	if t.listeners[m.Listener] == nil {
		t.listeners[m.Listener] = &hosts{tcp: m.Kind == Connection}
	}
	return t.listeners[m.Listener]
}
