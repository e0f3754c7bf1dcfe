//go:build e2e

package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// appPolicy is the Service that the recipes are pinned to.
var appPolicy = kit.Service("app", "prefix: /", "allow-groups: ops", "public-paths: /pub",
	"allow-origins: http://ui.example.com", "allow-machines: oidc:"+rig.MachineID,
	"identity-headers: X-Assertion=assertion", "allow-cidrs: 10.244.0.0/17, 127.0.0.0/8") +
	kit.Endpoints("app", rig.AppAddress)

// The balancer is inside the network that the app allows, as it would be in 10.0.0.0/8.
const (
	balancer, insider, outsider = "10.244.0.90", "10.244.0.91", "10.244.200.1"

	trustBalancer = "--entrypoints.web.forwardedheaders.trustedips=" + balancer
)

var traefikKinds = rig.OpenKinds("traefik.io", "v1alpha1",
	"IngressRoute", "IngressRouteTCP", "IngressRouteUDP", "Middleware", "MiddlewareTCP",
	"ServersTransport", "ServersTransportTCP", "TLSOption", "TLSStore", "TraefikService")

func TestEveryFrontGivesTheSameOutcomes(t *testing.T) {
	p := newProvider(t)
	kit.Serve(t, kit.Listen(t, rig.AppAddress), kit.Echo("app"))
	manifests := kit.WriteFile(t.TempDir(), "app.yaml", appPolicy)
	flags := []string{"--manifests", manifests, "--allow-machines", "oidc:" + rig.MachineID, "--trusted-proxies", balancer,
		"--oauth-server"}
	t.Run("gateway", func(t *testing.T) {
		serve(t, p, flags...)
		checkFront(t, front{provider: p, marksPrivate: true})
	})

	serve(t, p, append(flags, "--listen", "off", "--auth-listen", "127.0.0.1:4181")...)
	for name, command := range map[string][]string{
		"traefik3": rig.Traefik(t, "traefik", deployFile("forward-auth/traefik-file.yaml"), trustBalancer),
		"traefik2": rig.Traefik(t, "traefik2", deployFile("forward-auth/traefik-file.yaml"), trustBalancer),
		"nginx":    rig.Nginx(t, deployFile("forward-auth/nginx.conf")),
		"caddy":    rig.Caddy(t, strings.Replace(deployFile("forward-auth/Caddyfile"), "\napps.example.com", "\n"+home, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			rig.Start(t, command...).AwaitStatus(home+"/pub", http.StatusOK)
			checkFront(t, front{provider: p, marksPrivate: !strings.HasPrefix(name, "traefik")})
			checkOtherHostsCookie(t)
			checkBehindBalancer(t)
		})
	}
	t.Run("traefik3 resources", func(t *testing.T) {
		c := rig.NewCluster(t)
		recipe := deployFile("forward-auth/traefik-kubernetes.yaml")
		c.Apply(rig.Namespace("gateway") + traefikKinds + recipe + `---
{apiVersion: v1, kind: Service, metadata: {name: app},
 spec: {type: ExternalName, externalName: app.default.svc, ports: [{port: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: gateway, namespace: gateway},
 spec: {type: ExternalName, externalName: gateway.gateway.svc, ports: [{port: 4181}]}}`)
		traefik := rig.Start(t, append([]string{"KUBECONFIG=" + c.Kubeconfig}, rig.Traefik(t, "traefik", "", trustBalancer,
			"--providers.kubernetescrd.allowexternalnameservices", "--providers.kubernetescrd.allowcrossnamespace")...)...).
			AwaitStatus(home+"/pub", http.StatusOK)
		checkFront(t, front{provider: p})
		checkBehindBalancer(t)

		// The chart's Middleware, which is not pinned, takes the place of the recipe's.
		rendered := rig.Run(t, append(chartWith("traefikMiddleware.enabled=true,networkPolicy.enabled=false"),
			"--namespace", "gateway", "--show-only", "templates/traefik.yaml")...)
		c.Apply(strings.ReplaceAll(rendered, "gateway-private.", "gateway."))
		c.Apply(strings.Replace(recipe, "[{name: app-sign-in}]", "[{name: gateway, namespace: gateway}]", 1))
		admin := signedIn(t, "admin")
		traefik.Await(func() error { // only the recipe's Middleware copies the assertion
			reply := admin.Get(home + "/")
			return cmp.Or(reply.Unless(http.StatusOK), kit.Differ("copied", strings.Contains(reply.Body, "X-Assertion"), false))
		})
		checkCredentials(t, p, admin)
		checkFrontWithAnAgent(t, admin)
		checkBehindBalancer(t)
	})
	t.Run("envoy's contract", func(t *testing.T) {
		kit.Serve(t, kit.Listen(t, "127.0.0.1:80"), envoyStandIn(deployFile("forward-auth/envoy.yaml")))
		checkFront(t, front{provider: p})
	})
	t.Run("ingress-nginx's contract", func(t *testing.T) {
		kit.Serve(t, kit.Listen(t, "127.0.0.1:80"), ingressNginxStandIn(deployFile("forward-auth/ingress-nginx.yaml")))
		checkFront(t, front{provider: p, redirectsEverything: true})
	})
}

func firstLine(t *testing.T, head string) string {
	conn := kit.Dial(t, "127.0.0.1:80")
	kit.Must(fmt.Fprint(conn, head, "\r\n\r\n"))
	return kit.Must(bufio.NewReader(conn).ReadString('\n'))
}

// checkOtherHostsCookie replays a cookie as the app on another host could.
func checkOtherHostsCookie(t *testing.T) {
	const tenant = "tenant.apps.example.com"
	b := kit.NewBrowser(t).Via("80", "127.0.0.1:4181")
	b.SignIn("http://"+tenant+"/_oauth/start?rd=/_oauth/userinfo", "admin").Want(http.StatusOK)
	kit.Contains(t, firstLine(t, "GET "+home+"/ HTTP/1.1\r\nHost: "+tenant+"\r\n"+b.Cookies("http://"+tenant)), "303")
}

// getFrom sends a GET to the front proxy from an address, and returns the whole answer.
func getFrom(t *testing.T, source, path string, headers ...string) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	conn := kit.Must(dialer.DialContext(t.Context(), "tcp", "127.0.0.1:80"))
	defer conn.Close()
	kit.Check(conn.SetDeadline(time.Now().Add(kit.Patience)))
	lines := append([]string{"GET " + path + " HTTP/1.1", "Host: apps.example.com", "Connection: close"}, headers...)
	kit.Must(fmt.Fprint(conn, strings.Join(lines, "\r\n"), "\r\n\r\n"))
	return string(kit.Must(io.ReadAll(conn)))
}

// checkBehindBalancer sends what an HTTP balancer would: the client's headers, with its address added.
func checkBehindBalancer(t *testing.T) {
	const allowed, refused = "HTTP/1.1 200", "HTTP/1.1 403"
	for chain, want := range map[string]string{
		insider:                   allowed,
		outsider + ", " + insider: allowed,
		outsider:                  refused,
		insider + ", " + outsider: refused,
		balancer:                  refused,
	} {
		kit.Equal(t, chain, getFrom(t, balancer, "/pub", "X-Forwarded-For: "+chain)[:len(want)], want)
	}
	kit.Contains(t, getFrom(t, balancer, "/pub"), refused)
	kit.Contains(t, getFrom(t, insider, "/pub"), allowed)
	kit.Contains(t, getFrom(t, outsider, "/pub", "X-Forwarded-For: "+insider), refused)

	const tenant, client = "tenant.apps.example.com", "X-Forwarded-For: " + insider
	b := kit.NewBrowser(t).Via("80", "127.0.0.1:4181")
	b.SignIn("http://"+tenant+"/_oauth/start?rd=/_oauth/userinfo", "admin").Want(http.StatusOK)
	for _, forged := range [][]string{
		{"X-Forwarded-Uri: /pub"},
		{"X-Forwarded-Method: OPTIONS", "Origin: http://ui.example.com", "Access-Control-Request-Method: PUT"},
		{"X-Forwarded-Host: " + tenant, b.Cookies("http://" + tenant)},
	} {
		for _, path := range []string{"/", "/_oauth/userinfo"} {
			kit.Contains(t, getFrom(t, balancer, path, append(forged, client, "Sec-Fetch-Mode: cors")...), "HTTP/1.1 401")
		}
	}
	kit.Contains(t, getFrom(t, balancer, "/_oauth/userinfo", client, signedIn(t, "admin").Cookies(home)), allowed)
}

// checkCredentials holds that an app gets its own cookies and tokens, and none of the gateway's.
func checkCredentials(t *testing.T, p *rig.Provider, admin *kit.Browser) {
	out, session := kit.NewBrowser(t), admin.Cookies(home)
	ours := []string{admin.MintToken(home), p.MachineToken(t, home)}
	for _, path := range []string{"/", "/pub"} {
		seen := out.Get(home+path, session+"; theme=dark; a=b", "Authorization: token own").Seen()
		kit.Equal(t, "the app's cookies", strings.Join(seen.Header["Cookie"], "|"), "theme=dark; a=b")
		kit.Equal(t, "the app's token", strings.Join(seen.Header["Authorization"], "|"), "token own")
		kit.Equal(t, "cookies, of ours alone", out.Get(home+path, session).Seen().Header.Get("Cookie"), "")
		for _, token := range ours {
			for _, name := range []string{"Authorization: Bearer ", "X-Gateway-Token: "} {
				kit.Omits(t, fmt.Sprint(out.Get(home+path, name+token).Seen().Header), token, "{http.")
			}
		}
	}
	large := "large=" + strings.Repeat("x", 7000)
	kit.Equal(t, "a large cookie", out.Get(home+"/pub", "Cookie: "+large).Seen().Header.Get("Cookie"), large)
	// nginx and Caddy send this to the gateway as a path of its own. A check's answer would show the cookies to a script.
	climbing := out.Get(home+"/service/default/app/envoy/..%2F..%2F..%2F..%2F_oauth", session+"; theme=dark")
	kit.Equal(t, "cookies in the answer", climbing.Header.Get("Cookie"), "")
}

type front struct {
	provider *rig.Provider // if set, tokens are tried too
	// redirectsEverything says that any 401 becomes a redirect to /_oauth/start,
	// and that no page explains a refusal.
	redirectsEverything bool
	// marksPrivate says that an answer with no Cache-Control gets one.
	marksPrivate bool
}

func checkFront(t *testing.T, f front) {
	out, admin, viewer := kit.NewBrowser(t), kit.NewBrowser(t), kit.NewBrowser(t)
	background := func(reply kit.Reply) {
		t.Helper()
		if f.redirectsEverything {
			reply = out.Get(reply.Want(http.StatusFound).Location(), kit.Fetch...)
		}
		kit.Equal(t, "cookies set", len(reply.Want(http.StatusUnauthorized).Header["Set-Cookie"]), 0)
	}
	signedOut := func(b *kit.Browser, path string, headers ...string) {
		t.Helper()
		b.Visit(home+path, headers...).Want(http.StatusOK, `name="login"`)
	}
	signedOut(out, "/")
	background(out.Get(home+"/", kit.Fetch...))
	background(out.Do("POST", home+"/", strings.NewReader("x")))

	const deepLink = "/d/x?from=1&to=2&q=a%26b"
	seen := admin.SignIn(home+deepLink, "admin").Seen()
	kit.Equal(t, "deep link", seen.Target, deepLink)
	identity := fmt.Sprint(seen.User(), seen.Header["X-Forwarded-Email"], seen.Header["X-Forwarded-Groups"])
	kit.Equal(t, "identity", identity, "admin[admin@example.test] [ops,staff]")
	kit.Equal(t, "upload", admin.Do("PUT", home+"/", strings.NewReader("body")).Seen().BodyBytes, 4)
	kit.Equal(t, "socket", kit.Ping(admin.Socket(home+"/ws", "Origin: "+home)), nil)
	denied := viewer.SignIn(home+"/", "viewer").Want(http.StatusForbidden)
	if !f.redirectsEverything {
		kit.Contains(t, denied.Body, "signed in as viewer")
	}
	admin.Do("POST", home+"/", strings.NewReader("x"), "Origin: http://other.example.com").Want(http.StatusForbidden)

	forged := []string{"X-Forwarded-User: forged", "X-Forwarded-Email: forged", "X-Forwarded-Groups: forged"}
	for _, reply := range []kit.Reply{out.Get(home+"/pub/x", forged...), admin.Get(home+"/", forged...)} {
		kit.Omits(t, fmt.Sprint(reply.Seen().Header), "forged")
	}
	// Another spelling is refused, or dropped on the way.
	if reply := out.Get(home+"/pub", "X_Forwarded_User: forged"); reply.Status != http.StatusForbidden {
		kit.Omits(t, fmt.Sprint(reply.Seen().Header), "forged")
	}
	signedOut(out, "/", "X-Forwarded-Uri: /pub", "X-Original-Url: "+home+"/pub",
		"X-Forwarded-Host: other.example.com", "X-Forwarded-Method: OPTIONS")
	for _, path := range []string{
		"/pub/../x", "/pub/%2e%2e/x", "/pub/..%2Fx", "/pub../x", "/pub/..;/x", "/x?/pub", "/_oauth/../x", "/_oauthx",
	} {
		kit.Omits(t, out.Get(home+path).Body, `"Backend"`)
		kit.Omits(t, viewer.Get(home+path).Body, `"Backend"`)
	}

	for _, host := range []string{"apps.example.com?/pub", "apps.example.com:80?"} {
		kit.Omits(t, firstLine(t, "GET / HTTP/1.1\r\nHost: "+host), "200")
	}

	preflight := []string{"Origin: http://ui.example.com", "Access-Control-Request-Method: PUT"}
	out.Do("OPTIONS", home+"/", nil, preflight...).Want(http.StatusOK)
	background(out.Get(home+"/",
		append(preflight, "X-Forwarded-Method: OPTIONS", "X-Original-Method: OPTIONS", "Sec-Fetch-Mode: cors")...))

	if f.marksPrivate {
		for path, want := range map[string]string{"/": "private, no-cache", "/reply?Cache-Control=public": "public"} {
			kit.Equal(t, "caching of "+path, strings.Join(admin.Get(home + path).Header["Cache-Control"], "|"), want)
		}
	}
	if f.provider != nil {
		checkFrontWithTokens(t, f, admin)
		checkFrontWithAnAgent(t, admin)
		checkCredentials(t, f.provider, admin)
	}

	copied := admin.Cookies(home)
	atProvider := admin.Visit(home+"/_oauth/logout", "Sec-Fetch-Site: same-origin")
	admin.Follow(admin.Submit(atProvider, "logout", "yes")).Want(http.StatusOK, "You are signed out")
	signedOut(admin, "/")
	signedOut(kit.NewBrowser(t), "/", copied)
}

func checkFrontWithTokens(t *testing.T, f front, admin *kit.Browser) {
	out := kit.NewBrowser(t)
	seen := out.Get(home+"/", "Authorization: Bearer "+f.provider.MachineToken(t, home)).Seen()
	kit.Equal(t, "a machine", seen.User()+"|"+seen.Header.Get("X-Forwarded-Machine"), "|oidc:"+rig.MachineID)
	kit.Contains(t, kit.Payload(seen.Header.Get("X-Assertion")), `"kind":"machine"`, `"aud":"default/app"`)

	seen = out.Get(home+"/", "X-Gateway-Token: "+admin.MintToken(home), "Authorization: token own").Seen()
	kit.Equal(t, "a person", seen.User()+"|"+seen.Header.Get("Authorization"), "admin|token own")
	kit.Omits(t, fmt.Sprint(seen.Header), "gwt_", "{http.")

	for _, forged := range []string{"X-Forwarded-Machine: forged", "X-Forwarded-Client-Id: forged",
		"X-Assertion: forged"} {
		for _, reply := range []kit.Reply{out.Get(home+"/pub/x", forged), admin.Get(home+"/", forged)} {
			if reply.Status != http.StatusForbidden {
				kit.Omits(t, fmt.Sprint(reply.Seen().Header), "forged")
			}
		}
	}
	if !f.redirectsEverything {
		challenge := out.Get(home+"/repo/info/refs", "User-Agent: git/2.39.5", "Accept: */*").Want(http.StatusUnauthorized)
		kit.Contains(t, challenge.Header.Get("WWW-Authenticate"), "Basic")
		challenge = out.Get(home+"/", "Authorization: Bearer "+f.provider.Sign(rig.Claims{"exp": 1}))
		kit.Contains(t, challenge.Want(http.StatusUnauthorized).Header.Get("WWW-Authenticate"), "expired")
	}
}
