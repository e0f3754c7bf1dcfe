// Package demo runs the real server with sample Services, their apps and a small
// provider, all in one process and on loopback only.
package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/pages"
	"github.com/gateway/gateway/internal/server"
)

//go:embed services.yaml
var services []byte

const banner = `The demo is running. Open %[1]s and sign in as
  admin    under Staff, in the groups ops and staff
  viewer   under Staff, in the group staff
  casey    under Contractors, which is a second provider

  %[1]s/hello/      a prefix route
  %[2]s/      a subdomain route
  %[1]s/status      a public route
  %[1]s/admin       only for the group ops
  %[1]s/payroll     for ops too, after a second factor
  %[1]s/designs     for staff, and for casey during the next 15 minutes
  %[1]s/clock       a WebSocket
  %[1]s/slow        a timeout, after 2 seconds

As admin, see who can reach what at %[1]s/_oauth/admin

From another terminal:
  gateway login %[1]s
  gateway token %[1]s | sed 's/^/Authorization: Bearer /' | curl -H @- %[1]s/hello/
  gateway connect %[1]s/inside --listen 9000    # a tunnel; then: curl 127.0.0.1:9000

Edit %[3]s to change the routes.
Press Ctrl-C to stop; that file is then removed.
`

// sliceYAML is what a cluster's controller would write for a pod.
const sliceYAML = `---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
endpoints: [{addresses: [127.0.0.1]}]
ports: [{port: %[2]d}]
`

// redirectYAML sends a browser that opens the listener's IP address to localhost, which can have subdomains.
const redirectYAML = `---
apiVersion: v1
kind: Service
metadata:
  name: to-localhost
  annotations:
    gateway/host: %q
    gateway/auth: none
    gateway/portal: "false"
spec: {ports: [{port: 80}]}
`

// Command is the demo's flags.
type Command struct {
	Listen string `env:"-" default:"127.0.0.1:8080" help:"Loopback address to listen on."`
}

type demo struct {
	env     server.Env
	servers []*http.Server
}

// Run serves until ctx ends.
func (c *Command) Run(ctx context.Context, env server.Env) error {
	address, err := netip.ParseAddrPort(strings.Replace(c.Listen, "localhost:", "127.0.0.1:", 1))
	if err != nil || !address.Addr().IsLoopback() {
		return fmt.Errorf("--listen is %q: anyone can sign in to the demo, "+
			"so it takes only a loopback address such as 127.0.0.1:8080", c.Listen)
	}
	front, err := env.Listen(address.String())
	if err != nil {
		return fmt.Errorf("--listen: %w; choose another port, such as --listen 127.0.0.1:8081", err)
	}
	defer front.Close()
	folder, err := os.MkdirTemp("", "gateway-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	d := &demo{env: env}
	defer d.stop()

	home := fmt.Sprintf("http://localhost:%d", portOf(front))
	issuer, staffErr := d.startProvider(staff...)
	providers, contractorsErr := d.startContractors(folder)
	appsErr := d.startApps(folder, home, address.Addr())
	if err := errors.Join(staffErr, contractorsErr, appsErr); err != nil {
		return err
	}
	flags, err := config.ParseServe(
		"--url", home,
		"--manifests", folder,
		"--admin-listen", config.Off,
		"--drain-delay", "0s",
		"--drain-timeout", "1s",
		"--oidc-issuer", issuer,
		"--oidc-client-id", devidp.ClientID,
		"--oidc-client-secret", devidp.ClientSecret,
		"--oidc-title", "Staff",
		"--providers", providers,
		"--allow-anyone",
		"--admin-groups", "ops",
		"--cookie-secret", rand.Text()+rand.Text(),
		"--log-level", "warn",
	)
	if err != nil {
		return err
	}
	wiki := strings.Replace(home, "//", "//wiki.", 1)
	_, _ = fmt.Fprintf(env.Stdout, banner, home, wiki, filepath.Join(folder, "services.yaml"))
	env.Listen = func(string) (net.Listener, error) { return front, nil }
	return server.Serve(ctx, flags, env)
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// start picks a free port, builds a handler for it, and serves that until stop.
func (d *demo) start(handler func(port int) http.Handler) (int, error) {
	listener, err := d.env.Listen("127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	s := &http.Server{Handler: handler(portOf(listener)), ReadHeaderTimeout: time.Minute}
	d.servers = append(d.servers, s)
	go func() { _ = s.Serve(listener) }() // until stop
	return portOf(listener), nil
}

func (d *demo) stop() {
	for _, s := range d.servers {
		_ = s.Close()
	}
}

func (d *demo) startApps(folder, home string, address netip.Addr) error {
	host := strings.TrimSuffix(netip.AddrPortFrom(address, 0).String(), ":0") // in brackets if it is IPv6
	generated := fmt.Appendf(nil, "# Where the sample apps listen.\n"+redirectYAML, host)
	all := maps.Clone(apps)
	all["to-localhost"] = func(w http.ResponseWriter, r *http.Request) {
		pages.Redirect(w, http.StatusSeeOther, home+r.RequestURI, r.Header.Get("X-Request-Id"))
	}
	for name, app := range all {
		port, err := d.start(func(int) http.Handler { return app })
		if err != nil {
			return err
		}
		generated = fmt.Appendf(generated, sliceYAML, name, port)
	}
	grantEnd := time.Now().Add(15*time.Minute).AppendFormat(nil, time.RFC3339)
	return errors.Join(
		os.WriteFile(filepath.Join(folder, "services.yaml"), bytes.ReplaceAll(services, []byte("GRANT_END"), grantEnd),
			0o600),
		os.WriteFile(filepath.Join(folder, "endpoints.yaml"), generated, 0o600),
	)
}
