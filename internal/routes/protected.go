package routes

import (
	"fmt"
	"maps"
	"slices"
)

// In ingress-nginx's dialect a check or a mirror may name another namespace's Service. That must
// not be a way round a route that protects the Service. Its own annotations are seen to in translation.

// key names a backend's port, however that is spoken to.
func (b *Backend) key() string { return b.Cluster + "/" + b.Service.String() + ":" + b.PortName }

// Protects reports whether the rule's backends may rely on it to keep callers out, or to say who is calling.
func (r *Rule) Protects() bool { return r.Restricts() || r.Policy.Auth != AuthNone }

// countProtected is called with 1 for a route that enters the table, and -1 for one that leaves.
func (t *Table) countProtected(route *Route, step int) {
	if route.ID.Source.Kind == KindService || route.FaultIsPublic || !route.Protects() {
		return
	}
	for _, backend := range route.Action.Backends {
		if backend.Option().Backup != nil {
			continue
		}
		key := backend.key()
		count, _ := t.protected.Get(key)
		t.protected.Set(key, count+step)
		if count+step == 0 {
			t.protected.Delete(key)
		}
	}
}

// MayCall reports whether a call may go straight to its Backend.
func (t *Table) MayCall(to *Subrequest) bool {
	return !to.IsUninvited || !t.Protects(to.Backend)
}

// Protects reports whether an Ingress or a route of Gateway API protects a backend's port.
func (t *Table) Protects(backend *Backend) bool {
	_, isProtected := t.protected.Get(backend.key())
	return isProtected
}

// replaceUninvited takes in an edit of an object. Either declaration may be nil.
func (c *calls) replaceUninvited(before, after *Declaration) {
	if before != nil {
		delete(c.uninvited, before.Source.SourceKey)
	}
	eachSubrequest(after, func(_ *Rule, to *Subrequest, _ bool) {
		if to.IsUninvited {
			c.uninvited[after.Source.SourceKey] = after
		}
	})
}

// protectedProblems tells each caller of a Service that it may not call.
func (c *calls) protectedProblems(t *Table) (problems []Outcome) {
	for _, key := range slices.SortedFunc(maps.Keys(c.uninvited), CompareKeys) {
		eachSubrequest(c.uninvited[key], func(rule *Rule, to *Subrequest, isCheck bool) {
			if t.MayCall(to) {
				return
			}
			problem := Outcome{Source: rule.ID.Source, Reason: ReasonIgnored}
			effect := "nothing is mirrored"
			if isCheck {
				problem.Reason, problem.StopsUpgrade, effect = ReasonBroken, true, "its requests are refused"
			}
			problem.Message = fmt.Sprintf("it calls Service %s, which a route of that namespace protects, so %s; "+
				"call a public route that leads there", to.Backend.Service, effect)
			problems = append(problems, problem)
		})
	}
	return slices.Compact(problems)
}
