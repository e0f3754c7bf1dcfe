package reach

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

// tunnelTo begins the name of an app that is reached by a tunnel.
const tunnelTo = "a tunnel to "

// An app is something that an allowed request is sent to.
type app struct {
	name string // for people
	port string
	// view is the same for two routes that send the app the same host and path for a URL.
	view string
	// only, if set, are the conditions under which it gets a request. Each of unless keeps some requests from it.
	only   string
	unless []string
}

// covers reports whether each request that goes to the other goes to this one, in the same form.
func (a app) covers(other app) bool {
	return a.name == other.name && a.port == other.port && a.view == other.view &&
		(a.only == "" || a.only == other.only) && routes.IsSubset(a.unless, other.unless)
}

// Apps names what an allowed request is sent to.
func (o *Outcome) Apps() (names []string) {
	for _, a := range o.apps() {
		names = append(names, a.name)
	}
	return slices.Compact(names)
}

// apps is empty if the gateway answers by itself.
func (o *Outcome) apps() (apps []app) {
	if o.Pinned != (routes.Object{}) {
		return []app{{name: o.Pinned.String()}}
	}
	if o.Route == nil {
		return nil
	}
	action := &o.Route.Action
	// Maintenance is over when its owner says so, which is no change of access.
	answers := slices.DeleteFunc(slices.Clone(action.Parts().Answers), func(a routes.Answer) bool {
		return a.Notice != ""
	})
	if slices.ContainsFunc(answers, func(a routes.Answer) bool { return a.If == nil }) {
		return nil
	}
	view := o.pathView() + fmt.Sprint(action.Parts().Request.Host, action.ChallengeOnly)
	var unless []string
	for _, answer := range answers {
		if answer.IsLate() || answer.Status < http.StatusBadRequest { // any other is a guard too
			unless = append(unless, conditionText(answer.If))
		}
	}
	for i := range action.Backends {
		b := &action.Backends[i]
		options := b.Option()
		a := appOf(&b.Backend, view+fmt.Sprint(options.Request.Host, options.Backup != nil))
		a.unless = unless
		if o.Route.Policy.IsTunnel { // another thing than the app's HTTP, and the same whatever the path
			a.name, a.view = tunnelTo+a.name, ""
		}
		for _, c := range options.Conditions {
			if b.Weight == 0 && !c.Avoids {
				a.only += conditionText(&c.Condition)
			}
		}
		if options.Fault == "" && b.Service.Name != "" && (b.Weight > 0 || a.only != "" || options.Backup != nil) {
			apps = append(apps, a)
		}
	}
	for _, mirror := range action.Parts().Mirrors {
		a := app{name: "the mirror " + mirror.Host.Head(), view: fmt.Sprint(mirror.Host)}
		if mirror.Backend != nil && mirror.Backend.Service.Name != "" {
			a = appOf(mirror.Backend, "")
		}
		a.view, a.unless = a.view+view+fmt.Sprint(mirror.Target), unless
		if mirror.Skipped < 1 {
			apps = append(apps, a)
		}
	}
	return apps
}

func conditionText(c *routes.Condition) string { return fmt.Sprintln(c.Value, c.Matches, c.Negated) }

func appOf(b *routes.Backend, view string) app {
	name := b.Service.String()
	if b.Cluster != "" {
		name = b.Cluster + ":" + name
	}
	return app{name: name, port: b.PortName + " " + b.External, view: view}
}

// pathView says how the path is rewritten.
func (o *Outcome) pathView() string {
	rewrite := o.Route.Action.Rewrite
	switch {
	case rewrite == nil:
		return ""
	case len(rewrite.Path) == 1 && rewrite.Path[0].Source == expand.Rebased:
		return replacement(o.Prefix, rewrite.Path[0].Text)
	case o.Pattern != nil:
		return fmt.Sprint(rewrite, o.Pattern.Text)
	}
	return fmt.Sprint(rewrite, o.Prefix)
}

// replacement leaves out the segments that both end in, since "/a/b" to "/b" does what "/a" to "/" does.
func replacement(prefix, with string) string {
	from, to := strings.Split(strings.TrimSuffix(prefix, "/"), "/"), strings.Split(strings.TrimSuffix(with, "/"), "/")
	for len(from) > 0 && len(to) > 0 && from[len(from)-1] == to[len(to)-1] {
		from, to = from[:len(from)-1], to[:len(to)-1]
	}
	if len(from)+len(to) == 0 {
		return ""
	}
	return fmt.Sprintf("%q %q", from, to)
}
