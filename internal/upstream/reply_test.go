package upstream

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

// A reading is what a parser made of a reply, and what it left for the next.
type reading struct {
	status     int
	body, rest string
}

func readReply(from io.Reader) (reading, error) {
	r := bufio.NewReader(from)
	_, _ = r.Peek(1) // as an exchange does
	h, err := readHead(r, nil)
	if err != nil || h.status < http.StatusOK {
		return reading{status: h.status}, err
	}
	b := h.body(r, http.MethodGet, new(Fields))
	content, err := io.ReadAll(&b)
	rest, _ := io.ReadAll(r)
	return reading{h.status, string(content), string(rest)}, err
}

// FuzzReply holds that a reply ends in the same place however its bytes arrive,
// and in the place where net/http ends it.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nok\r\n0\r\nSum: 1\r\n\r\nrest",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n0\r\n\r\n\r\n",
		"HTTP/1.0 200\n\nto the end\r\n\r\n", "HTTP/1.1 304 x\r\nContent-Length: 9\r\n\r\nrest", "HTTP/1.1 103 x\r\nLink: a\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length : 2\r\n\r\nok", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", "HTTP/1.1 200 OK\r\nA: b\r\n c\r\n\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, wire string) {
		got, err := readReply(strings.NewReader(wire))
		slowly, slowErr := readReply(iotest.OneByteReader(strings.NewReader(wire)))
		if (err == nil) != (slowErr == nil) || err == nil && got != slowly {
			t.Fatalf("at once it is %+v, %v; byte by byte it is %+v, %v", got, err, slowly, slowErr)
		}
		r := bufio.NewReader(strings.NewReader(wire))
		reply, refused := http.ReadResponse(r, nil)
		if err != nil || refused != nil || got.status < http.StatusOK {
			return
		}
		defer reply.Body.Close()
		content, refused := io.ReadAll(reply.Body)
		rest, _ := io.ReadAll(r)
		if want := (reading{reply.StatusCode, string(content), string(rest)}); refused == nil && got != want {
			t.Errorf("got %+v, and net/http %+v", got, want)
		}
	})
}

func FuzzKeepAlive(f *testing.F) {
	f.Add("timeout=5, max=100")
	f.Add("timeout=-99999999999")
	f.Fuzz(func(t *testing.T, header string) {
		if got := keepAlive(header); got < 0 || got > maxIdleTime {
			t.Errorf("keepAlive(%q) = %v", header, got)
		}
	})
}
