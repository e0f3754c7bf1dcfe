package kit

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// Seen is a request as an Echo backend got it.
type Seen struct {
	Backend, Method, Target, Host, Proto string
	Header                               http.Header
	BodyBytes                            int64
}

// User returns who the backend was told is signed in.
func (s Seen) User() string { return s.Header.Get("X-Forwarded-User") }

// Echo answers with a Seen. If the path's last segment is "hang" it never
// answers; "ws" echoes a WebSocket; "events" sends an event every 50 ms; and
// "reply" sends the query's parameters as headers.
func Echo(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "hang":
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		case "ws":
			echoSocket(w, r)
			return
		case "events":
			sendEvents(w, r)
			return
		case "reply":
			for name, values := range r.URL.Query() {
				w.Header()[name] = values
			}
		}
		n, err := io.Copy(io.Discard, r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(Seen{name, r.Method, r.RequestURI, r.Host, r.Proto, r.Header, n})
	}
}

func echoSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil) // checks Origin against Host
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	for {
		kind, message, err := socket.Read(r.Context())
		if err != nil || socket.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

func sendEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := 0; ; i++ {
		_, _ = fmt.Fprintf(w, "data: %d\n\n", i)
		w.(http.Flusher).Flush()
		select {
		case <-time.After(50 * time.Millisecond):
		case <-r.Context().Done():
			return
		}
	}
}

// Serve serves HTTP/1.1 and h2c until the test ends.
func Serve(t testing.TB, listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: Patience,
		Protocols:         new(http.Protocols),
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// ServeRaw gives each connection to a function, and closes it afterwards. The function
// must return on an error and not call Must or Check: a panic there ends every test.
func ServeRaw(listener net.Listener, serve func(net.Conn, *bufio.Reader)) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn, bufio.NewReader(conn))
			}()
		}
	}()
}

// Greeter is a TCP service that speaks first, echoes until the client has no
// more to say, and then has the last word.
func Greeter(name string) func(net.Conn, *bufio.Reader) {
	return func(conn net.Conn, reader *bufio.Reader) {
		_, _ = fmt.Fprintln(conn, name)
		_, _ = io.Copy(conn, reader)
		_, _ = fmt.Fprint(conn, "bye")
	}
}

// Dial opens a TCP connection that is closed with the test.
func Dial(t testing.TB, address string) *net.TCPConn {
	conn := Must(net.Dial("tcp", address))
	Check(conn.SetDeadline(time.Now().Add(Patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// Converse sends text, ends its half of the connection, and returns all that came back.
func Converse(t testing.TB, address, text string) string {
	conn := Dial(t, address)
	defer conn.Close()
	_, _ = io.WriteString(conn, text)
	_ = conn.CloseWrite()
	heard, _ := io.ReadAll(conn)
	return string(heard)
}
