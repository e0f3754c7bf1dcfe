package reach

import (
	"fmt"

	"github.com/gateway/gateway/internal/routes"
)

// Sentence says what has changed. All that came from a manifest goes through quote.
func (c *Change) Sentence(quote func(string) string) string {
	address, app := quote(c.Address), "the gateway's own answer"
	if c.App != "" {
		app = quote(c.App)
	}
	switch {
	case c.Unknown != "":
		return fmt.Sprintf("a gain at %s cannot be ruled out: %s", address, quote(c.Unknown))
	case c.Effect == Move:
		return fmt.Sprintf("%s moves from the main listeners to %s", app, address)
	case c.Rule != "":
		return fmt.Sprintf("%s at %s %s", app, address, c.ruleClause(quote))
	}
	text := c.callerClause(address, app, quote)
	if c.Who.Limit != "" {
		text += " (" + quote(c.Who.Limit) + ")"
	}
	switch {
	case c.Fault != "":
		text += ", as a mistake closes the route"
	case c.IsRewritten:
		text += "; the URL now leads to another path, port or host of that app, or sends it more requests"
	case c.IsSecondWay:
		text += "; this is a second way to that app, and its other route is stricter"
	}
	return text
}

func (c *Change) ruleClause(quote func(string) string) string {
	rule, other := quote(c.Rule), quote(c.Other)
	switch isGain := c.Effect == Gain; {
	case c.Other == "" && isGain:
		return "drops the rule: " + rule
	case c.Other == "":
		return "adds the rule: " + rule
	case c.Other == c.Rule && isGain:
		return "may let more callers in, as this rule changes: " + rule
	case c.Other == c.Rule:
		return "may let fewer callers in, as this rule changes: " + rule
	case isGain:
		return fmt.Sprintf("lets more callers in, as the rule %s becomes %s", rule, other)
	}
	return fmt.Sprintf("lets fewer callers in, as the rule %s becomes %s", other, rule)
}

func (c *Change) callerClause(address, app string, quote func(string) string) string {
	verb := "loses"
	if c.Effect == Gain {
		verb = "gains"
	}
	switch {
	case c.Who.Kind != Everyone:
		return fmt.Sprintf("%s %s %s at %s", c.Who.describe(quote), verb, app, address)
	case c.IsRewritten && c.IsPublic:
		return fmt.Sprintf("the public may gain more of %s at %s", app, address)
	case c.IsPublic && c.Effect == Gain:
		return fmt.Sprintf("%s becomes public, and leads to %s", address, app)
	case c.IsPublic:
		return fmt.Sprintf("the public loses %s at %s", app, address)
	}
	return fmt.Sprintf("a caller who is not signed in %s %s at %s", verb, app, address)
}

func (c *Caller) describe(quote func(string) string) string {
	switch {
	case c.Kind == SignedIn:
		return "everyone who may sign in"
	case c.Kind == Provider && c.Name == routes.AnyProvider:
		return "everyone of a further provider"
	case c.Kind == Audience && c.Name == "":
		return "a token for the gateway's own audiences"
	}
	return map[CallerKind]string{
		Provider: "everyone of the provider ",
		Group:    "the group ",
		User:     "the user ",
		Domain:   "everyone with an address at ",
		Machine:  "the machine ",
		Network:  "with no sign-in, the network ",
		Origin:   "a page of the origin ",
		Audience: "a token for the audience ",
	}[c.Kind] + quote(c.Name)
}
