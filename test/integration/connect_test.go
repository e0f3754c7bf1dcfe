package integration

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gateway/gateway/internal/cli/devidp"
	"github.com/gateway/gateway/test/kit"
)

// startForConnect serves a name that the command resolves by itself.
func startForConnect(t *testing.T, manifests string, flags ...string) *stack {
	s := newStack(t)
	s.home = s.on("apps.localhost")
	return s.start(manifests, flags...)
}

func (sh shell) tokenFile(token string) string {
	return kit.WriteFile(sh.folder, "token", token+"\r\n")
}

// connect runs the command with a token of the viewer's.
func (s *stack) connect(path string, flags ...string) *command {
	sh := newShell(s.t)
	file := sh.tokenFile(s.signedIn("viewer").MintToken(s.home))
	return sh.start(append([]string{"connect", s.home + path, "--token-file", file}, flags...)...)
}

// listening waits for the address at which the command takes connections.
func (c *command) listening() string {
	c.t.Helper()
	c.out.Await(c.t, "Press Ctrl-C")
	return regexp.MustCompile(`Listening on (\S+)`).FindStringSubmatch(c.out.String())[1]
}

func echoes(conn net.Conn) error {
	answer := make([]byte, 4)
	_, writeErr := io.WriteString(conn, "ping")
	_, readErr := io.ReadFull(conn, answer)
	return errors.Join(writeErr, readErr, kit.Differ("the echo", string(answer), "ping"))
}

func TestConnectLogsInAndSaysWhyASignOutEndsIt(t *testing.T) {
	t.Parallel()
	s := startForConnect(t, appAt("db", echoBackend(t), "prefix: /db", "tunnel: true"))
	sh, browser := newShell(t), s.browser()
	connect := sh.start("connect", s.home+"/db", "--listen", ":0")
	browser.Follow(browser.Submit(browser.SignIn(connect.address("port="), "viewer"), "", "")).Want(http.StatusOK)
	kit.Contains(t, connect.listening(), "127.0.0.1:")
	conn := kit.Dial(t, connect.listening())
	kit.Check(echoes(conn))
	kit.Equal(t, "all that --stdio prints", sh.start("connect", s.home+"/db", "--stdio").paste("hello").exits(0), "hello")
	s.log.Await(t, "audit=tunnel_opened user=viewer", "route=default/db credential=command_line cause=finished seconds=",
		"bytes_from_client=6 bytes_to_client=6")

	signOut(browser, s.home).Want(http.StatusOK)
	connect.exits(1, "the tunnel was closed: you were signed out", "401", "gateway login")
	_, err := conn.Read(make([]byte, 1))
	kit.Equal(t, "the program sees a reset", errors.Is(err, syscall.ECONNRESET), true)
	kit.Omits(t, s.log.String()+connect.out.String(), "gwt_")
}

func TestConnectPrintsARefusalAndFails(t *testing.T) {
	t.Parallel()
	to := echoBackend(t)
	s := startForConnect(t, app(t, "site", "prefix: /ws")+
		appAt("ops", to, "prefix: /ops", "tunnel: true", "allow-groups: ops")+
		appAt("pay", to, "prefix: /pay", "tunnel: true", "require-acr: mfa")+
		kit.Service("down", "prefix: /down", "tunnel: true"))
	s.connect("/ops").exits(1, "may not use this app", "Ask its owner")
	s.connect("/pay", "--stdio").exits(1, "stronger or newer sign-in", "Open this app in your browser")
	s.connect("/down", "--stdio").exits(1, "503", "None of its pods is ready")
	s.connect("/ws/page").exits(1, "is not a tunnel")
	s.connect("/ws", "--stdio").exits(1, "is not a tunnel")
	s.connect("/ops", "--listen", "70000").exits(1, `--listen is "70000"`)
	s.connect("/ops", "--listen", "unix:@db").exits(1, "name a file")
	sh := newShell(t)
	kit.Omits(t, sh.start("connect", s.home+"/ops", "--token-file", sh.tokenFile("secret words")).
		exits(1, "one token and nothing else"), "secret")
}

func TestEachDirectionOfATunnelEndsOnItsOwn(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 1)
	speaksFirst := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		kit.Must(io.WriteString(conn, "all I have"))
		kit.Check(conn.(*net.TCPConn).CloseWrite())
		heard <- string(kit.Must(io.ReadAll(from)))
	})
	speaksLast := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		kit.Must(conn.Write(kit.Must(io.ReadAll(from))))
	})
	s := startForConnect(t, appAt("first", speaksFirst, "prefix: /first", "tunnel: true")+
		appAt("last", speaksLast, "prefix: /last", "tunnel: true", "strip-prefix: true"))

	conn := kit.Dial(t, s.connect("/first").listening())
	kit.Equal(t, "the backend's", string(kit.Must(io.ReadAll(conn))), "all I have")
	kit.Must(io.WriteString(conn, "and mine"))
	kit.Check(conn.CloseWrite())
	kit.Equal(t, "the client's", receive(t, "the client's bytes", heard), "and mine")

	sent := make([]byte, 3<<20+1)
	kit.Must(rand.NewChaCha8([32]byte{}).Read(sent))
	conn = kit.Dial(t, s.connect("/last").listening())
	kit.Must(conn.Write(sent))
	kit.Check(conn.CloseWrite())
	kit.Equal(t, "the echo is what was sent", bytes.Equal(kit.Must(io.ReadAll(conn)), sent), true)
	s.log.Await(t, "bytes_from_client=3145729 bytes_to_client=3145729", "bytes_from_client=8 bytes_to_client=10")
	s.awaitMetric(`gateway_requests_total{code="101"`, 2)
}

func TestAProgramThatDoesNotReadHoldsBackBothEndsOfATunnel(t *testing.T) {
	t.Parallel()
	s := startForConnect(t, appAt("db", echoBackend(t), "prefix: /db", "tunnel: true"))
	conn, piece, sent := kit.Dial(t, s.connect("/db").listening()), make([]byte, 1<<20), 0
	kit.Check(echoes(conn))
	const moreThanTheKernelHolds = 256 << 20
	for n := 1; n > 0 && sent < moreThanTheKernelHolds; sent += n {
		kit.Check(conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
		n, _ = conn.Write(piece) // it times out in the end
	}
	kit.Between(t, "bytes taken while none is read", sent, 1, moreThanTheKernelHolds-1)
	kit.Check(conn.CloseWrite())
	kit.Equal(t, "bytes that come back", kit.Must(io.Copy(io.Discard, conn)), int64(sent))
}

func TestAMachinesTokenFileIsReadForEachConnection(t *testing.T) {
	t.Parallel()
	s := startForConnect(t, appAt("db", echoBackend(t), "prefix: /db", "tunnel: true", "allow-machines: *"),
		"--allow-machines", "oidc:old,oidc:new")
	sh := newShell(t)
	tokenOf := func(name string) string { return "\uFEFF" + s.idp.Sign(devidp.Claims{"sub": name, "aud": s.home}) }
	path := filepath.Join(kit.Must(os.MkdirTemp("", "")), "s") // a test's own folder is too long for a socket
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(path)) })
	stale := kit.Must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
	stale.SetUnlinkOnClose(false)
	kit.Check(stale.Close())
	connect := sh.start("connect", s.home+"/db", "--token-file", sh.tokenFile(tokenOf("old")), "--listen", "unix:"+path)
	kit.Equal(t, "the socket's mode", kit.Must(os.Stat(connect.listening())).Mode().Perm(), 0o600)
	for _, name := range []string{"old", "new"} {
		sh.tokenFile(tokenOf(name))
		conn := kit.Must(net.Dial("unix", path))
		defer conn.Close()
		kit.Check(echoes(conn))
		s.log.Await(t, "audit=tunnel_opened machine=oidc:"+name)
	}
	kit.Check(connect.process.Process.Signal(os.Interrupt))
	connect.exits(0)
	_, err := os.Stat(path)
	kit.Equal(t, "the socket is gone", os.IsNotExist(err), true)
	s.log.Await(t, "audit=tunnel_closed machine=oidc:new", "cause=client_left")
}

func TestConnectGoesThroughHTTPSProxy(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.home = strings.Replace(s.home, "http:", "https:", 1)
	s.start(appAt("db", echoBackend(t), "prefix: /db", "tunnel: true"),
		append(kit.Issue("file", homeHost).Flags(t.TempDir()),
			"--listen", s.reserve(), "--tls-listen", s.address)...)
	var asked atomic.Value
	proxy := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		request := kit.Must(http.ReadRequest(from))
		if request.Header.Get("Proxy-Authorization") == "" {
			kit.Must(io.WriteString(conn, "HTTP/1.1 407 Proxy Authentication Required\r\n\r\n"))
			return
		}
		asked.Store(request.Method + " https://" + request.Host)
		gateway := kit.Dial(t, s.address)
		defer gateway.Close()
		kit.Must(io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"))
		go func() { _, _ = io.Copy(conn, gateway) }()
		_, _ = io.Copy(gateway, from)
	})
	sh := newShell(t)
	args := []string{"connect", s.home + "/db", "--stdio", "--token-file",
		sh.tokenFile(s.signedIn("viewer").MintToken(s.home))}
	sh.env = []string{"HTTPS_PROXY=http://me:password@" + proxy}
	kit.Equal(t, "the echo", sh.start(args...).paste("hello").exits(0), "hello")
	kit.Equal(t, "what the proxy was asked", asked.Load(), any("CONNECT "+s.home))
	sh.env = []string{"HTTPS_PROXY=http://" + proxy}
	sh.start(args...).exits(1, "through the proxy "+proxy, "Proxy Authentication Required")
}

func TestConnectOutlastsAFailedBackendAndADrain(t *testing.T) {
	t.Parallel()
	flaky := rawBackend(t, func(conn net.Conn, from *bufio.Reader) {
		if first, _ := from.Peek(1); string(first) == "!" {
			kit.Check(conn.(*net.TCPConn).SetLinger(0))
			return
		}
		_, _ = io.Copy(conn, from)
	})
	s := startForConnect(t, appAt("db", flaky, "prefix: /db", "tunnel: true"))
	connect := s.connect("/db")
	kit.Must(io.WriteString(kit.Dial(t, connect.listening()), "!"))
	connect.out.Await(t, "the tunnel was closed: the backend went down")
	kit.Check(echoes(kit.Dial(t, connect.listening())))
	s.shutDown()
	connect.out.Await(t, "the tunnel was closed: the gateway is shutting down")
	kit.Contains(t, s.log.String(), "cause=backend_failed", "cause=shutdown")
	if conn, err := net.Dial("tcp", connect.listening()); err == nil { // the reset may come that soon
		defer conn.Close()
	}
	connect.out.Await(t, "cannot reach "+s.home)
}
