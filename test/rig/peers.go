package rig

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// Each of these returns a command for Start.

// Nginx runs in one process, with the given http block.
func Nginx(t testing.TB, http string) []string {
	folder := t.TempDir()
	return []string{"nginx", "-e", "stderr", "-p", folder, "-c", kit.WriteFile(folder, "nginx.conf", fmt.Sprintf(`
user root; daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 16384; }
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  %s
}`, http))}
}

// Traefik listens on port 80, with the given dynamic configuration. The program is traefik or traefik2.
func Traefik(t testing.TB, program, dynamic string, flags ...string) []string {
	return slices.Concat([]string{program, "--global.checknewversion=false", "--global.sendanonymoususage=false",
		"--entrypoints.web.address=127.0.0.1:80",
		"--providers.providersthrottleduration=10ms",
		"--providers.file.filename=" + kit.WriteFile(t.TempDir(), "dynamic.yaml", dynamic)}, flags)
}

// Caddy runs the given sites, with no admin endpoint and no automatic HTTPS.
func Caddy(t testing.TB, sites string) []string {
	config := kit.WriteFile(t.TempDir(), "Caddyfile", "{\n\tadmin off\n\tauto_https off\n}\n"+sites)
	return []string{"caddy", "run", "--adapter", "caddyfile", "--config", config}
}
