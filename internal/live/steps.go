package live

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/auth"
	"github.com/gateway/gateway/internal/auth/guard"
	"github.com/gateway/gateway/internal/live/limit"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/internal/routes"
)

// A step is something that a route does with a request before a backend gets it.
type step struct {
	// from is the earliest stage of refusal at which a request still meets the step.
	from guard.Stage
	// describe says what the step does for a route. If that is nothing, the route's plan leaves it out.
	describe func(*routes.Route) []string
	// run returns nil to go on.
	run func(*Outgoing, context.Context) *Reply
}

// allSteps has the one order in which they come, which is nginx's.
var allSteps = [...]step{
	{guard.BeforeAnswers, describeClimbs, (*Outgoing).refuseClimb},
	{guard.AfterPreflight, describeMaxBody, (*Outgoing).refuseLargeBody},
	{guard.AfterPreflight, describeCORS, (*Outgoing).answerPreflight},
	{guard.AfterAnswers, describeAnswers(routes.Answer.IsEarly), answerFirst(routes.Answer.IsEarly)},
	{guard.AfterAnswers, describeRewrite, (*Outgoing).rewrite},
	{guard.AfterAnswers, describeRedirect, (*Outgoing).redirectToHTTPS},
	{guard.AfterAnswers, describeRates, (*Outgoing).limitRates},
	{guard.AfterAnswers, describeMaxPerAddress, (*Outgoing).limitPerAddress},
	{guard.AfterAnswers, describeGuards, (*Outgoing).completeGuards},
	{guard.AfterAnswers, describeAnswers(routes.Answer.IsLate), answerFirst(routes.Answer.IsLate)},
	{guard.AfterAnswers, describeCompression, (*Outgoing).negotiateCoding},
}

// unlisted describes a step that explain has no need to mention.
const unlisted = "-"

func lineIf(applies bool, format string, values ...any) []string {
	if !applies {
		return nil
	}
	return []string{fmt.Sprintf(format, values...)}
}

func describeClimbs(r *routes.Route) []string {
	return lineIf(r.Action.Parts().Limits.RefusesClimbs, unlisted)
}

func (o *Outgoing) refuseClimb(context.Context) *Reply {
	if urlpath.Climbs(o.request.Path) {
		return &Reply{Page: pages.Ambiguous}
	}
	return nil
}

func describeMaxBody(r *routes.Route) []string {
	return lineIf(r.Action.MaxBody > 0, "a body of at most %d bytes", r.Action.MaxBody)
}

func (o *Outgoing) refuseLargeBody(context.Context) *Reply {
	if most := o.selected.Route.Action.MaxBody; o.Length > most {
		return &Reply{Page: pages.TooLarge(most)}
	}
	return nil
}

func describeCORS(r *routes.Route) []string { return lineIf(r.Action.Parts().CORS != nil, "CORS") }

func (o *Outgoing) answerPreflight(context.Context) *Reply {
	answers := o.request.Method == http.MethodOptions && o.allowedOrigin() != ""
	if o.parts.CORS.OnlyPreflights {
		answers = o.request.IsPreflight()
	}
	if answers {
		return bareReply(http.StatusNoContent)
	}
	return nil
}

func describeAnswers(such func(routes.Answer) bool) func(*routes.Route) []string {
	return func(r *routes.Route) (lines []string) {
		for _, answer := range r.Action.Parts().Answers {
			if such(answer) {
				lines = append(lines, answer.String())
			}
		}
		return lines
	}
}

// answerFirst returns the step that gives the first of some answers whose condition holds.
func answerFirst(such func(routes.Answer) bool) func(*Outgoing, context.Context) *Reply {
	return func(o *Outgoing, _ context.Context) *Reply {
		for i := range o.parts.Answers {
			if answer := &o.parts.Answers[i]; such(*answer) && answer.If.Holds(o.values()) {
				return o.replyWith(answer)
			}
		}
		return nil
	}
}

func describeRewrite(r *routes.Route) []string { return lineIf(r.Action.Rewrite != nil, unlisted) }

func describeRedirect(r *routes.Route) []string { return lineIf(r.Action.Traffic != nil, unlisted) }

func (o *Outgoing) redirectToHTTPS(context.Context) *Reply {
	if o.SecureURL == "" {
		return nil
	}
	reply := bareReply(http.StatusPermanentRedirect)
	reply.Location = o.SecureURL
	return reply
}

func describeRates(r *routes.Route) (lines []string) {
	for _, l := range r.Action.Parts().Limits.Rates {
		lines = append(lines, fmt.Sprintf("a limit of %.4g requests a second", l.PerSecond))
	}
	return lines
}

func (o *Outgoing) limitRates(context.Context) *Reply {
	for _, l := range o.parts.Limits.Rates {
		if l.ByAddress && o.isUnlimited() {
			continue
		}
		if wait, ok := o.runner.counts.Take(o.limitKey(l.ByAddress), l, time.Now()); !ok {
			return overLimit(l.Status, wait)
		}
	}
	return nil
}

func describeMaxPerAddress(r *routes.Route) []string {
	most := r.Action.Parts().Limits.MaxPerAddress
	return lineIf(most > 0, "at most %d requests at a time from an address", most)
}

func (o *Outgoing) limitPerAddress(context.Context) *Reply {
	if o.isUnlimited() {
		return nil
	}
	key, counts := o.limitKey(true), o.runner.counts
	if !counts.Enter(key, o.parts.Limits.MaxPerAddress) {
		return overLimit(http.StatusServiceUnavailable, time.Second)
	}
	o.atEnd = append(o.atEnd, func() { counts.Leave(key) })
	return nil
}

func (o *Outgoing) isUnlimited() bool {
	return request.InNetworks(o.parts.Limits.Unlimited, o.request.Client)
}

// limitKey names the caller. A limit by address is for all routes of the object together.
func (o *Outgoing) limitKey(byAddress bool) limit.Key {
	id := o.selected.Route.ID
	if byAddress || id.Source.Kind != routes.KindService {
		id.Name = ""
	}
	if byAddress || o.decision.Session == nil {
		return limit.Key{Route: id.String(), Network: limit.NetworkOf(o.request.Client)}
	}
	return limit.Key{Route: id.String(), User: o.decision.User(), Machine: o.decision.Machine()}
}

func describeGuards(r *routes.Route) (lines []string) {
	lines = lineIf(r.Policy.Check != nil, "the rules of Service %s", r.Policy.Check)
	for _, other := range r.Stacked {
		lines = append(lines, fmt.Sprintf("the rules of %s", other.ID.Source))
	}
	for _, g := range r.Policy.Guards {
		lines = append(lines, g.String())
	}
	return slices.Compact(lines)
}

// completeGuards has auth give its last word. The limits come first, so that they count each try of a password.
func (o *Outgoing) completeGuards(ctx context.Context) *Reply {
	o.runner.Decider.Complete(ctx, o.decision)
	if o.decision.Verdict() == auth.Allow {
		return nil
	}
	return o.refusal(o.decision.Refusal)
}
