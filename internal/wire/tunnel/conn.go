package tunnel

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"
)

const (
	// pingInterval is a third of the 60 s after which most balancers close an idle connection.
	pingInterval = 20 * time.Second
	// closeWait is how long the peer has to take in a close frame that cuts the tunnel short, and to answer it.
	closeWait = time.Second
)

// The codes of close frames.
const (
	Finished      = ws.StatusNormalClosure
	GoingAway     = ws.StatusGoingAway // also for a time limit
	Malformed     = ws.StatusProtocolError
	AccessEnded   = ws.StatusPolicyViolation
	BackendFailed = ws.StatusInternalServerError
)

// A Closure is a close frame. As an error, it says that the peer has cut the tunnel short.
type Closure struct {
	Code   ws.StatusCode
	Reason string
}

func (c *Closure) Error() string { return cmp.Or(c.Reason, fmt.Sprint("code ", c.Code)) }

// A Conn is one end of a tunnel. One goroutine may read while another writes. An idle Conn
// has no buffer and no goroutine, which is why it takes only the frames from a library.
type Conn struct {
	stream io.ReadWriteCloser
	side   ws.State

	reader
	writer

	// hasSentAll and hasReadAll say that the empty message has gone that way.
	hasSentAll, hasReadAll atomic.Bool

	timerMu sync.Mutex
	// timer is for the next ping, and after End for the close. It may be nil.
	timer    *time.Timer
	isEnding bool
}

// Server returns the gateway's end, which sends the pings.
func Server(stream io.ReadWriteCloser) *Conn {
	c := &Conn{stream: stream, side: ws.StateServerSide}
	c.pingLater()
	return c
}

// Client returns the end that has sent the handshake.
func Client(stream io.ReadWriteCloser) *Conn { return &Conn{stream: stream, side: ws.StateClientSide} }

func (c *Conn) pingLater() {
	c.timerMu.Lock()
	defer c.timerMu.Unlock()
	if c.isEnding {
		return
	}
	c.timer = time.AfterFunc(pingInterval, func() {
		if c.send(ws.OpPing, nil) == nil {
			c.pingLater()
		}
	})
}

// End cuts the tunnel short, and tells the peer why. Within closeWait, every read and write has returned.
func (c *Conn) End(why Closure) {
	c.timerMu.Lock()
	if !c.isEnding {
		c.stopTimer()
		c.timer = time.AfterFunc(closeWait, func() { _ = c.stream.Close() })
	}
	c.timerMu.Unlock()
	c.sendClose(why)
}

// Close closes the stream at once. The peer may lose the last bytes, unless Wait has returned.
func (c *Conn) Close() error {
	c.timerMu.Lock()
	c.stopTimer()
	c.timerMu.Unlock()
	return c.stream.Close()
}

func (c *Conn) stopTimer() {
	c.isEnding = true
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *Conn) isFinished() bool { return c.hasSentAll.Load() && c.hasReadAll.Load() }

// closeIfFinished sets no time limit, since the peer may have much left to read.
func (c *Conn) closeIfFinished() {
	if c.isFinished() {
		c.sendClose(Closure{Code: Finished})
	}
}
