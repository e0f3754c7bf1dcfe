package build

import (
	"fmt"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAWrongPrefixInARedirectClosesOnlyItsRule(t *testing.T) {
	for prefix, want := range map[string]string{"/new": "served served", "/new/*": "closed served"} {
		p := newLoggedPipeline(false)
		p.apply(openSite + kit.HTTPRoute("it", "b.test", kit.Rule("/app", "root")+
			", {matches: [{path: {value: /old}}], filters: [{type: RequestRedirect, "+
			"requestRedirect: {path: {type: ReplacePrefixMatch, replacePrefixMatch: '"+prefix+"'}}}]}"))
		kit.Equal(t, "states", p.states("b.test/old", "b.test/app"), want)
		if prefix != "/new" {
			kit.Contains(t, fmt.Sprint(p.Live.Table().Problems()), `spec.rules[1]: a filter has the path "/new/*"`)
		}
	}
}
