package routes

import (
	"reflect"
	"slices"
)

// keepsOut reports whether the rule surely refuses everyone whom another refuses.
func (r *Rule) keepsOut(other *Rule) bool {
	switch {
	case r.Broken(), other.FaultIsPublic:
		return true
	case other.Broken(), other.Action.Traffic.Refuses():
		return false
	}
	own, wanted := r.Policy, other.Policy
	return (wanted.Open() || own.signsInAsStrictlyAs(wanted)) &&
		(len(wanted.CIDRs) == 0 || len(own.CIDRs) > 0 && isSubset(own.CIDRs, wanted.CIDRs)) &&
		isSubset(wanted.DenyCIDRs, own.DenyCIDRs) &&
		(wanted.Check == nil || reflect.DeepEqual(own.Check, wanted.Check)) &&
		(wanted.Guards == nil || reflect.DeepEqual(own.Guards, wanted.Guards))
}

func (p *Policy) signsInAsStrictlyAs(other *Policy) bool {
	own, wanted := &p.Allow, &other.Allow
	fewerPeople := wanted.Anyone || !own.Anyone && isSubset(own.Groups, wanted.Groups) &&
		isSubset(own.Users, wanted.Users) && isSubset(own.EmailDomains, wanted.EmailDomains)
	return !p.Open() && fewerPeople &&
		isSubset(own.Machines, wanted.Machines) &&
		isSubset(p.PublicPaths, other.PublicPaths) &&
		isSubset(p.PublicCIDRs, other.PublicCIDRs) &&
		isSubset(p.Origins, other.Origins) &&
		slices.Equal(p.Audiences, other.Audiences)
}

func isSubset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}
