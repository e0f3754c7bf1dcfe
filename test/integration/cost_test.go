package integration

import (
	"fmt"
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

func TestAnIngressThatCostsTooMuchStillGuardsItsLocationsAndAliases(t *testing.T) {
	t.Parallel()
	paths := kit.Repeat(990, "/p#", " ")
	heavy := "server-alias: " + kit.Repeat(40, "a#.test", ",")
	s := moved(t, ing(t, "site", "shop.test", "/")+ing(t, "other", "other.test", "/")+
		ing(t, "heavy", "shop.test", paths, heavy, "server-snippet: location /admin { deny all; }")+
		ing(t, "aliased", "docs.test", "/", "server-alias: "+kit.Repeat(40, "b#.test", ","))+
		ing(t, "guarded", "docs.test", paths, "allowlist-source-range: 192.0.2.0/24"))
	kit.Contains(t, s.problems(), "Ingress default/heavy", "Ingress default/guarded", "the limit of")
	for _, address := range []string{"shop.test/admin", "b7.test/p7"} {
		kit.Equal(t, address+" is served", s.get(address).Status == http.StatusOK, false)
	}
	s.get("other.test/admin").Want(http.StatusOK)
}

func TestASnippetsVariablesCannotMultiplyEachOther(t *testing.T) {
	t.Parallel()
	snippet := func(value string, copies int) string {
		return fmt.Sprintf(`configuration-snippet: set $a "%s"; set $b "%s"; add_header A $b;`, value,
			strings.Repeat("$a", copies))
	}
	s := moved(t, ing(t, "few", "few.test", "/", snippet("$host", 2))+
		ing(t, "many", "many.test", "/", snippet("$request_uri", 60))+
		ing(t, "long", "long.test", "/", snippet(strings.Repeat("x", 4000), 60)))
	kit.Equal(t, "the header", s.get("few.test/").Header.Get("A"), "few.testfew.test")
	kit.Equal(t, "problems", strings.Count(s.problems(), `"reason": "RouteBroken"`), 2)
	kit.Contains(t, s.problems(), "too much once its variables are filled in")
}
