package upstream

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gateway/gateway/internal/request"
	"github.com/gateway/gateway/internal/wire/quiet"
)

const (
	// A connection is dead once the kernel has sent the same bytes again so often, which takes
	// about 3 s. TCP_USER_TIMEOUT would also end one whose backend is only slow to read.
	maxRetransmits = 4
	ackCheckWait   = time.Second
)

// keepAliveProbes find a dead connection that has nothing to send, in 30 s.
var keepAliveProbes = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

// A Socket is a TCP connection to an endpoint. It counts against the budget,
// and closes itself if what is written to it goes unacknowledged.
type Socket struct {
	*quiet.Conn
	endpoint *endpoint

	ackCheck *time.Timer
	checking atomic.Bool // ackCheck is set
	dead     atomic.Bool
	closed   atomic.Bool
}

func (e *endpoint) dialTCP(ctx context.Context, timeout time.Duration) (*Socket, error) {
	b := e.balancer
	if !b.Budget.TakeDescriptor(b.sockets.Load()) {
		return nil, ErrNoDescriptor
	}
	b.sockets.Add(1)
	dialer := net.Dialer{Timeout: timeout, KeepAliveConfig: keepAliveProbes}
	if b.backend.Remote {
		dialer.Control = b.checkRemote
	}
	conn, err := dialer.DialContext(ctx, "tcp", e.address)
	if err != nil {
		b.returnDescriptor()
		return nil, &DialError{err}
	}
	s := &Socket{Conn: quiet.New(conn.(*net.TCPConn)), endpoint: e}
	e.sockets.Add(1)
	s.ackCheck = time.AfterFunc(time.Hour, s.checkAcks)
	s.ackCheck.Stop()
	return s, nil
}

// checkRemote is given the address that a name has resolved to, so no DNS answer gets round it.
func (b *balancer) checkRemote(_, address string, _ syscall.RawConn) error {
	if request.IsLocal(request.PeerAddress(address)) {
		return errors.New("a loopback or link-local address may not be called")
	}
	if b.IsProtected != nil && b.IsProtected(address) {
		return errors.New("that address is the backend of a protected route; call a public route, or name a Service")
	}
	return nil
}

func (b *balancer) returnDescriptor() {
	b.sockets.Add(-1)
	b.Budget.ReturnDescriptor()
}

func (s *Socket) Write(p []byte) (int, error) {
	s.checkAcksSoon()
	return s.Conn.Write(p)
}

// ReadFrom is Write for a splice.
func (s *Socket) ReadFrom(r io.Reader) (int64, error) {
	s.checkAcksSoon()
	return s.TCPConn.ReadFrom(r)
}

// PlainSocket implements plainStream.
func (s *Socket) PlainSocket() *net.TCPConn { return s.TCPConn }

func (s *Socket) checkAcksSoon() {
	if !s.checking.Swap(true) {
		s.ackCheck.Reset(ackCheckWait)
	}
}

func (s *Socket) checkAcks() {
	s.checking.Store(false)
	switch unacknowledged, retransmits := sendState(s.Raw); {
	case retransmits >= maxRetransmits:
		s.dead.Store(true)
		s.endpoint.connectionDied()
		_ = s.SetLinger(0) // or the kernel would go on trying
		_ = s.Close()
	case unacknowledged:
		s.checkAcksSoon()
	}
}

// Close may be called more than once.
func (s *Socket) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	s.ackCheck.Stop()
	s.endpoint.sockets.Add(-1)
	defer s.endpoint.balancer.returnDescriptor()
	return s.TCPConn.Close()
}
