package integration

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestAnIngressMayNameOnlyTheSecretsThatAreShared(t *testing.T) {
	t.Parallel()
	ca := kit.NewCA("clients", nil)
	manifests := func(users string) string {
		return kit.Secret("common/users", "auth", users) + kit.Secret("common/users-of-hr", "auth", annsLine) +
			kit.Secret("common/ca-1", "ca.crt", ca.PEM) +
			ing(t, "basic", "a.test", "/", "auth-type: basic", "auth-secret: common/users") +
			ing(t, "unshared", "b.test", "/", "auth-type: basic", "auth-secret: common/users-of-hr") +
			ing(t, "mutual", "c.test", "/", "auth-tls-secret: common/ca-1") +
			ing(t, "borrower", "d.test", "/", "proxy-ssl-secret: common/ca-1")
	}
	s, _ := movedTLS(t, manifests(annsLine), "--shared-secrets", "common/users,common/ca-*")
	s.lands("a.test/ 401", "c.test/ 400")
	s.get("a.test/", ann).Want(http.StatusOK)
	b := s.browser()
	b.TLS().InsecureSkipVerify = true
	b.TLS().Certificates = []tls.Certificate{ca.IssueClient("ann").Pair}
	b.Get(s.url("c.test/")).Want(http.StatusOK)
	s.wantBroken("b.test/", "add it to --shared-secrets")
	s.wantBroken("d.test/", `proxy-ssl-secret is \"common/ca-1\": it is in another namespace`)

	s.apply(manifests("bob:{PLAIN}secret"))
	kit.Eventually(t, func() error { return s.get("a.test/", ann).Unless(http.StatusUnauthorized) })
}

func TestAnAuthSnippetSparesSomeRequestsTheCheck(t *testing.T) {
	t.Parallel()
	const asks = "auth-url: http://auth/"
	server := &authServer{}
	s := moved(t, appAt("auth", backend(t, server))+kit.Secret("users", "auth", annsLine)+
		ing(t, "app", "a.test", "/", asks, "auth-response-headers: X-User",
			`auth-snippet: if ($request_method = "OPTIONS") { return 202; }`)+
		ing(t, "both", "b.test", "/", append(basicKeys, asks, "auth-snippet: if ($http_x_probe) { return 200; }")...)+
		ing(t, "path", "c.test", "/", asks, "auth-snippet: if ($request_uri ~ ^/open) { return 200; }")+
		ing(t, "refuses", "d.test", "/", asks, "auth-snippet: if ($request_method = PUT) { return 403; }"))
	s.do("OPTIONS", "a.test/", "X-User: forged").Passed("X-User:")
	s.get("b.test/", "X-Probe: 1", ann).Want(http.StatusOK)
	s.get("b.test/", "X-Probe: 1").Want(http.StatusUnauthorized)
	kit.Equal(t, "calls", server.calls.Load(), 0)
	s.get("b.test/", ann).Want(http.StatusUnauthorized)
	s.get("a.test/").Want(http.StatusUnauthorized)
	s.get("a.test/", "X-Answer: 200 X-User=ann").Passed("X-User: ann")
	s.wantBroken("c.test/open", "only an if on the method")
	s.wantBroken("d.test/", "only a 2xx is supported there")
}

func TestTheSignInURLHasTheSnippetsVariables(t *testing.T) {
	t.Parallel()
	s := moved(t, appAt("auth", backend(t, &authServer{}))+ing(t, "app", "a.test", "/", "auth-url: http://auth/",
		"auth-signin: https://sso.test/?rd=1&error=$error&count=$count",
		"configuration-snippet: auth_request_set $error $upstream_http_x_error;",
		"auth-snippet: auth_request_set $count $upstream_http_x_count;"))
	s.get("a.test/", "X-Answer: 401 X-Error=late&X-Count=2").
		Redirects(http.StatusFound, "https://sso.test/?rd=1&error=late&count=")
}

func TestSnippetsSetVariablesAndHideHeaders(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "app", "a.test", "/", "enable-cors: true", `configuration-snippet: add_header X-Last $word;
			set $word "first"; if ($request_method = PUT) { return 200 $word; } set $word "$word on $host";
			proxy_hide_header x-frame-options; add_header X-Frame-Options SAMEORIGIN;
			proxy_hide_header Access-Control-Allow-Origin; more_clear_headers X-Powered-By;`,
		"server-snippet: proxy_hide_header X-Inner; ssl_verify_client off; proxy_buffers 4 8k;")+
		ing(t, "beside", "a.test", "/beside")+
		ing(t, "steers", "b.test", "/", "configuration-snippet: set $proxy_upstream_name other-app-80;")+
		ing(t, "query", "c.test", "/", "configuration-snippet: set $args role=guest;")+
		ing(t, "verifies", "d.test", "/", "server-snippet: ssl_verify_client on;"))
	const reply = "reply?X-Frame-Options=DENY&X-Inner=1&X-Powered-By=app"
	s.get("a.test/"+reply).Has("X-Last: first on a.test", "X-Frame-Options: SAMEORIGIN", "X-Inner: 1", "X-Powered-By:",
		"Access-Control-Allow-Origin: *")
	kit.Equal(t, "the text", s.do("PUT", "a.test/").Body, "first")
	s.get("a.test/beside/"+reply).Has("X-Frame-Options: DENY", "X-Inner:", "X-Powered-By: app")
	s.wantBroken("b.test/", "$proxy_upstream_name may steer nginx")
	s.wantBroken("c.test/", "$args may steer nginx")
	s.wantBroken("d.test/", "ssl_verify_client")
}

func TestAnAppKeepsOAuth2ProxysHeadersUnderTheGatewaysSignIn(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "app", homeHost, "/app", "auth-url: http://oauth2-proxy/oauth2/auth",
		"auth-response-headers: X-Auth-Request-User, X-Auth-Request-Preferred-Username, X-Auth-Request-Email, "+
			"X-Auth-Request-Groups, X-Auth-Request-Access-Token",
		`configuration-snippet: auth_request_set $email $upstream_http_x_auth_request_email;
			auth_request_set $token $upstream_http_x_auth_request_access_token;
			proxy_set_header X-Email $email; proxy_set_header Authorization "Bearer $token";`,
		"gateway/auth: required", "gateway/allow-groups: ops", "gateway/public-paths: /app/open",
		"gateway/identity-headers: X-Subject=subject, X-Auth-Request-Groups=user"))
	forged := []string{"X-Email: forged", "X-Auth-Request-User: forged", "X-Auth-Request-Access-Token: forged"}
	reply := s.signedIn("admin").Get(s.home+"/app", forged...)
	subject := reply.Seen().Header.Get("X-Subject")
	kit.Equal(t, "there is a subject", subject != "", true)
	reply.Passed("X-Auth-Request-User: "+subject, "X-Auth-Request-Preferred-Username: admin",
		"X-Auth-Request-Email: admin@example.test", "X-Email: admin@example.test", "X-Auth-Request-Groups: admin",
		"X-Auth-Request-Access-Token:", "Authorization:")
	s.get(homeHost+"/app/open", forged...).Passed("X-Email:", "X-Auth-Request-User:")
	s.log.Await(t, "takes X-Auth-Request-Access-Token from the auth server", "takes Authorization from the auth server")
	kit.Omits(t, s.log.String(), "takes X-Email", "takes X-Auth-Request-Groups")
}

func TestACanaryPairsWithAnyPathThatIsAPrefix(t *testing.T) {
	t.Parallel()
	canary := []string{"canary: true", "canary-weight: 100"}
	loose := strings.ReplaceAll(ing(t, "primary", "a.test", "/a"), "Prefix", "ImplementationSpecific")
	s := moved(t, loose+ing(t, "canary", "a.test", "/a", canary...)+
		ing(t, "other", "b.test", "/a")+ing(t, "exact", "b.test", "=/a", canary...))
	s.lands("a.test/a/x canary", "b.test/a other")
}

func TestAnEndpointThatIsANameNeedsTheOperatorsWord(t *testing.T) {
	t.Parallel()
	byName := strings.NewReplacer("IPv4", "FQDN", "127.0.0.1", "localhost")
	manifests := byName.Replace(app(t, "app", "host: a.test", "auth: none"))
	start(t, manifests, "--allow-external-name").lands("a.test/ app")
	s := start(t, manifests)
	s.lands("a.test/ 503")
	s.log.Await(t, "of type FQDN", "--allow-external-name")
}
