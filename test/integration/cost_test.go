package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAnObjectThatCostsTooMuchIsClosedAndSaysWhy(t *testing.T) {
	t.Parallel()
	routes := func(n int) string {
		annotations := strings.Split(kit.Repeat(n, "prefix.r#: /r#", "\n"), "\n")
		return app(t, "many", append(annotations, "deny-cidrs: "+kit.Networks(5000))...)
	}
	s := besidePublicRoot(t, routes(50))
	s.wantClosed("/r0", "/r49")
	s.wantPublic("/about")
	admin := s.signedIn("admin")
	admin.Get(s.home+"/r49").Want(http.StatusServiceUnavailable, "the limit of 12 MiB", "split it")
	kit.Contains(t, s.problems(), "Service default/many")

	s = besidePublicRoot(t, routes(2))
	s.signedIn("admin").Get(s.home + "/r1").Want(http.StatusOK)
}
