package translate

import (
	"slices"

	"github.com/gateway/gateway/internal/routes"
)

// maxFaults bounds how many of one object's mistakes are reported at a time.
const maxFaults = 10

// A Draft is a spec with the mistakes that concern it alone.
type Draft struct {
	Spec        *routes.Spec
	RouteFaults []string
	// NoBackend says why the route has nowhere to send traffic. Unlike a fault, it leaves the policy clear.
	NoBackend string
}

// Finish marks the drafts that are broken and reports each mistake once.
func Finish(source routes.Source, drafts []Draft, a *Annotations) Result {
	result := Result{Source: source}
	report := func(reason routes.Reason, messages []string) {
		for _, message := range messages {
			problem := routes.Problem{Source: source, Reason: reason, Message: message}
			if len(result.Problems) < maxFaults && !slices.Contains(result.Problems, problem) {
				result.Problems = append(result.Problems, problem)
			}
		}
	}
	for _, d := range drafts {
		faults := slices.Concat(a.ObjectFaults, d.RouteFaults)
		if d.NoBackend != "" {
			d.Spec.FaultIsPublic = len(faults) == 0 && !Restricts(&d.Spec.Policy) && d.Spec.Fault == ""
			faults = append(faults, d.NoBackend)
		}
		if len(faults) > 0 {
			d.Spec.Fault, d.Spec.Policy = faults[0], routes.Policy{}
		}
		result.Specs = append(result.Specs, d.Spec)
		report(routes.ReasonBroken, faults)
	}
	slices.SortStableFunc(result.Specs, routes.Precedence)
	report(routes.ReasonIgnored, a.Warnings)
	return result
}
