package forwardauth

import (
	"strings"
	"testing"
)

func FuzzCheckPath(f *testing.F) {
	for _, seed := range []string{
		"/", "/nginx", "/envoy/a/b", "/service/a/b", "/service/a/b/nginx", "/service/a/b/envoy/service/c/d/",
		"/service//b", "/service/a", "/service/", "/other",
	} {
		f.Add(seed, "/service/x/y/nginx")
	}
	f.Fuzz(func(t *testing.T, path, query string) {
		if strings.Contains(path, "?") {
			return
		}
		bare, ok := parseCheck(path)
		// Some front proxies let the client fill in the query.
		c, okToo := parseCheck(path + "?" + query)
		if okToo != ok || ok && (c.dialect != bare.dialect || c.pinned != bare.pinned) {
			t.Errorf("%q is %+v, %v, but with the query %q is %+v, %v", path, bare, ok, query, c, okToo)
		}
		if ok && strings.HasPrefix(path, "/service/") != (bare.pinned.Name != "") {
			t.Errorf("%q is pinned to %q", path, bare.pinned)
		}
	})
}
