//go:build bench

package bench

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// A job is the first byte of a connection, which tells the backend what to do.
type job byte

const (
	download job = 'd'
	upload   job = 'u'
	echo     job = 'e'
)

const (
	tunnelOrigin  = "https://" + host
	tcpRoute      = "127.0.0.1:5001"
	tunnelMouth   = "127.0.0.1:5002" // where "gateway connect" listens
	bulkChunk     = 256 << 10
	idleAfterSize = 8_000
)

// A tunnelBench has one backend behind a tunnel, the same with TLS behind a TCP route, and an app with WebSockets.
type tunnelBench struct {
	command []string
	// The size of the run.
	bulkRounds, idleRounds, idleCount int
	transferLength                    time.Duration
}

// BenchmarkTunnel compares a tunnel's speed with a TCP route's, and its memory with a WebSocket's.
// With -short it only shows that it works.
func BenchmarkTunnel(b *testing.B) {
	w := &tunnelBench{bulkRounds: rounds, transferLength: 300 * time.Millisecond, idleRounds: 3, idleCount: 2_000}
	if testing.Short() {
		w = &tunnelBench{bulkRounds: 1, transferLength: 100 * time.Millisecond, idleRounds: 1, idleCount: 200}
	}
	moveToLoadCore(b)
	w.startBackends(b)
	b.Run("bulk", w.compareBulk)
	b.Run("idle", w.compareIdle)
}

// moveToLoadCore confines this process, since it is both the load and the backend.
func moveToLoadCore(b *testing.B) {
	self := fmt.Sprint(os.Getpid())
	_, former, _ := strings.Cut(rig.Run(b, "taskset", "-p", self), ": ")
	rig.Run(b, "taskset", "-a", "-p", "-c", "1", self)
	b.Cleanup(func() { rig.Run(b, "taskset", "-a", "-p", strings.TrimSpace(former), self) })
}

func (w *tunnelBench) startBackends(b *testing.B) {
	plain, secure, app := rig.PodIP()+":8080", rig.PodIP()+":8080", rig.PodIP()+":8080"
	certificate, folder := kit.Issue("bench", host), b.TempDir()
	kit.ServeRaw(kit.Listen(b, plain), w.serve)
	kit.ServeRaw(certificate.Secure(kit.Listen(b, secure)), w.serve)
	kit.Serve(b, kit.Listen(b, app), kit.Echo("app"))
	routes := kit.Service("tunnel", "prefix: /tunnel", "tunnel: true") + kit.Endpoints("tunnel", plain) +
		kit.Service("raw", "listener: raw", "auth: none") + kit.Endpoints("raw", secure) +
		kit.Service("app", "prefix: /") + kit.Endpoints("app", app)
	w.command = gatewayCommand(startProvider(b), tunnelOrigin, append(certificate.Flags(folder),
		"--manifests", kit.WriteFile(folder, "routes.yaml", routes),
		"--listen", "off", "--tls-listen", "127.0.0.1:443", "--listener", "raw=tcp://"+tcpRoute)...)
}

func (w *tunnelBench) serve(conn net.Conn, reader *bufio.Reader) {
	asked, _ := reader.ReadByte() // after an error it is no job
	switch job(asked) {
	case download:
		w.send(conn)
	case upload:
		_, _ = fmt.Fprintln(conn, receive(reader))
	case echo:
		_, _ = io.CopyN(conn, reader, idleAfterSize)
		_, _ = reader.ReadByte() // waits for the end
	}
}

// send writes for the length of a transfer, and returns how many bytes it wrote.
func (w *tunnelBench) send(to io.Writer) (total int) {
	chunk := make([]byte, bulkChunk)
	for began := time.Now(); time.Since(began) < w.transferLength; {
		n, err := to.Write(chunk)
		total += n
		if err != nil {
			break
		}
	}
	return total
}

// receive counts bytes up to the end. io.Discard would read only 8 KiB at a time.
func receive(from io.Reader) (total int) {
	for chunk := make([]byte, bulkChunk); ; {
		n, err := from.Read(chunk)
		total += n
		if err != nil {
			return total
		}
	}
}

// start starts a gateway and "gateway connect", which end with b, and returns the token that the latter uses.
func (w *tunnelBench) start(b *testing.B) (g *rig.Gateway, connect *rig.Process, token string) {
	g = rig.Serve(b, onProxyCore(w.command...)...)
	browser, folder := kit.NewBrowser(b), b.TempDir()
	browser.SignIn(tunnelOrigin+"/", "user0").Want(http.StatusOK)
	token = browser.MintToken(tunnelOrigin)
	trust := "SSL_CERT_FILE=" + kit.WriteFile(folder, "ca.crt", kit.CA().PEM)
	connect = rig.Start(b, append([]string{trust}, onLoadCore(binary, "connect", tunnelOrigin+"/tunnel",
		"--listen", tunnelMouth, "--token-file", kit.WriteFile(folder, "token", token))...)...)
	return g, connect.AwaitPort(tunnelMouth), token
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// transfer returns the speed of one transfer in MB/s, and closes the connection.
func (w *tunnelBench) transfer(b *testing.B, conn halfCloser, direction job) float64 {
	defer conn.Close()
	began := time.Now()
	kit.Check(conn.SetDeadline(began.Add(kit.Patience)))
	kit.Must(conn.Write([]byte{byte(direction)}))
	var received int
	if direction == upload {
		sent := w.send(conn)
		kit.Check(conn.CloseWrite())
		kit.Must(fmt.Fscan(conn, &received))
		kit.Equal(b, "the bytes that arrived", received, sent)
	} else {
		received = receive(conn)
		kit.Equal(b, "it ends with a whole chunk", received > 0 && received%bulkChunk == 0, true)
	}
	return float64(received) / 1e6 / time.Since(began).Seconds()
}

func (w *tunnelBench) compareBulk(b *testing.B) {
	w.start(b)
	trust := &tls.Config{ServerName: host, RootCAs: kit.CA().Pool, MinVersion: tls.VersionTLS13}
	report("\n%s\n| Direction | Tunnel, MB/s | TCP route with TLS, MB/s | Relative speed |\n|---|--:|--:|--:|", b.Name())
	for _, row := range []struct {
		name      string
		direction job
	}{{"download", download}, {"upload", upload}} {
		reportPairs(row.name, w.bulkRounds,
			func() float64 { return w.transfer(b, kit.Dial(b, tunnelMouth), row.direction) },
			func() float64 { return w.transfer(b, tls.Client(kit.Dial(b, tcpRoute), trust), row.direction) })
	}
}

func (w *tunnelBench) compareIdle(b *testing.B) {
	message := strings.Repeat("x", idleAfterSize)
	openTunnel := func(b *testing.B, _ *kit.Browser, _ string) error {
		conn := kit.Dial(b, tunnelMouth)
		kit.Must(io.WriteString(conn, string(echo)+message))
		_, err := io.CopyN(io.Discard, conn, idleAfterSize)
		return err
	}
	openSocket := func(_ *testing.B, browser *kit.Browser, token string) error {
		return kit.Bounce(browser.Socket(tunnelOrigin+"/ws", "Authorization: Bearer "+token), message)
	}
	report("\n%s\n| Idle | Tunnel, kB each | WebSocket, kB each | Relative memory |\n|--:|--:|--:|--:|", b.Name())
	reportPairs(fmt.Sprint(w.idleCount), w.idleRounds,
		func() float64 { return w.kilobytesEach(b, openTunnel) },
		func() float64 { return w.kilobytesEach(b, openSocket) })
}

// kilobytesEach returns by how much each open connection grows a new gateway.
func (w *tunnelBench) kilobytesEach(b *testing.B, open func(*testing.B, *kit.Browser, string) error) float64 {
	g, connect, token := w.start(b)
	defer g.Kill()
	defer connect.Kill()
	browser, before := kit.NewBrowser(b), peakMB(g.Process)
	inParallel(b, w.idleCount, func(int) error { return open(b, browser, token) })
	return (peakMB(g.Process) - before) * 1e3 / float64(w.idleCount)
}

// reportPairs measures two things in turn, and prints their medians, and that of the ratios within each round.
func reportPairs(name string, rounds int, ours, yardstick func() float64) {
	var first, second, ratios []float64
	for i := range rounds {
		first, second = append(first, ours()), append(second, yardstick())
		ratios = append(ratios, first[i]/second[i])
	}
	report("| %s | %.1f | %.1f | %.2f |", name, percentile(first, 50), percentile(second, 50), percentile(ratios, 50))
}
