//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/internal/request/urlpath"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

var asNginx = []string{"--ingress-dialect", "nginx", "--ingress-auth", "none"}

func serveFiles(t *testing.T, manifests string, flags ...string) *rig.Gateway {
	return serve(t, nil, append([]string{"--manifests", kit.WriteFile(t.TempDir(), "all.yaml", manifests)}, flags...)...)
}

// TestPathsAndRewritesAgreeWithNginx gives real nginx the locations that ingress-nginx makes of the same Ingresses.
func TestPathsAndRewritesAgreeWithNginx(t *testing.T) {
	var manifests string
	locations := map[string]string{}
	add := func(name, host, path, rewrite string, annotations []string, places ...string) {
		address := echo(t, name) + ":8080"
		manifests += kit.Service(name) + kit.Endpoints(name, address) + kit.NginxIngress(name, host, path, annotations...)
		for _, place := range places {
			locations[host] += fmt.Sprintf("location %s { %s proxy_pass http://%s; }\n", place, rewrite, address)
		}
	}
	regexp := func(name, path, target string) { // the longest first
		add(name, "regexp.test", path, fmt.Sprintf(`rewrite "(?i)%s" %s break;`, path, target),
			[]string{"rewrite-target: " + target}, `~* "^`+path+`"`)
	}
	regexp("strip", "/app(/|$)(.*)", "/$2")
	regexp("swap", "/a/([^/]+)/(b)", "/v/$2/$1")
	regexp("whole", "/b[0-9]+$", "/fixed")
	add("rest", "regexp.test", "/b", "", nil, `~* "^/b/"`, `~* "^/b"`)
	add("other", "regexp.test", "/", "", nil, `~* "^/"`)
	add("prefix", "plain.test", "/a /a/b", "", nil, "/a/", "= /a", "/a/b/", "= /a/b")
	add("exact", "plain.test", "=/b", "", nil, "= /b")
	add("folder", "plain.test", "/app/", "", nil, "/app/")
	add("root", "plain.test", "/", "", nil, "/")
	var servers string
	for host, text := range locations {
		servers += "server { listen 127.0.0.1:81; server_name " + host + "; port_in_redirect off;\n" + text + "}\n"
	}
	rig.Start(t, rig.Nginx(t, servers)...).AwaitPort("127.0.0.1:81")
	serveFiles(t, manifests, asNginx...)

	outcome := func(reply kit.Reply) string {
		if reply.Status != http.StatusOK {
			return fmt.Sprint(reply.Status, reply.Header.Get("Location"))
		}
		return reply.Seen().Backend + " " + reply.Seen().Target
	}
	pieces := strings.Fields(`a b app APP b1 B22 x a b app %61 a%20b %3F %25 %2F %23 %C3%A9
		. .. a.b a;b a+b %2B ~ (a) %22 %7C`)
	random, b, compared := rand.New(rand.NewPCG(15, 16)), kit.NewBrowser(t), 0
	const rounds = 3000
	for i := range rounds {
		target := "/"
		for range 1 + random.IntN(4) {
			target += pieces[random.IntN(len(pieces))] + []string{"/", "/", "/", "", "", "//"}[random.IntN(6)]
		}
		address := "http://" + []string{"plain.test", "regexp.test"}[i%2] + target + []string{"", "?q=%2F&r"}[random.IntN(2)]
		ours, theirs := b.Get(address), b.Via("80", "127.0.0.1:81").Get(address, "Connection: close")
		if ours.Status == http.StatusBadRequest && !urlpath.IsPlain(target) {
			continue // an ambiguous path is refused
		}
		compared++
		kit.Equal(t, address, outcome(ours), outcome(theirs))
	}
	kit.Between(t, "paths that were compared", compared, rounds*3/4, rounds)
}

func TestOAuth2ProxyBehindAuthURL(t *testing.T) {
	listener := kit.Listen(t, rig.PodIP()+":8080")
	provider := devidp.New("http://"+listener.Addr().String(), devidp.Account{Name: "ann", Claims: devidp.Claims{
		"email": "ann@example.test", "email_verified": true,
	}})
	kit.Serve(t, listener, provider)
	address := rig.PodIP() + ":4180"
	rig.Start(t, strings.Fields(fmt.Sprintf(`oauth2-proxy --provider oidc --oidc-issuer-url %s --client-id %s
		--client-secret %s --code-challenge-method S256 --email-domain * --cookie-secret %s --cookie-secure=false
		--set-xauthrequest --reverse-proxy --skip-auth-route ^/public --whitelist-domain shop.test
		--upstream static://200 --http-address %s`,
		provider.Issuer, devidp.ClientID, devidp.ClientSecret, rig.CookieSecret, address))...).AwaitPort(address)
	keys := func(authURL string) []string {
		return []string{"auth-url: " + authURL, "auth-signin: http://$host/oauth2/start?rd=$escaped_request_uri",
			"auth-response-headers: X-Auth-Request-Email"}
	}
	serveFiles(t, kit.Service("sso/proxy")+kit.Endpoints("sso/proxy", address)+
		kit.NginxIngress("sso/proxy", "shop.test", "/oauth2")+
		app(t, "routed")+kit.NginxIngress("routed", "shop.test", "/", keys("http://$host/oauth2/auth")...)+
		app(t, "direct")+kit.NginxIngress("direct", "shop.test", "/direct",
		keys("http://proxy.sso.svc.cluster.local/oauth2/auth")...)+
		app(t, "remote")+kit.NginxIngress("remote", "shop.test", "/remote",
		keys("http://"+address+"/oauth2/auth")...), asNginx...)
	for _, path := range []string{"/cart?a=1&b=2", "/direct/x", "/remote/x"} {
		b := kit.NewBrowser(t)
		b.Get("http://shop.test"+path, "X-Forwarded-Uri: /public").Want(http.StatusFound)
		kit.Equal(t, "where sign-in ends", b.SignIn("http://shop.test"+path, "ann").Seen().Target, path)
		b.Get("http://shop.test"+path, "X-Auth-Request-Email: forged").Passed("X-Auth-Request-Email: ann@example.test")
		b.Get("http://shop.test/oauth2/sign_out")
		b.Get("http://shop.test" + path).Want(http.StatusFound)
	}
}

func TestNoNameLeadsAnAuthURLToLoopback(t *testing.T) {
	server, remote := kit.NewPod(t, "127.0.0.1:8081"), kit.NewPod(t, rig.PodIP()+":8081")
	named := func(name, host string) string {
		authServer := fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s-auth},\n"+
			" spec: {type: ExternalName, externalName: %s, ports: [{port: 8081}]}}\n", name, host)
		return app(t, name) + kit.NginxIngress(name, name+".test", "/", "auth-url: http://"+name+"-auth:8081/") + authServer
	}
	g := serveFiles(t, named("near", "localhost")+named("far", strings.TrimSuffix(remote.Address, ":8081")),
		append([]string{"--allow-external-name"}, asNginx...)...)
	kit.NewBrowser(t).Get("http://far.test/").Want(http.StatusOK)
	kit.NewBrowser(t).Get("http://near.test/").Want(http.StatusInternalServerError)
	g.Log.Await(t, "loopback or link-local")
	kit.Equal(t, "calls", server.Requests.Load(), 0)
}

func TestPsqlThroughSNI(t *testing.T) {
	data := rig.NewPostgresFolder(t)
	certificate := kit.Issue("postgres", "db.test")
	kit.Check(os.WriteFile(data+"/server.key", []byte(certificate.KeyPEM), 0o600))
	kit.WriteFile(data, "server.crt", certificate.PEM)
	kit.WriteFile(data, "pg_hba.conf", "hostssl all all all trust\n")
	postgres := rig.StartPostgres(t, data, "-c", "ssl=on")
	service := kit.Service("db", "auth: none", "sni.shared: db.test", "listener.own: db", "sni.own: db.test")
	serveFiles(t, service+kit.Endpoints("db", postgres)+app(t, "web", "host: web.test", "auth: none"),
		append(kit.Issue("web", "web.test").Flags(t.TempDir()), "--url", "https://apps.example.com",
			"--tls-listen", "127.0.0.1:443", "--listener", "db=tcp://127.0.0.1:5432")...)
	psql := func(settings string) []string {
		return []string{"psql", "-Atc", "select 6*7", settings + " hostaddr=127.0.0.1 user=ann dbname=postgres " +
			"sslrootcert=" + kit.WriteFile(t.TempDir(), "ca.crt", kit.CA().PEM)}
	}
	for _, settings := range []string{"port=443", "port=5432 sslmode=verify-full",
		"port=443 sslmode=require sslnegotiation=direct"} {
		kit.Contains(t, rig.Run(t, psql("host=db.test "+settings)...), "42")
	}
	kit.Contains(t, rig.Start(t, psql("host=web.test port=443 sslmode=require")...).Failure(), "connection to server")
	kit.NewBrowser(t).Get("https://web.test/").Want(http.StatusOK)
}

func TestBesideAnotherControllerOnARealCluster(t *testing.T) {
	c := rig.NewCluster(t)
	named := func(entries ...string) string {
		return kit.Secret("users", "ann", "{PLAIN}"+entries[0]) + kit.ConfigMap("headers", "X-Version", entries[1])
	}
	c.Apply(named("first", "1") + app(t, "shop") + kit.NginxIngress("shop", "shop.test", "/",
		"auth-type: basic", "auth-secret: users", "auth-secret-type: auth-map", "custom-headers: default/headers"))
	serve(t, nil, append([]string{"--kubeconfig", c.Kubeconfig}, asNginx...)...)
	b := kit.NewBrowser(t)
	b.Get("http://shop.test/", kit.Basic("ann", "first")).Want(http.StatusOK).Has("X-Version: 1")
	c.Apply(named("second", "2") + app(t, "next") +
		kit.NginxIngress("next", "shop.test", "/", "canary: true", "canary-weight: 100"))
	kit.Eventually(t, func() error {
		reply := b.Get("http://shop.test/", kit.Basic("ann", "second"))
		return cmp.Or(reply.Unless(http.StatusOK, `"next"`), kit.Differ("version", reply.Header.Get("X-Version"), "2"))
	})
	b.Get("http://shop.test/", kit.Basic("ann", "first")).Want(http.StatusUnauthorized)
	kit.Contains(t, c.Get(ingressPath+"shop"), `"status":{"loadBalancer":{}}`)
}
