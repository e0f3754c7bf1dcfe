package integration

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

// framing answers with how the body was framed, and its digest.
func framing(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the digest shows what is missing
	_, _ = fmt.Fprintf(w, "length=%d digest=%x", r.ContentLength, sha256.Sum256(body))
}

// putUnsized sends a body with no length.
func (s *stack) putUnsized(address string, body []byte, headers ...string) kit.Reply {
	b := s.browser()
	b.TLS().InsecureSkipVerify = true
	return b.Do(http.MethodPut, s.url(address), struct{ io.Reader }{bytes.NewReader(body)}, headers...)
}

// beginUpload sends the head of a chunked request.
func (s *stack) beginUpload(host string, headers ...string) (net.Conn, *bufio.Reader) {
	conn := kit.Dial(s.t, s.address)
	head := append([]string{"PUT / HTTP/1.1", "Host: " + host, "Transfer-Encoding: chunked"}, headers...)
	kit.Must(io.WriteString(conn, strings.Join(head, "\r\n")+"\r\n\r\n"))
	return conn, bufio.NewReader(conn)
}

func sendChunk(conn net.Conn, text string) {
	kit.Must(fmt.Fprintf(conn, "%x\r\n%s\r\n", len(text), text))
}

func nextLine(from *bufio.Reader) string { return kit.Must(from.ReadString('\n')) }

func TestAnUploadReachesTheAppWithALength(t *testing.T) {
	t.Parallel()
	address, folder := backend(t, http.HandlerFunc(framing)), t.TempDir()
	manifests := appAt("app", address) + kit.NginxIngress("app", "a.test", "/") +
		appAt("direct", address) + kit.NginxIngress("direct", "b.test", "/", "proxy-request-buffering: off")
	overHTTP2, _ := movedTLS(t, manifests, "--upload-dir", folder)
	for _, s := range []*stack{moved(t, manifests, "--upload-dir", folder), overHTTP2} {
		for _, size := range []int{0, 5, 32 << 10, 32<<10 + 1, 1 << 20} {
			body := make([]byte, size)
			kit.Must(rand.Read(body))
			s.putUnsized("a.test/", body).Want(http.StatusOK, fmt.Sprintf("length=%d digest=%x", size, sha256.Sum256(body)))
		}
		s.putUnsized("a.test/", make([]byte, 1<<20+1)).Want(http.StatusRequestEntityTooLarge)
		s.putUnsized("b.test/", []byte("body")).Want(http.StatusOK, "length=-1")
	}
	kit.Equal(t, "files left", len(kit.Must(os.ReadDir(folder))), 0)
	start(t, manifests, "--ingress-auth", "none").putUnsized("a.test/", []byte("body")).Want(http.StatusOK, "length=-1")
}

func TestOnlyAnUploadThatIsAllowedIsBuffered(t *testing.T) {
	t.Parallel()
	s := moved(t, kit.Secret("users", "auth", annsLine)+ing(t, "basic", "a.test", "/", basicKeys...)+
		ing(t, "ours", "b.test", "/", "gateway/auth: required")+ing(t, "slow", "c.test", "/", "gateway/idle-timeout: 50ms"))
	for _, host := range []string{"a.test", "b.test"} {
		_, from := s.beginUpload(host, "Expect: 100-continue")
		kit.Contains(t, nextLine(from), "401")
	}
	_, from := s.beginUpload("a.test", "Expect: 100-continue", ann)
	kit.Contains(t, nextLine(from), "100")
	conn, from := s.beginUpload("c.test")
	sendChunk(conn, "the start")
	kit.Contains(t, nextLine(from), "408")
	conn, from = s.beginUpload("a.test", ann)
	kit.Must(io.WriteString(conn, "no size\r\n"))
	kit.Contains(t, nextLine(from), "400")
}

func TestNoNamespaceTakesAllOfTheUploadBuffer(t *testing.T) {
	t.Parallel()
	manifests := ing(t, "eve/app", "eve.test", "/") + ing(t, "shop/app", "shop.test", "/")
	s := moved(t, manifests, "--upload-buffer", "1Mi", "--upload-dir", t.TempDir())
	upload := func(host string, kib int) kit.Reply { return s.putUnsized(host+"/", make([]byte, kib<<10)) }
	upload("eve.test", 513).Want(http.StatusRequestEntityTooLarge, "--upload-buffer")
	upload("eve.test", 512).Want(http.StatusOK)

	// Whichever of two is refused, the other keeps its room.
	statuses := make(chan string, 2)
	var held []net.Conn
	for range 2 {
		conn, from := s.beginUpload("eve.test")
		held = append(held, conn)
		go func() {
			_, _ = fmt.Fprintf(conn, "%x\r\n%s\r\n", 400<<10, make([]byte, 400<<10))
			line, _ := from.ReadString('\n')
			statuses <- line
		}()
	}
	kit.Contains(t, receive(t, "a refusal", statuses), "503")
	s.awaitSome(`gateway_requests_shed_total{reason="upload_buffer"}`)
	upload("shop.test", 200).Want(http.StatusOK)
	upload("eve.test", 32).Want(http.StatusOK)
	for _, conn := range held {
		kit.Check(conn.Close())
	}
	kit.Eventually(t, func() error { return upload("eve.test", 512).Unless(http.StatusOK) })

	s = moved(t, manifests, "--upload-dir", t.TempDir()+"/missing")
	upload("shop.test", 32).Want(http.StatusOK)
	upload("shop.test", 33).Want(http.StatusServiceUnavailable)
	s.log.Await(t, "set --upload-dir")
}

func TestAStreamInBothDirectionsIsNotBuffered(t *testing.T) {
	t.Parallel()
	address := backend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // both of net/http's servers can
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			_, _ = fmt.Fprintln(w, lines.Text())
			w.(http.Flusher).Flush()
		}
	}))
	echoes := func(name string, keys ...string) string {
		return appAt(name, address) + kit.NginxIngress(name, name+".test", "/", keys...)
	}
	s := moved(t, echoes("plain")+echoes("direct", "proxy-request-buffering: off")+
		echoes("grpc", "backend-protocol: GRPC"))
	for _, c := range []struct{ protocol, host, contentType string }{
		{plainHTTP, "direct.test", "text/plain"},
		{h2c, "grpc.test", "application/grpc"},
		{h2c, "grpc.test", "text/plain"},
		{h2c, "plain.test", "application/connect+json"},
	} {
		body, client := io.Pipe()
		go func() { _, _ = io.WriteString(client, "ping\n") }()
		transport := newTransport(t, c.protocol)
		limit := time.AfterFunc(kit.Patience, func() { _ = client.CloseWithError(os.ErrDeadlineExceeded) })
		reply, err := transport.RoundTrip(
			kit.NewRequest(http.MethodPost, "http://"+s.address+"/", body, "Host: "+c.host, "Content-Type: "+c.contentType))
		kit.Check(err)
		kit.Equal(t, fmt.Sprint(c), nextLine(bufio.NewReader(reply.Body)), "ping\n")
		limit.Stop()
		kit.Check(client.Close())
		kit.Check(reply.Body.Close())
	}
}

func TestAnAnswerThatNginxWouldCompleteIsNotPassedOnEmpty(t *testing.T) {
	t.Parallel()
	const download = "a.test/reply?X-Accel-Redirect=/private/file"
	manifests := ing(t, "app", "a.test", "/")
	s := moved(t, manifests)
	s.get(download).Want(http.StatusBadGateway).Has("X-Accel-Redirect:")
	s.log.Await(t, "X-Accel-Redirect, which only nginx follows")
	s.get("a.test/reply?X-Accel-Buffering=no").Want(http.StatusOK)
	start(t, manifests, "--ingress-auth", "none").get(download).Want(http.StatusOK).Has("X-Accel-Redirect: /private/file")
}
