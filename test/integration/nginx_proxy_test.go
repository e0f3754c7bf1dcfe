package integration

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

func TestNginxProxyDefaults(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "app", "a.test", "/")+ing(t, "large", "b.test", "/", "proxy-body-size: 0")+
		ing(t, "vhost", "c.test", "/", "upstream-vhost: inner.$host", "proxy-body-size: lots", "proxy-buffer-size: 8k")+
		ing(t, "slow", "d.test", "/", "proxy-read-timeout: 1"))
	s.get("a.test/reply?Server=app", "X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.1", "X-Forwarded-Host: b.test",
		"X-Forwarded-Proto: https", "X-Request-ID: mine", "Proxy: x", "X_Under: 1").Has("Server:").
		Passed("X-Forwarded-For: 127.0.0.1", "X-Real-Ip: 127.0.0.1", "X-Forwarded-Host: a.test:"+kit.Port(s.address),
			"X-Forwarded-Port: "+kit.Port(s.address), "X-Forwarded-Proto: http", "X-Forwarded-Scheme: http", "X-Scheme: http",
			"X-Request-Id: mine", "X-Original-Forwarded-For: 192.0.2.1", "X-Original-Forwarded-Host: b.test",
			"Proxy:", "X_Under:")
	kit.Equal(t, "an ID of our own", len(s.get("a.test/").Seen().Header.Get("X-Request-Id")), 32)
	kit.Equal(t, "Host", s.get("c.test/").Seen().Host, "inner.c.test")
	put := func(address string, size int) kit.Reply {
		return s.browser().Do("PUT", s.url(address), bytes.NewReader(make([]byte, size)), "Expect: 100-continue")
	}
	put("a.test/", 1<<20).Want(http.StatusOK)
	put("a.test/", 1<<20+1).Want(http.StatusRequestEntityTooLarge)
	put("b.test/", 1<<20+1).Want(http.StatusOK)
	put("c.test/", 1<<20+1).Want(http.StatusRequestEntityTooLarge)
	s.get("d.test/hang").Want(http.StatusGatewayTimeout)
	kit.Check(kit.Ping(s.browser().Socket(s.url("a.test/ws"))))
}

func TestNginxEditsOfTheAnswer(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "app", "a.test", "/", "proxy-redirect-from: http://inner/",
		"proxy-redirect-to: https://$host/app/",
		"proxy-cookie-domain: inner a.test", "proxy-cookie-path: / /app/", "custom-headers: default/headers")+
		kit.ConfigMap("headers", "X-Frame-Options", "DENY")+ing(t, "none", "b.test", "/", "custom-headers: default/missing")+
		ing(t, "other/foreign", "c.test", "/", "custom-headers: default/headers"))
	answer := url.Values{
		"Location": {"http://inner/x"}, "Refresh": {"0; url=http://inner/y"}, "X-Frame-Options": {"SAMEORIGIN"},
		"Set-Cookie": {"a=1; Domain=.INNER; Path=/x", "b=Path=/; Domain=x.inner"},
	}
	s.get("a.test/reply?"+answer.Encode()).Has("Location: https://a.test/app/x", "Refresh: 0; url=https://a.test/app/y",
		"Set-Cookie: a=1; Domain=a.test; Path=/app/x | b=Path=/; Domain=x.inner", "X-Frame-Options: DENY")
	s.wantBroken("b.test/", "no ConfigMap")
	s.wantBroken("c.test/", "another namespace")
}

// wantBroken checks that a route is closed, and that its problem has been reported.
func (s *stack) wantBroken(address string, problem ...string) {
	s.t.Helper()
	s.get(address).Want(http.StatusServiceUnavailable, "not set up correctly")
	s.log.Await(s.t, problem...)
}

func TestNginxDefaultBackendAndErrorPages(t *testing.T) {
	t.Parallel()
	failing := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(kit.Must(strconv.Atoi(r.URL.Path[1:])))
	}))
	keys := []string{"default-backend: pages", "custom-http-errors: 404,502,403"}
	s := moved(t, app(t, "pages")+kit.Service("down")+kit.NginxIngress("down", "a.test", "/", keys[0])+
		appAt("app", failing)+kit.NginxIngress("app", "b.test", "/", keys...)+
		appAt("spared", failing)+kit.NginxIngress("spared", "c.test", "/",
		append(keys, "disable-proxy-intercept-errors: true")...)+
		appAt("dead", "127.0.0.1:1")+kit.NginxIngress("dead", "d.test", "/", keys...)+
		ing(t, "far", "e.test", "/", append(keys, "whitelist-source-range: 192.0.2.1", "satisfy: all",
			"enable-cors: true")...))
	s.lands("a.test/x?q pages /x?q", "b.test/404?q=1 pages /?q=1", "b.test/500 500", "c.test/404 404")
	s.get("a.test/x").Passed("X-Code: 503")
	page := s.do("POST", "b.test/404?q=1", "Accept: application/json", "X-Code: forged", "Cookie: _gateway=secret; a=1").
		Passed("X-Code: 404", "X-Format: application/json", "X-Original-Uri: /404?q=1", "X-Namespace: default",
			"X-Ingress-Name: app", "X-Service-Name: app", "X-Service-Port: 80", "Cookie: a=1")
	kit.Equal(t, "method", page.Seen().Method, "POST")
	s.get("d.test/").Passed("X-Code: 502")
	s.get("e.test/").Passed("X-Code: 403")
}

func TestNginxMirror(t *testing.T) {
	t.Parallel()
	var copies kit.Log
	mirror := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(&copies, "%s %s%s %q %q %q;", r.Method, r.Host, r.RequestURI, body, r.Header["Cookie"],
			r.Header["X-Forwarded-User"])
		w.WriteHeader(http.StatusInternalServerError)
	}))
	const target = "mirror-target: http://copy.default.svc"
	s := moved(t, appAt("copy", mirror)+ing(t, "app", homeHost, "/app", target+"$request_uri", "gateway/auth: required")+
		ing(t, "bare", "b.test", "/", target+"/fixed", "mirror-host: other.test", "mirror-request-body: off")+
		ing(t, "closed", "c.test", "/", target+"/closed", "whitelist-source-range: 192.0.2.1")+
		appAt("stuck", backend(t, kit.Echo("stuck")))+ing(t, "quick", "d.test", "/", "mirror-target: http://stuck/hang"))
	s.lands("c.test/ 403", "d.test/ quick")
	b := s.signedIn("admin")
	sent := b.Do("PUT", s.home+"/app/x?q", strings.NewReader("body"))
	kit.Equal(t, "what the app got", fmt.Sprint(sent.Seen().BodyBytes, sent.Seen().User()), "4admin")
	b.Do("PUT", s.url("b.test/x"), strings.NewReader("body"), "Cookie: a=1").Want(http.StatusOK)
	copies.Await(t, `PUT copy.default.svc/app/x?q "body" [] [];`, `PUT other.test/fixed "" ["a=1"] [];`)
	kit.Omits(t, copies.String(), "closed")
}

func TestNginxCORS(t *testing.T) {
	t.Parallel()
	const origin = "Access-Control-Allow-Origin:"
	s := moved(t, ing(t, "any", "a.test", "/", append(basicKeys, "enable-cors: true")...)+
		kit.Secret("users", "auth", annsLine)+
		ing(t, "some", "b.test", "/", "enable-cors: true", "cors-allow-origin: https://*.x.test, http://y.test:81",
			"cors-allow-credentials: false", "cors-allow-methods: GET", "cors-allow-headers: *", "cors-expose-headers: X-A",
			"cors-max-age: 5")+
		ing(t, "bad", "c.test", "/", "enable-cors: true", "cors-allow-origin: x.test")+
		ing(t, "idle", "d.test", "/", "cors-allow-origin: https://a.x.test")+
		ing(t, "ours", "e.test", "/", "enable-cors: true", "gateway/auth: required"))
	s.do("OPTIONS", "a.test/").Want(http.StatusNoContent).Has(origin+"*", "Access-Control-Allow-Credentials: true",
		"Access-Control-Allow-Methods: GET, PUT, POST, DELETE, PATCH, OPTIONS", "Access-Control-Max-Age: 1728000")
	s.get("a.test/", "Origin: https://z.test").Want(http.StatusUnauthorized).Has(origin + "*")
	listed := s.get("b.test/reply?Access-Control-Allow-Origin=app", "Origin: https://A.x.test").
		Has(origin+"https://A.x.test", "Access-Control-Allow-Credentials:", "Access-Control-Allow-Methods: GET",
			"Access-Control-Expose-Headers: X-A", "Access-Control-Max-Age: 5")
	kit.Contains(t, listed.Header.Get("Access-Control-Allow-Headers"), "Authorization")
	s.do("OPTIONS", "b.test/", "Origin: http://y.test:81").Want(http.StatusNoContent)
	for _, other := range []string{"https://a.b.x.test", "https://x.test", "http://y.test", "xhttp://y.test:81"} {
		s.do("OPTIONS", "b.test/reply?Access-Control-Allow-Origin=app", "Origin: "+other).Want(http.StatusOK).Has(origin +
			"app")
	}
	s.get("c.test/", "Origin: https://z.test").Has(origin)
	s.get("d.test/", "Origin: https://a.x.test").Has(origin)
	s.do("OPTIONS", "e.test/", "Origin: https://z.test", "Access-Control-Request-Method: PUT").
		Want(http.StatusForbidden).Has(origin)
}

func TestNginxSnippets(t *testing.T) {
	t.Parallel()
	s := moved(t, ing(t, "app", "a.test", "/", `configuration-snippet: # the first line
			more_set_headers "X-Set: $host" 'X-Gone:'; # a comment; with "quotes
			add_header X-Added one; add_header X-Always "a b" always;
			proxy_set_header X-Path $uri; proxy_set_header X-Dropped ""; proxy_set_header X-Cookie $http_cookie;
			proxy_set_header X-Token "$http_x_gateway_token$cookie__gateway$http_authorization";
			proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";
			if ($request_method !~ ^(GET|PUT)$) { return 405; }
			if ($http_user_agent ~* "(bad)bot" ) { return 403 "no $1"; }
			if ($http_x_close) { return 444; }
			if ($http_x_move = "a b") { return https://new.test$request_uri; }
			rewrite ^/old/(.*) /new/$1 permanent; rewrite /drop https://new.test/? permanent;`,
		`server-snippet: add_header X-Host 1; more_set_headers "X-All: 1"; proxy_set_header X-Ignored 1;
			location = /robots.txt { return 200 "none"; } location /secret { deny all; }
			location ~* \.php$ { return 410; } location ^~ /firm { return 402; }`)+
		ing(t, "beside", "a.test", "/beside /secret/longer")+
		ing(t, "host", "b.test", "/a", "server-snippet: allow 192.0.2.1; deny all;")+
		ing(t, "own", "b.test", "/own", "configuration-snippet: deny 192.0.2.2;")+
		ing(t, "moved", "c.test", "/a", "server-snippet: return 301 https://new.test$request_uri;"))
	s.get("a.test/a%0Ab/reply?X-Set=app&X-Gone=app&X-Added=app", "X-Dropped: 1", "Cookie: _gateway=s; a=1",
		"X-Gateway-Token: s", "Authorization: Bearer gwt_s").
		Has("X-Set: a.test", "X-Gone:", "X-Added: app | one", "X-Always: a b", "X-Host:", "X-All: 1").
		Passed("X-Path: /a%0Ab/reply", "X-Dropped:", "X-Cookie: a=1", "X-Token:", "X-Ignored:")
	s.do("POST", "a.test/").Want(http.StatusMethodNotAllowed).Has("X-Set: a.test", "X-Added:", "X-Always: a b")
	s.get("a.test/", "User-Agent: a BadBot").Want(http.StatusForbidden,
		"no Bad").Has("Content-Type: text/plain; charset=utf-8")
	s.get("a.test/", "X-Close: 1").Want(0)
	s.get("a.test/", "X-Close: 0").Want(http.StatusOK)
	s.get("a.test/x?q", "X-Move: a b").Redirects(http.StatusFound, "https://new.test/x?q")
	s.get("a.test/old/a%20b?q=1").Redirects(http.StatusMovedPermanently, s.url("a.test/new/a%20b?q=1"))
	s.get("a.test/x/drop?q=1").Redirects(http.StatusMovedPermanently, "https://new.test/")
	s.get("a.test/robots.txt").Want(http.StatusOK, "none").Has("X-Set:")
	s.get("a.test/beside").Has("X-Host: 1", "X-All: 1", "X-Set:")
	s.get("c.test/other?q").Redirects(http.StatusMovedPermanently, "https://new.test/other?q")
	s.lands("a.test/OLD/x app", "a.test/secrets 403", "a.test/secret/longer beside", "a.test/beside/x.PHP 410",
		"a.test/firm/x.php 402", "a.test/x/../secret 400", "b.test/a 403", "b.test/own own")
}

func TestWhatCannotBeHonouredClosesTheIngress(t *testing.T) {
	t.Parallel()
	cases := map[string]string{
		"configuration-snippet: add_header A b;\nlimit_except GET { deny all; }": `line 2, \"limit_except\"`,
		"configuration-snippet: if ($uri = /a) { return 403; }":                  "only an if on the method",
		"configuration-snippet: rewrite ^/(?!a) /b permanent;":                   "look-around",
		"configuration-snippet: proxy_set_header X-Forwarded-User admin;":        "who is signed in",
		"configuration-snippet: add_header Set-Cookie _gateway=x;":               "cookie is the gateway's",
		"configuration-snippet: add_header A $document_root;":                    "$document_root",
		"server-snippet: deny all":                                               "is not ended",
		"enable-modsecurity: true":                                               "enable-modsecurity may restrict",
		"stream-snippet: server {}":                                              "stream-snippet may restrict",
		"auth-type: digest":                                                      "only basic",
		"auth-secret: users":                                                     "guards nothing without",
		"whitelist-source-range: office":                                         "CIDR block",
		"limit-rps: many":                                                        "whole number",
		"backend-protocol: FCGI":                                                 "FCGI",
		"upstream-vhost: a b":                                                    "write a host name",
		"auth-url: http://169.254.169.254/":                                      "link-local",
		"auth-url: http://auth.missing.svc/":                                     "no Service",
		"auth-tls-secret: other/ca":                                              "another namespace",
	}
	manifests, keys := ing(t, "control", "control.test", "/", "enable-modsecurity: false"), slices.Sorted(maps.Keys(cases))
	for i, key := range keys {
		manifests += ing(t, fmt.Sprint("app", i), fmt.Sprint(i, "x.test"), "/", key)
	}
	s := moved(t, manifests)
	s.lands("control.test/ control")
	for i, key := range keys {
		s.wantBroken(fmt.Sprint(i, "x.test/"), cases[key])
	}
}
