package integration

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// withProxy returns the dialects, and the proxy as one more way to ask.
func withProxy() map[string]dialect {
	all := maps.Clone(dialects)
	all["proxy"] = func(b *kit.Browser, _, method, address string, headers ...string) kit.Reply {
		return b.Do(method, address, nil, headers...)
	}
	return all
}

// nextStep says what a refusal has its client do: sign in, or answer the schemes that it offers.
func nextStep(reply kit.Reply) string {
	if reply.Header.Get("Location") != "" {
		return "sign-in"
	}
	words := []string{fmt.Sprint(reply.Status)}
	for _, challenge := range reply.Header.Values("WWW-Authenticate") {
		words = append(words, strings.Fields(challenge)[0])
	}
	return strings.Join(words, " ")
}

func TestEachClientIsChallengedInASchemeThatItKnows(t *testing.T) {
	t.Parallel()
	routed := start(t, app(t, "site", "prefix: /"))
	empty := start(t, "")
	const mozilla, anything, basic = "User-Agent: Mozilla/5.0", "Accept: */*", "401 Basic"
	for _, tt := range []struct {
		method, path string
		headers      []string
		want         string
	}{
		{"GET", "/v2/", []string{"User-Agent: Helm/4.2.0"}, basic},
		{"GET", "/v2/", []string{kit.Basic("me", "wrong")}, basic},
		{"GET", "/v2/", []string{kit.Basic("me", "gwt_old")}, basic},
		{"HEAD", "/v2/charts/shop/blobs/sha256:00", []string{anything}, basic},
		{"GET", "/v2/shop/manifests/latest", nil, basic},
		{"POST", "/v2/shop/blobs/uploads/", nil, basic},
		{"GET", "/repo/info/refs?service=git-upload-pack", []string{anything}, basic},
		{"POST", "/repo/git-upload-pack", []string{"User-Agent: go-git/5.x"}, basic},
		{"OPTIONS", "/dav/", nil, basic},
		{"PROPFIND", "/dav/", []string{mozilla + " (Linux) mirall/3.14"}, basic},
		{"PUT", "/dav/file", nil, "401 Bearer Basic"},
		{"POST", "/v2/mcp", []string{"Sec-Fetch-Mode: cors", "User-Agent: node"}, "401 Bearer Basic"},
		{"PROPFIND", "/dav/", []string{mozilla, "Origin: http://apps.example.test"}, "401 Bearer"},
		{"GET", "/v2/", kit.Fetch, "401 Bearer"},
		{"GET", "/v2/", kit.Navigation, "sign-in"},
		{"GET", "/v2/docs", []string{anything}, "sign-in"},
	} {
		for name, ask := range withProxy() {
			for _, s := range []*stack{routed, empty} {
				reply := ask(s.browser(), s.checks, tt.method, s.home+tt.path, tt.headers...)
				kit.Equal(t, fmt.Sprint(name, tt), nextStep(reply), tt.want)
			}
		}
	}
	password := kit.Basic("me", routed.signedIn("admin").MintToken(routed.home))
	for _, ask := range withProxy() {
		ask(routed.browser(), routed.checks, "GET", routed.home+"/v2/", password).Want(http.StatusOK)
		ask(routed.browser(), routed.checks, "PROPFIND", routed.home+"/dav/", password).Want(http.StatusOK)
	}
}

func TestANavigationThatAServiceWorkerPassesOnSignsIn(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	worker := []string{"Sec-Fetch-Mode: same-origin", "Sec-Fetch-Dest: empty", "Sec-Fetch-Site: same-origin",
		"User-Agent: Mozilla/5.0"}
	page := append(slices.Clip(worker), "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8")
	script := append(slices.Clip(worker), "Accept: text/html")
	for name, ask := range withProxy() {
		kit.Equal(t, name+", a page", nextStep(ask(s.browser(), s.checks, "GET", s.home+"/", page...)), "sign-in")
		kit.Equal(t, name+", a script", nextStep(ask(s.browser(), s.checks, "GET", s.home+"/", script...)), "401 Bearer")
	}
	kit.Contains(t, s.browser().Get(s.home+"/_oauth/start", page...).Location(), s.idp.Issuer)
	s.browser().Do("POST", s.home+"/", nil, page...).Want(http.StatusUnauthorized, "Your form was not sent")
	// The worker could read the page that gives out tokens.
	s.signedIn("admin").Get(kit.TerminalPage(s.home, "verifier"), page...).Want(http.StatusForbidden)
}

func TestAMachinesTokenWithNoAudienceCountsWhereItsClientIsListed(t *testing.T) {
	t.Parallel()
	pool := newIDP(t)
	s := start(t, app(t, "site", "prefix: /", "allow-machines: *", "allow-groups: ops")+
		app(t, "own", "prefix: /own", "allow-machines: *", "audiences: client_id:other")+
		app(t, "open", "prefix: /open", "auth: none"),
		"--machine-issuer", "pool="+pool.Issuer, "--allow-machines", "oidc:job,oidc:other,pool:*",
		"--oidc-audiences", "client_id:job")
	of := func(client string) devidp.Claims {
		return devidp.Claims{"aud": nil, "sub": client, "client_id": client}
	}
	person := devidp.Claims{"aud": nil, "sub": "1", "client_id": "job", "preferred_username": "ann", "groups": "ops"}
	elsewhere := devidp.Claims{"aud": "elsewhere", "sub": "job", "client_id": "job"}
	for name, tt := range map[string]struct{ token, want string }{
		"listed by the flag":   {s.idp.Sign(of("job")), "200 401"},
		"listed by the route":  {s.idp.Sign(of("other")), "401 200"},
		"of a machine issuer":  {pool.Sign(of("job")), "200 401"},
		"not listed":           {pool.Sign(of("third")), "401 401"},
		"for another audience": {s.idp.Sign(elsewhere), "401 401"},
		"a person's":           {s.idp.Sign(person), "401 401"},
	} {
		for way, ask := range withProxy() {
			status := func(path string) int { return ask(s.browser(), s.checks, "GET", s.home+path, bearer(tt.token)).Status }
			kit.Equal(t, way+", "+name, fmt.Sprint(status("/"), status("/own")), tt.want)
		}
	}
	s.browser().Get(s.home+"/", bearer(pool.Sign(of("third")))).Want(http.StatusUnauthorized, "client_id:ID")
	for client, isPassed := range map[string]bool{"job": false, "third": true} {
		seen := s.browser().Get(s.home+"/open", bearer(pool.Sign(of(client)))).Seen()
		kit.Equal(t, "a public app gets the token of "+client, seen.Header["Authorization"] != nil, isPassed)
	}
}

func TestAFormThatHidesItsOriginIsRefusedForThatCause(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /"))
	cookies := s.signedIn("admin").Cookies(s.home)
	for _, ask := range withProxy() {
		post := func(headers ...string) kit.Reply {
			return ask(s.browser(), s.checks, "POST", s.home+"/", append(headers, cookies)...)
		}
		post("Origin: null").Want(http.StatusForbidden, "Referrer-Policy: no-referrer")
		post("Origin: null", "Sec-Fetch-Site: cross-site").Want(http.StatusForbidden, "Another site")
		post("Origin: null", "Sec-Fetch-Site: same-origin").Want(http.StatusOK)
	}
}
