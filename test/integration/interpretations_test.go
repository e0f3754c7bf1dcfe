package integration

import (
	"net/http"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAPathIsRefusedOnlyWhereItsInterpretationsDifferInAccess(t *testing.T) {
	t.Parallel()
	public := func(name, host, prefix string, annotations ...string) string {
		return app(t, name, append(annotations, "host: "+host, "prefix: "+prefix, "auth: none")...)
	}
	// part leads to the Service "one", as the root of one.test does.
	part := func(name string, annotations ...string) string {
		return kit.HTTPRoute(name, "one.test", kit.Rule("/"+name, "one"), append(annotations, "auth: none")...)
	}
	s := start(t, kit.GatewayClass+kit.SharedGateway(kit.Listener("http", "HTTP", "80"))+
		public("root", "a.test", "/")+public("api", "a.test", "/api")+
		public("strip", "a.test", "/strip", "strip-prefix: true")+
		public("limited", "a.test", "/limited", "rate-limit: 100/s")+
		public("office", "a.test", "/office", "allow-cidrs: 192.0.2.0/24")+
		public("down", "a.test", "/down", "maintenance: Back soon")+
		public("moved", "a.test", "/moved", "redirect: /")+
		app(t, "stacked", "allow-cidrs: 192.0.2.0/24")+kit.Ingress("stacked", "a.test", []string{"/stacked"}, "auth: none")+
		public("alone", "b.test", "/alone")+
		app(t, "one")+kit.HTTPRoute("whole", "one.test", kit.Rule("/", "one"), "auth: none")+
		part("plain")+part("login", "rate-limit: 1/m")+part("edited", "request-headers: X-Internal:")+
		part("closed", "allow-cidrs: 192.0.2.0/24")+part("small", "max-body: 1Ki")+part("cut", "strip-prefix: true")+
		kit.HTTPRoute("tested", "one.test", kit.Rule("/closed/x", "one", "queryParams: [{name: a, value: b}]"),
			"auth: none"), "--gateway-api")
	for address, want := range map[[2]string]string{
		{"a.test", "//api/v1"}:            "api //api/v1",
		{"a.test", "/api%2Fv1"}:           "api /api%2Fv1",
		{"a.test", "/api;jsessionid=1"}:   "root /api;jsessionid=1",
		{"a.test", "/api/../page"}:        "root /api/../page",
		{"a.test", "//strip/a%20b"}:       "strip /a%20b",
		{"a.test", "/limited;a"}:          "root /limited;a",
		{"one.test", "/x/../plain"}:       "one /x/../plain",
		{"one.test", "//login"}:           "one //login",
		{"a.test", "//office"}:            "",
		{"a.test", "/office;a"}:           "",
		{"a.test", "//stacked"}:           "",
		{"a.test", "/stacked;a"}:          "",
		{"a.test", "/down;a"}:             "",
		{"a.test", "/moved;a"}:            "",
		{"a.test", "/api/..;/actuator"}:   "",
		{"a.test", "/actuator/..%2Fapi"}:  "",
		{"a.test", "/strip/../strip/a"}:   "",
		{"b.test", "/alone/../secret"}:    "",
		{"one.test", "/login;a"}:          "",
		{"one.test", "/edited;a"}:         "",
		{"one.test", "/plain/..;/small"}:  "",
		{"one.test", "/plain/..;/cut/a"}:  "",
		{"one.test", "/small/..;/plain"}:  "one /small/..;/plain",
		{"one.test", "/closed;a/x?a=b"}:   "",
		{"one.test", "/plain/../closed;"}: "",
	} {
		reply := s.browser().Get(s.on(address[0]) + address[1])
		if want == "" {
			reply.Want(http.StatusBadRequest, "ambiguous")
			continue
		}
		kit.Equal(t, address[1], reply.Seen().Backend+" "+reply.Seen().Target, want)
	}
}

func TestProtectedRoutesShareAPathOnlyIfTheyAdmitTheSamePeople(t *testing.T) {
	t.Parallel()
	s := start(t, app(t, "root", "prefix: /", "allow-groups: ops, staff")+
		app(t, "api", "prefix: /api", "allow-groups: staff, ops", "public-paths: /api/open")+
		app(t, "same", "prefix: /same", "allow-groups: staff, ops")+app(t, "ops", "prefix: /ops", "allow-groups: ops")+
		app(t, "named", "prefix: /named", "allow-groups: ops, staff", "identity-headers: X-Name=user"))
	b := s.signedIn("viewer")
	seen := b.Get(s.home + "//same/v1").Seen()
	kit.Equal(t, "the app and user", seen.Backend+" "+seen.User(), "same viewer")
	s.browser().Get(s.home + "//same/v1").Want(http.StatusSeeOther)
	for _, path := range []string{"/ops;a", "//ops", "/named;a", "//api/open"} {
		b.Get(s.home+path).Want(http.StatusBadRequest, "ambiguous")
		s.browser().Get(s.home + path).Want(http.StatusSeeOther)
	}
}
