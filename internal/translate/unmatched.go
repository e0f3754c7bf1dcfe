package translate

import (
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
)

// This file warns of the items of a rule that the server's flags let match no one.

// warnOfBarredMachines finds the machines that a route admits, and the gateway does not.
func warnOfBarredMachines(r *Reader, machines []string, opts Options) {
	if !opts.KnowsMachines {
		return
	}
	barred := slices.DeleteFunc(slices.Clone(machines), func(item string) bool {
		return slices.ContainsFunc(opts.Machines, func(global string) bool { return overlap(item, global) })
	})
	if len(barred) > 0 {
		s, _, _ := r.Lookup(allowMachinesKey)
		r.Warn("%s has %.200q, which no pattern of --allow-machines admits; correct it, or have the operator add it there",
			s, strings.Join(barred, ", "))
	}
}

// overlap reports whether some name matches both patterns.
func overlap(a, b string) bool {
	headA, isOpenA := strings.CutSuffix(a, "*")
	headB, isOpenB := strings.CutSuffix(b, "*")
	return a == b || isOpenA && strings.HasPrefix(headB, headA) || isOpenB && strings.HasPrefix(headA, headB)
}

// warnOfUnknownProviders is given the further providers of gateway/allow-providers.
func warnOfUnknownProviders(r *Reader, names []string, opts Options) {
	if !opts.KnowsProviders {
		return
	}
	for _, name := range names {
		if !slices.Contains(opts.Providers, name) {
			s, _, _ := r.Lookup(allowProvidersKey)
			r.Warn("%s has %q, which is not in --providers; write one of %s", s, name, strings.Join(opts.allProviders(), ", "))
		}
	}
}

// warnOfMisspeltPrefixes is given the names of a deny rule. A prefix that is like
// no provider's passes, since a name of the default provider may have a colon.
func warnOfMisspeltPrefixes(r *Reader, key string, names []string, opts Options) {
	if !opts.KnowsProviders {
		return
	}
	providers := opts.allProviders()
	for _, name := range names {
		prefix, _, found := strings.Cut(strings.ToLower(name), ":")
		isOfMachine := slices.ContainsFunc(opts.Machines, func(m string) bool { return strings.HasPrefix(m, prefix+":") })
		if !found || isOfMachine || slices.Contains(providers, prefix) {
			continue
		}
		if at := slices.IndexFunc(providers, func(provider string) bool { return isSlip(prefix, provider) }); at >= 0 {
			s, _, _ := r.Lookup(key)
			r.Warn("%s has %.100q, and no provider is named %q; did you mean %s?", s, name, prefix, providers[at])
		}
	}
}

func (o *Options) allProviders() []string {
	return append([]string{routes.DefaultProvider}, o.Providers...)
}
