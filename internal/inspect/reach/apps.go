package reach

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/routes"
	"github.com/gateway/gateway/internal/routes/expand"
)

// An app is something that an allowed request is sent to.
type app struct {
	name string // for people
	port string
	// view is the same for two routes that send the app the same host and path for a URL.
	view string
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
	for _, answer := range answers { // each keeps some requests from the app
		view += fmt.Sprint(answer.If.Value, answer.If.Matches, answer.If.Negated)
	}
	for i := range action.Backends {
		b := &action.Backends[i]
		options := b.Option()
		if options.Fault == "" && b.Service.Name != "" &&
			(b.Weight > 0 || len(options.Conditions) > 0 || options.Backup != nil) {
			apps = append(apps, appOf(&b.Backend, view+fmt.Sprint(options.Request.Host, options.Backup != nil)))
		}
	}
	for _, mirror := range action.Parts().Mirrors {
		if copied := view + fmt.Sprint(mirror.Target); mirror.Backend != nil && mirror.Backend.Service.Name != "" {
			apps = append(apps, appOf(mirror.Backend, copied))
		} else {
			apps = append(apps, app{name: "the mirror " + mirror.Host.Head(), view: copied + fmt.Sprint(mirror.Host)})
		}
	}
	return apps
}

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
