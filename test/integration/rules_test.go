package integration

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// onEachAPI returns routes at /service, /ingress and /httproute that have the same annotations.
func onEachAPI(t *testing.T, annotations ...string) string {
	return app(t, "service", append(annotations, "prefix: /service")...) +
		app(t, "ingress") + kit.Ingress("ingress", homeHost, []string{"/ingress"}, annotations...) +
		app(t, "httproute") + kit.HTTPRoute("httproute", homeHost, kit.Rule("/httproute", "httproute"), annotations...)
}

var eachAPI = []string{"/service", "/ingress", "/httproute"}

// wantEverywhere asks for each of those routes through the proxy and in each dialect of forward-auth.
func (s *stack) wantEverywhere(status int, part, method, rest string, headers ...string) {
	s.t.Helper()
	for _, path := range eachAPI {
		for _, ask := range withProxy() {
			ask(s.browser(), s.checks, method, s.home+path+rest, headers...).Want(status, part)
		}
	}
}

func (s *stack) wantRefusalNoted(reason string) {
	s.t.Helper()
	s.awaitSome(`gateway_auth_decisions_total{reason="` + reason + `"`)
	s.log.Await(s.t, "reason="+reason)
}

func TestADenyRuleBeatsEveryRuleThatAdmits(t *testing.T) {
	t.Parallel()
	s := startShared(t, onEachAPI(t, "allow-groups: staff", "allow-users: eve", "deny-users: EVE", "deny-groups: interns",
		"grants: eve=2999-01-01T00:00:00Z"))
	withheld := account("many")
	delete(withheld.Claims, "groups")
	withheld.Claims["hasgroups"] = true
	s.idp.SetAccounts(account("ann", "staff"), account("eve", "staff"), account("ian", "staff", "interns"), withheld)

	s.wantEverywhere(http.StatusOK, "", http.MethodGet, "", s.signedIn("ann").Cookies(s.home))
	for _, user := range []string{"eve", "ian"} {
		s.wantEverywhere(http.StatusForbidden, "A deny rule", http.MethodGet, "", s.signedIn(user).Cookies(s.home))
	}
	s.wantRefusalNoted("denied")

	s.settle(sharedGateway + onEachAPI(t, "deny-groups: interns"))
	s.wantEverywhere(http.StatusForbidden, "group overage", http.MethodGet, "", s.signedIn("many").Cookies(s.home))
	s.wantEverywhere(http.StatusOK, "", http.MethodGet, "", s.signedIn("eve").Cookies(s.home))
}

func TestADenyRuleFindsAPersonByEachOfTheirNames(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "site", "prefix: /", "deny-users: oidc:eve, Ian@example.test",
		`deny-groups: ["Temp Staff", "oidc:interns"]`))
	ian := account("ian")
	ian.Claims["email"] = "ian@example.test"
	s.idp.SetAccounts(account("ann", "Staff"), account("eve"), ian, account("tom", "Temp Staff"),
		account("una", "interns"))

	s.signedIn("ann").Get(s.home).Want(http.StatusOK)
	for _, user := range []string{"eve", "ian", "tom", "una"} {
		s.signedIn(user).Get(s.home).Want(http.StatusForbidden, "A deny rule")
	}
}

func TestAReaderCanLookAndIsToldWhyNotMore(t *testing.T) {
	t.Parallel()
	s := startShared(t, onEachAPI(t, "allow-groups: ops", "read-only-groups: staff"))
	s.idp.SetAccounts(account("admin", "ops", "staff"), account("viewer", "staff"), account("other"))
	admin, viewer := s.signedIn("admin").Cookies(s.home), s.signedIn("viewer").Cookies(s.home)

	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodOptions} {
		s.wantEverywhere(http.StatusOK, "", method, "?method=list", viewer)
	}
	s.wantEverywhere(http.StatusForbidden, "may not use", http.MethodGet, "", s.signedIn("other").Cookies(s.home))
	for _, write := range []struct{ method, query, header string }{
		{"POST", "", ""}, {"DELETE", "", ""}, {"PROPPATCH", "", ""},
		{"GET", "?_method=DELETE", ""}, {"GET", "?a=1;%5Fmethod=PUT", ""}, {"GET", "?.method=PUT", ""},
		{"GET", "", "X-Http-Method-Override: DELETE"}, {"GET", "", "X_method_override: PUT"}, {"GET", "",
			"X-Http-Method: PUT"},
		{"GET", "", "Sec-Websocket-Key: dGhlIHNhbXBsZSBub25jZQ=="},
	} {
		header := cmp.Or(write.header, "X-Nothing: 1")
		s.wantEverywhere(http.StatusForbidden, "read-only access", write.method, write.query, viewer, header)
		s.wantEverywhere(http.StatusOK, "", write.method, write.query, admin, header)
	}
	s.wantRefusalNoted("read_only")

	socket := s.browser().Socket(s.home+"/service/ws", admin)
	s.settle(sharedGateway + onEachAPI(t, "read-only-groups: ops"))
	kit.AwaitClose(t, socket)
}

func TestARuleOnClaimsNeedsEachOfThem(t *testing.T) {
	t.Parallel()
	rules := []string{"require-claims: department=finance|audit, device.managed=true", "allow-providers: oidc",
		"allow-machines: oidc:job", "identity-headers: X-Department=claim:department"}
	s := startShared(t, onEachAPI(t, rules...)+app(t, "unkept", "prefix: /unkept", "require-claims: floor=3"),
		"--keep-claims", "department,device.managed", "--allow-machines", "oidc:job")
	with := func(name string, department []string, isManaged bool) devidp.Account {
		a := account(name)
		a.Claims["department"] = department
		a.UserInfo = devidp.Claims{"device": devidp.Claims{"managed": isManaged}}
		return a
	}
	s.idp.SetAccounts(with("ann", []string{"it, ops", "audit"}, true), with("bob", []string{"sales"}, true),
		with("cy", []string{"finance"}, false), account("di"))

	ann := s.signedIn("ann")
	s.wantEverywhere(http.StatusOK, "", http.MethodGet, "", ann.Cookies(s.home))
	told := ann.Get(s.home+"/service", "X-Department: forged").Seen().Header["X-Department"]
	kit.Equal(t, "the claim's header", fmt.Sprint(told), "[it%2C ops,audit]")
	for user, claim := range map[string]string{"bob": "department", "cy": "device.managed", "di": "department"} {
		s.wantEverywhere(http.StatusForbidden, "claim "+claim, http.MethodGet, "", s.signedIn(user).Cookies(s.home))
	}
	s.wantRefusalNoted("missing_claim")
	ann.Get(s.home+"/unkept").Want(http.StatusServiceUnavailable, "add it to --keep-claims")

	job := devidp.Claims{"sub": "job", "aud": s.home}
	s.browser().Get(s.home+"/service", bearer(s.idp.Sign(job))).Want(http.StatusForbidden)
	job["department"], job["device"] = "finance", devidp.Claims{"managed": true}
	s.browser().Get(s.home+"/service", bearer(s.idp.Sign(job))).Want(http.StatusOK)
}

func TestAGrantEndsOnTimeAndClosesItsSockets(t *testing.T) {
	t.Parallel()
	until := func(end time.Time) string {
		return sharedGateway + onEachAPI(t, "allow-groups: ops", "grants: viewer="+end.Format(time.RFC3339Nano))
	}
	s := start(t, until(time.Now().Add(time.Hour)), "--gateway-api")
	admin, viewer := s.signedIn("admin"), s.signedIn("viewer")
	s.wantEverywhere(http.StatusOK, "", http.MethodPost, "", viewer.Cookies(s.home))
	granted, own := viewer.Socket(s.home+"/ingress/ws"), admin.Socket(s.home+"/ingress/ws")

	end := time.Now().Add(2 * time.Second)
	s.settle(until(end))
	kit.AwaitClose(t, granted)
	kit.Equal(t, "the socket closed before the grant's end", time.Now().Before(end), false)
	s.wantEverywhere(http.StatusForbidden, "Your access has ended", http.MethodGet, "", viewer.Cookies(s.home))
	s.wantRefusalNoted("grant_ended")
	kit.Equal(t, "the socket of someone with no need of a grant", kit.Ping(own), nil)
}

func TestABadValueInARuleClosesItsRoute(t *testing.T) {
	t.Parallel()
	cases := map[string]string{
		"grants: viewer=tomorrow\nallow-groups: ops":   "RFC 3339",
		"grants: viewer=2999-01-01\nallow-groups: ops": "RFC 3339",
		"grants: viewer=2999-01-01T00:00:00Z":          "admits that person anyway",
		"grants: a:viewer=2999-01-01T00:00:00Z":        "admits that person anyway",
		"deny-users: temp-*":                           "no wildcards",
		"deny-users: zed ann":                          "commas between",
		"deny-users: zed;ann":                          "commas between",
		"deny-users: partner: ann":                     "commas between",
		`deny-groups: "interns", "temps"`:              "no quotes",
		"max-auth-age: 1d":                             "the largest unit is h",
		"deny-groups: ":                                "the list is empty",
		"deny-users: eve\nauth: none":                  "lets everyone in",
		"require-acr: mfa\nauth: optional":             "lets everyone in",
		"require-acr: mfa key":                         "commas between",
		"max-auth-age: 0":                              "1s or more",
		"require-claims: department":                   "NAME=VALUE",
		"require-claims: department=":                  "NAME=VALUE",
		"require-claims: department!=sales":            "NAME=VALUE",
		"allow-providers: The Partners":                "name of a provider",
		"readonly-groups: staff":                       "gateway/read-only-groups",
		"gatway/require-acr: mfa":                      "gateway/require-acr",
	}
	var manifests string
	paths := map[string]string{}
	for rules := range cases {
		name := fmt.Sprint("app", len(paths))
		paths[rules] = "/" + name
		manifests += app(t, name, append(strings.Split(rules, "\n"), "prefix: /"+name)...)
	}
	s := start(t, manifests+public(t, "site", "prefix: /"), "--keep-claims", "department")
	admin := s.signedIn("admin")
	for rules, problem := range cases {
		admin.Get(s.home+paths[rules]).Want(http.StatusServiceUnavailable, problem)
	}
	admin.Get(s.home + "/other").Want(http.StatusOK)
}
