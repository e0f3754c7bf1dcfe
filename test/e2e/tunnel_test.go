//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

const (
	tunnelHome = "https://apps.example.com"
	dbTunnel   = "https://db.apps.example.com"
	sshTunnel  = "https://build.apps.example.com"
	// localPsql reaches the port on which a test's "gateway connect" listens.
	localPsql = "psql -h 127.0.0.1 -U ann -d postgres -At -v ON_ERROR_STOP=1"
)

// A tunnelSite has PostgreSQL and sshd behind tunnels, on two replicas.
type tunnelSite struct {
	cluster   *rig.Cluster
	provider  *rig.Provider
	sshd      *rig.SSHServer
	rows      string // a large file that COPY takes
	addresses []string
	replicas  []*rig.Gateway
}

// The commands are those of docs/tunnels.md.
func TestTunnelsCarryRealClients(t *testing.T) {
	s := &tunnelSite{
		cluster:  sessionCluster(t),
		provider: rig.NewProvider(t, rig.ProviderOptions{Homes: []string{tunnelHome}}),
		sshd:     rig.NewSSHServer(t),
		rows:     kit.WriteFile(t.TempDir(), "rows", randomRows(64_000)),
	}
	s.cluster.Apply(serviceAccount("backup") + serviceAccount("other") +
		kit.Service("db", "subdomain: db", "tunnel: true", "allow-groups: ops",
			"allow-machines: kubernetes:default/backup") +
		kit.Endpoints("db", rig.StartPostgres(t, rig.NewPostgresFolder(t))) +
		kit.Service("ssh", "subdomain: build", "tunnel: true", "allow-groups: ops") +
		kit.Endpoints("ssh", s.sshd.Address))
	for name, start := range map[string]func(*testing.T){"directly": s.startAlone, "behind nginx": s.startBehindNginx} {
		t.Run(name, func(t *testing.T) {
			start(t)
			idle := s.startIdlePsql(t)
			t.Run("psql copies a large table both ways", s.copyATable)
			t.Run("psql on a Unix socket", s.useAUnixSocket)
			t.Run("ssh and scp", s.useSSH)
			t.Run("a pod's ServiceAccount", s.useAServiceAccount)
			t.Run("someone outside the group is told why", s.refuseAnOutsider)
			t.Run("a sign-out on the other replica ends psql", s.endBySignOut)
			t.Run("a block ends psql and ssh", s.endByBlock)
			idle.Log.Await(t, "awake")
		})
	}
}

// randomRows returns numbered rows of 1 kB, in COPY's text format.
func randomRows(count int) string {
	var rows strings.Builder
	source, value := rand.NewChaCha8([32]byte{}), make([]byte, 500)
	for i := range count {
		kit.Must(source.Read(value))
		fmt.Fprintf(&rows, "%d\t%x\n", i, value)
	}
	return rows.String()
}

func fileDigest(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256(kit.Must(os.ReadFile(path))))
}

func (s *tunnelSite) startReplicas(t *testing.T, addresses []string, flags ...string) {
	flags = append(flags, kit.Issue("site", "apps.example.com", "*.apps.example.com").Flags(t.TempDir())...)
	flags = append(flags, "--url", tunnelHome, "--listen", "off", "--kubeconfig", s.cluster.Kubeconfig,
		"--session-store", "kubernetes", "--service-accounts", "--allow-machines", "kubernetes:default/*")
	s.addresses, s.replicas = addresses, nil
	for _, address := range addresses {
		s.replicas = append(s.replicas, serve(t, s.provider, append(flags, "--tls-listen", address)...))
	}
}

// startAlone puts the first replica where the site's name leads.
func (s *tunnelSite) startAlone(t *testing.T) {
	s.startReplicas(t, []string{"127.0.0.1:443", "127.0.0.2:443"})
}

// startBehindNginx has nginx end TLS, and send requests to the replicas in turn.
func (s *tunnelSite) startBehindNginx(t *testing.T) {
	s.startReplicas(t, []string{"127.0.0.2:443", "127.0.0.3:443"}, "--trusted-proxies", "127.0.0.1/32")
	certificate, folder := kit.Issue("balancer", "apps.example.com", "*.apps.example.com"), t.TempDir()
	rig.Start(t, rig.Nginx(t, fmt.Sprintf(`
  upstream gateway { server %s; server %s; }
  server {
    listen 127.0.0.1:443 ssl http2; ssl_certificate %s; ssl_certificate_key %s;
    location / {
      proxy_pass https://gateway;
      proxy_http_version 1.1;
      proxy_read_timeout 26s;
      proxy_set_header Host $host;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Forwarded-Proto https;
    }
  }`, s.addresses[0], s.addresses[1],
		kit.WriteFile(folder, "tls.crt", certificate.PEM), kit.WriteFile(folder, "tls.key", certificate.KeyPEM),
	))...).AwaitPort("127.0.0.1:443")
}

// A tunnelUser has a browser, and a terminal that trusts the site's certificate and knows its SSH server.
type tunnelUser struct {
	shell
	name    string
	browser *kit.Browser
}

// newUser returns a member of the group, whose browser is signed in and whose terminal is not.
func (s *tunnelSite) newUser(t *testing.T, group string) tunnelUser {
	u := tunnelUser{shell: newShell(t), name: fmt.Sprint("user", rand.Uint32()), browser: kit.NewBrowser(t)}
	s.provider.SetAccount(u.name, rig.Claims{"groups": []string{group}})
	u.browser.SignIn(tunnelHome+"/", u.name).Want(http.StatusOK)
	kit.WriteFile(u.folder, "ca.crt", kit.CA().PEM)
	kit.WriteFile(u.folder, "ssh_config",
		"Host build\n  ProxyCommand gateway connect "+sshTunnel+" --stdio\n  ServerAliveInterval 300\n"+s.sshd.ClientConfig)
	return u
}

const trustTestCA = "export SSL_CERT_FILE=~/ca.crt; "

func (u tunnelUser) start(script string) *rig.Process { return u.shell.start(trustTestCA + script) }

func (u tunnelUser) run(script string) string {
	u.t.Helper()
	return u.shell.run(trustTestCA + script)
}

// confirm opens the address that a command gives the browser, and lets the terminal in.
func (u tunnelUser) confirm(command *rig.Process) {
	var address string
	command.Await(func() error {
		opened, _ := os.ReadFile(u.folder + "/opened") // until the browser has run, there is none
		address = regexp.MustCompile(`https://\S+`).FindString(string(opened))
		return kit.Lacks(address, "port=")
	})
	kit.Check(os.Remove(u.folder + "/opened"))
	page := u.browser.Visit(address).Want(http.StatusOK, "Let your terminal in?")
	u.browser.Follow(u.browser.Submit(page, "", "")).Want(http.StatusOK, "Your terminal is signed in")
}

func (u tunnelUser) logIn(sites ...string) tunnelUser {
	for _, site := range sites {
		login := u.start("gateway login " + site)
		u.confirm(login)
		kit.Equal(u.t, "login's status", login.Exit(), 0)
	}
	return u
}

// connect starts the command, and waits until it listens.
func (u tunnelUser) connect(flags string) *rig.Process {
	command := u.start("exec gateway connect " + dbTunnel + " " + flags)
	return command.Await(func() error { return kit.Lacks(command.Log.String(), "Listening on") })
}

// startIdlePsql sends and gets nothing for longer than nginx allows, so only pings keep its tunnel open.
func (s *tunnelSite) startIdlePsql(t *testing.T) *rig.Process {
	u := s.newUser(t, "ops").logIn(dbTunnel)
	u.connect("--listen 5433")
	return u.start(localPsql + ` -p 5433 -c 'select pg_sleep(28)' -c "select 'awa' || 'ke'"`)
}

func (s *tunnelSite) logs() string { return s.replicas[0].Log.String() + s.replicas[1].Log.String() }

func (s *tunnelSite) copyATable(t *testing.T) {
	u := s.newUser(t, "ops").logIn(dbTunnel)
	u.connect("--listen 5432")
	kit.Contains(t, u.run(localPsql+` -c 'drop table if exists t; create unlogged table t (n int, value text)' \
		-c 'copy t from stdin' <`+s.rows), "COPY 64000")
	kit.Contains(t, u.run(localPsql+" -c 'copy (select * from t order by n) to stdout' | sha256sum"), fileDigest(s.rows))
	// The table has some 64 MB.
	for _, counter := range []string{"bytes_from_client", "bytes_to_client"} {
		line := regexp.MustCompile("audit=tunnel_closed user=" + u.name + " .*cause=finished .*" + counter + `=6\d{7}\b`)
		kit.Eventually(t, func() error { return kit.Differ("a line like "+line.String(), line.MatchString(s.logs()), true) })
	}
	kit.Omits(t, s.logs(), "gwt_")
}

func (s *tunnelSite) useAUnixSocket(t *testing.T) {
	u := s.newUser(t, "ops").logIn(dbTunnel)
	command := u.connect(`--listen "unix:$HOME/.s.PGSQL.5432"`)
	kit.Equal(t, "the answer", u.run(`psql -h "$HOME" -U ann -d postgres -Atc 'select 6*7'`), "42\n")
	kit.Equal(t, "the status after SIGTERM", command.Stop(), 0)
	kit.Omits(t, u.run("ls -a"), "PGSQL")
}

func (s *tunnelSite) useSSH(t *testing.T) {
	// The first ssh logs in, and must keep that talk out of its stream.
	u := s.newUser(t, "ops")
	first := u.start("ssh -F ssh_config build 'echo I am $USER'")
	u.confirm(first)
	kit.Equal(t, "ssh's status", first.Exit(), 0)
	kit.Contains(t, first.Log.String(), "I am ann")

	kit.Equal(t, "all that a later ssh prints", u.run("echo hello | ssh -F ssh_config build cat"), "hello\n")
	kit.Equal(t, "the remote command's status", u.start("ssh -F ssh_config build exit 7").Exit(), 7)
	u.run("scp -F ssh_config " + s.rows + " build:" + u.name + "; scp -F ssh_config build:" + u.name + " back")
	want := fileDigest(s.rows)
	kit.Equal(t, "the file at the server", fileDigest(s.sshd.Home+"/"+u.name), want)
	kit.Equal(t, "the file that came back", fileDigest(u.folder+"/back"), want)
}

func (s *tunnelSite) useAServiceAccount(t *testing.T) {
	pod := s.newUser(t, "none")
	mount := func(account string) {
		kit.WriteFile(pod.folder, "token", s.cluster.Token("default", account, tunnelHome))
	}
	mount("backup")
	command := pod.connect("--listen=5432 --token-file=token")
	for range s.replicas {
		kit.Equal(t, "the answer", pod.run(localPsql+" -c 'select 6*7'"), "42\n")
	}
	// A kubelet replaces the file, so each connection must read it anew.
	mount("other")
	kit.Contains(t, pod.start(localPsql+" -c 'select 6*7'").Failure(), "connection to server")
	kit.Contains(t, command.Failure(), "kubernetes:default/other")
}

func (s *tunnelSite) refuseAnOutsider(t *testing.T) {
	u := s.newUser(t, "staff").logIn(dbTunnel, sshTunnel)
	kit.Contains(t, u.start("gateway connect "+dbTunnel+" --listen 5432").Failure(), "403", u.name)
	kit.Contains(t, u.start("ssh -F ssh_config build true").Failure(), "403", u.name)
}

// openPsql returns a psql that is in the middle of a long query.
func (u tunnelUser) openPsql() *rig.Process {
	psql := u.start(localPsql + ` -c "select 'open'" -c 'select pg_sleep(600)'`)
	psql.Log.Await(u.t, "open")
	return psql
}

// otherReplica returns the address of the replica that does not carry the user's only tunnel.
func (s *tunnelSite) otherReplica(u tunnelUser) string {
	opened := "audit=tunnel_opened user=" + u.name
	kit.Eventually(u.t, func() error { return kit.Differ("tunnels opened", strings.Count(s.logs(), opened), 1) })
	if strings.Contains(s.replicas[0].Log.String(), opened) {
		return s.addresses[1]
	}
	return s.addresses[0]
}

func (s *tunnelSite) endBySignOut(t *testing.T) {
	u := s.newUser(t, "ops").logIn(dbTunnel)
	command, psql := u.connect("--listen 5432"), u.openPsql()
	other := u.browser.Via("443", s.otherReplica(u))
	other.Submit(other.Visit(tunnelHome+"/_oauth/logout"), "", "")
	signedOut := time.Now()
	kit.Contains(t, psql.Failure(), "connection to server was lost")
	kit.Between(t, "the time until psql ended", time.Since(signedOut), 0, time.Second)
	kit.Contains(t, command.Failure(), "you were signed out", "gateway login")
}

func (s *tunnelSite) endByBlock(t *testing.T) {
	u, bystander := s.newUser(t, "ops").logIn(dbTunnel, sshTunnel), s.newUser(t, "ops").logIn(sshTunnel)
	command, psql := u.connect("--listen 5432"), u.openPsql()
	const waiting = "mkfifo in; ssh -F ssh_config build 'echo open; read line; echo $line' <>in"
	ssh, spared := u.start(waiting), bystander.start(waiting)
	ssh.Log.Await(t, "open")
	spared.Log.Await(t, "open")

	rig.Run(t, "GATEWAY_COOKIE_SECRET="+rig.CookieSecret, binary, "users", "block", u.name,
		"--kubeconfig", s.cluster.Kubeconfig)
	blocked := time.Now()
	kit.Contains(t, psql.Failure(), "connection to server was lost")
	kit.Between(t, "the time until psql ended", time.Since(blocked), 0, time.Second)
	kit.Contains(t, command.Failure(), "your account is blocked")
	kit.Contains(t, ssh.Failure(), "your account is blocked")

	bystander.run("echo still here >in")
	kit.Equal(t, "the status of someone else's ssh", spared.Exit(), 0)
	kit.Contains(t, spared.Log.String(), "still here")
}
