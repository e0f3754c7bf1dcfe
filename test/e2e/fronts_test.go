//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// appPolicy is the Service that the recipes are pinned to.
var appPolicy = kit.Service("app", "prefix: /", "allow-groups: ops", "public-paths: /pub",
	"allow-origins: http://ui.example.com", "allow-machines: oidc:"+rig.MachineID,
	"identity-headers: X-Assertion=assertion") + kit.Endpoints("app", rig.AppAddress)

func TestEveryFrontGivesTheSameOutcomes(t *testing.T) {
	p := newProvider(t)
	kit.Serve(t, kit.Listen(t, rig.AppAddress), kit.Echo("app"))
	manifests := kit.WriteFile(t.TempDir(), "app.yaml", appPolicy)
	flags := []string{"--manifests", manifests, "--allow-machines", "oidc:" + rig.MachineID}
	t.Run("gateway", func(t *testing.T) {
		serve(t, p, flags...)
		checkFront(t, front{provider: p})
	})

	serve(t, p, append(flags, "--listen", "off", "--auth-listen", "127.0.0.1:4181")...)
	for name, command := range map[string][]string{
		"traefik3": rig.Traefik(t, "traefik", deployFile("forward-auth/traefik-file.yaml")),
		"traefik2": rig.Traefik(t, "traefik2", deployFile("forward-auth/traefik-file.yaml")),
		"nginx":    rig.Nginx(t, deployFile("forward-auth/nginx.conf")),
		"caddy":    rig.Caddy(t, strings.Replace(deployFile("forward-auth/Caddyfile"), "\napps.example.com", "\n"+home, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			rig.Start(t, command...).AwaitStatus(home+"/pub", http.StatusOK)
			checkFront(t, front{provider: p})
			checkOtherHostsCookie(t)
		})
	}
	t.Run("traefik3 resources", func(t *testing.T) {
		c := rig.NewCluster(t)
		c.Apply(rig.Namespace("gateway") + rig.OpenKinds("traefik.io", "v1alpha1",
			"IngressRoute", "IngressRouteTCP", "IngressRouteUDP", "Middleware", "MiddlewareTCP",
			"ServersTransport", "ServersTransportTCP", "TLSOption", "TLSStore", "TraefikService"))
		c.Apply(deployFile("forward-auth/traefik-kubernetes.yaml") + `---
{apiVersion: v1, kind: Service, metadata: {name: app},
 spec: {type: ExternalName, externalName: app.default.svc, ports: [{port: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: gateway, namespace: gateway},
 spec: {type: ExternalName, externalName: gateway.gateway.svc, ports: [{port: 4181}]}}`)
		rig.Start(t, append([]string{"KUBECONFIG=" + c.Kubeconfig},
			rig.Traefik(t, "traefik", "", "--providers.kubernetescrd.allowexternalnameservices")...)...).
			AwaitStatus(home+"/pub", http.StatusOK)
		checkFront(t, front{provider: p})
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

type front struct {
	provider *rig.Provider // if set, tokens are tried too
	// redirectsEverything says that any 401 becomes a redirect to /_oauth/start,
	// and that no page explains a refusal.
	redirectsEverything bool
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

	if f.provider != nil {
		checkFrontWithTokens(t, f, admin)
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

	for _, forged := range []string{"X-Forwarded-Machine: forged", "X-Assertion: forged"} {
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
