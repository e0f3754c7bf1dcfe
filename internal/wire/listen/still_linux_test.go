package listen

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/gateway/gateway/test/kit"
)

func TestASocketThatDrainsIsNotStillThoughItsWriteIsBlocked(t *testing.T) {
	listener := kit.Listen(t, "127.0.0.1:0")
	reader := kit.Dial(t, listener.Addr().String())
	conn := kit.Must(listener.Accept()).(*net.TCPConn)
	defer conn.Close()
	go func() { _, _ = conn.Write(make([]byte, 64<<20)) }()
	const pause = 300 * time.Millisecond
	kit.Eventually(t, func() error { return kit.Differ("it is still", isStillFor(conn, pause), true) })
	kit.Eventually(t, func() error {
		kit.Must(io.CopyN(io.Discard, reader, 10_000))
		return kit.Differ("it is still", isStillFor(conn, pause), false)
	})
}
