//go:build bench

package bench

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
	"github.com/gateway/gateway/test/rig"
)

// BenchmarkLongLink uploads over HTTP/2 with a round trip of 100 ms, on a link whose own windows set no limit.
func BenchmarkLongLink(b *testing.B) {
	const uploadBytes, oneWay = 128 << 20, 50 * time.Millisecond
	backend := rig.PodIP() + ":8080"
	kit.Serve(b, kit.Listen(b, backend), kit.Echo("app"))
	routes := kit.WriteFile(b.TempDir(), "routes.yaml",
		kit.Service("app", "prefix: /", "auth: none")+kit.Endpoints("app", backend))

	report("\n%s\n| Program | MB/s |\n|---|--:|", b.Name())
	for _, program := range builds() {
		g := rig.Serve(b, program, "serve", "--url", "http://"+host, "--manifests", routes, "--listen", "127.0.0.1:80")
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		link := delayingLink(b, "127.0.0.1:80", oneWay)

		began := time.Now()
		reply, err := transport.RoundTrip(
			kit.NewRequest(http.MethodPut, "http://"+link, bytes.NewReader(make([]byte, uploadBytes)), "Host: "+host))
		kit.Check(err)
		kit.Equal(b, "status", reply.StatusCode, http.StatusOK)
		report("| %s | %.0f |", filepath.Base(program), uploadBytes/1e6/time.Since(began).Seconds())
		kit.Check(reply.Body.Close())
		g.Kill()
	}
}

// delayingLink returns an address that takes one connection.
func delayingLink(b *testing.B, to string, delay time.Duration) string {
	listener, far := kit.Listen(b, "127.0.0.1:0"), kit.Must(net.Dial("tcp", to))
	go func() {
		near := kit.Must(listener.Accept())
		go passLate(far, near, delay)
		passLate(near, far, delay)
	}()
	return listener.Addr().String()
}

func passLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	packets := make(chan packet, 1<<14)
	defer close(packets)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
	}()
	for buffer := make([]byte, 256<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{time.Now().Add(delay), bytes.Clone(buffer[:n])}
	}
}
