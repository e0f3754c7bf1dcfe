//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

func (w *workload) oauth2Proxy() (proxy, check target) {
	address, origin := w.next()
	proxy = w.start("oauth2-proxy, signed in", origin, strings.Fields(fmt.Sprintf(`oauth2-proxy --provider oidc
		--oidc-issuer-url %s --client-id %s --client-secret %s
		--code-challenge-method S256 --redirect-url %s/oauth2/callback
		--email-domain * --allowed-group staff
		--cookie-secret %s --cookie-secure=false --session-cookie-minimal
		--request-logging=false --auth-logging=false --set-xauthrequest
		--upstream http://%s --%s-address %s %s`,
		w.issuer, devidp.ClientID, devidp.ClientSecret, origin, rig.CookieSecret, w.backend, w.scheme, address,
		w.ifTLS("--http-address - --tls-cert-file $cert --tls-key-file $key"))))
	proxy.cookies = signIn(w.b, kit.NewBrowser(w.b), origin+"/oauth2/start", w.sessions)
	return proxy, w.asCheck(proxy, "oauth2-proxy", origin+"/oauth2/auth", http.StatusAccepted)
}

// nginx asks check about each request, if that is not nil.
func (w *workload) nginx(name string, check *target) target {
	address, origin := w.next()
	var upstream, guard string
	if check != nil {
		to := kit.Must(url.Parse(check.url))
		upstream = "upstream auth { server 127.0.0.1:" + to.Port() + "; keepalive 256; keepalive_requests 100000000; }"
		guard = `auth_request /check; location = /check { internal; proxy_pass http://auth` + to.Path + `;
			proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass_request_body off; }`
	}
	t := w.start(name, origin, rig.Nginx(w.b, fmt.Sprintf(`
		upstream app { server %s; keepalive 256; keepalive_requests 100000000; }
		%s
		server {
			listen %s %s; %s
			proxy_http_version 1.1;
			proxy_set_header Connection ""; proxy_set_header Host $http_host;
			proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Proto $scheme;
			proxy_buffers 16 64k; proxy_max_temp_file_size 0;
			location / { proxy_pass http://app; }
			%s
		}`,
		w.backend, upstream, address, w.ifTLS("ssl http2; ssl_certificate $cert; ssl_certificate_key $key"), guard,
		w.ifLogging("access_log /dev/stdout;")+w.forOtherRoutes("location /NAME { proxy_pass http://app; }\n"))))
	if check != nil {
		t.cookies, t.processes = check.cookies, append(t.processes, check.processes...)
	}
	return t
}

func (w *workload) caddy() target {
	_, origin := w.next()
	return w.start("Caddy", origin, rig.Caddy(w.b, fmt.Sprintf(`%s {
		bind 127.0.0.1
		%s
		reverse_proxy %s {
			transport http {
				keepalive_idle_conns_per_host 256
			}
		}
	}`, origin, w.ifTLS("tls $cert $key"), w.backend)))
}

// traefik asks check about each request, if that is not nil.
func (w *workload) traefik(name string, check *target, flags ...string) target {
	address, origin := w.next()
	var middlewares, chain string
	if check != nil {
		middlewares = fmt.Sprintf(
			"middlewares: {auth: {forwardAuth: {address: %q, authResponseHeaders: [X-Forwarded-User]}}},",
			check.url)
		chain = "auth"
	}
	// It tries routers in turn. The one that is asked for comes first, which is its best case.
	routers := w.forOtherRoutes(fmt.Sprintf("NAME: {rule: \"PathPrefix(`/NAME`)\", service: app, %s},\n",
		w.ifTLS("tls: {}")))
	flags = append(flags, strings.Fields(w.ifLogging("--accesslog.format=json"))...)
	t := w.start(name, origin, rig.Traefik(w.b, "traefik", fmt.Sprintf(`{%s http: {%s
 routers: {%s app: {rule: "PathPrefix(%s)", priority: 1000, service: app, %s middlewares: [%s]}},
 services: {app: {loadBalancer: {servers: [{url: "http://%s"}]}}}}}`,
		w.ifTLS("tls: {certificates: [{certFile: $cert, keyFile: $key}]},"),
		middlewares, routers, "`/`", w.ifTLS("tls: {},"), chain, w.backend),
		append(flags, "--entrypoints.web.address="+address, "--serverstransport.maxidleconnsperhost=256")...))
	if check != nil {
		t.cookies, t.processes = check.cookies, append(t.processes, check.processes...)
	}
	t.processes[0].Await(func() error {
		return kit.NewBrowser(w.b).Get(t.url, "Cookie: "+t.cookies[0]).Unless(http.StatusOK)
	})
	return t
}

// apache runs as one process with mod_auth_openidc, which keeps its sessions in shared memory.
func (w *workload) apache() target {
	address, origin := w.next()
	tree, folder := rig.Path(".tools/apache2-bin"), w.b.TempDir()
	var modules string
	for _, name := range strings.Fields("mpm_event authn_core authz_core authz_user proxy proxy_http auth_openidc") {
		modules += fmt.Sprintf("LoadModule %s_module %s/usr/lib/apache2/modules/mod_%[1]s.so\n", name, tree)
	}
	config := kit.WriteFile(folder, "httpd.conf", modules+strings.Join([]string{
		"Listen " + address, "ServerName " + host, "PidFile pid", "DefaultRuntimeDir .", "ErrorLog |/bin/cat",
		"ThreadLimit 128", "ThreadsPerChild 128", "MaxRequestWorkers 128", "MaxKeepAliveRequests 0", "KeepAliveTimeout 600",
		"OIDCProviderMetadataURL " + w.issuer + "/.well-known/openid-configuration",
		"OIDCClientID " + devidp.ClientID, "OIDCClientSecret " + devidp.ClientSecret, "OIDCPKCEMethod S256",
		"OIDCRedirectURI " + origin + "/callback", "OIDCCryptoPassphrase " + rig.CookieSecret,
		"OIDCSessionType server-cache:persistent", "OIDCSessionInactivityTimeout 7200", "OIDCUnAuthAction auth true",
		"ProxyPass / http://" + w.backend + "/", "<Location />", "AuthType openid-connect", "Require claim groups:staff",
		"</Location>",
	}, "\n"))
	libraries := strings.Join(kit.Must(filepath.Glob(tree+"/usr/lib/*-linux-gnu")), ":")
	// It refuses to run as root, which is who we are in the namespace.
	t := w.start("Apache with mod_auth_openidc, signed in", origin, []string{
		"unshare", "--user", "--map-user=1000", "--map-group=1000",
		"env", "LD_LIBRARY_PATH=" + libraries, tree + "/usr/sbin/apache2", "-X", "-d", folder, "-f", config,
	})
	t.cookies = signIn(w.b, kit.NewBrowser(w.b), origin+"/start", w.sessions)
	return t
}
