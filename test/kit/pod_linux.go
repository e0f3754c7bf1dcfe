package kit

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A Condition is how a Pod behaves.
type Condition string

// The conditions.
const (
	Well       Condition = "well"
	Hung       Condition = "hung"       // takes requests, and answers none
	Sick       Condition = "sick"       // answers 503
	Slow       Condition = "slow"       // answers after a second
	Blackholed Condition = "blackholed" // every packet to it is lost
)

// A Pod is a backend, for HTTP/1.1 and h2c, that can fall ill and recover.
type Pod struct {
	Address  string
	Requests atomic.Int64

	condition atomic.Value
	mu        sync.Mutex
	sockets   []syscall.Conn
}

// NewPod starts a pod that is well. It answers with its address.
func NewPod(t testing.TB, address string) *Pod {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // whose sockets take no filter
	listener := Must(config.Listen(t.Context(), "tcp", address)).(*net.TCPListener)
	p := &Pod{Address: listener.Addr().String(), sockets: []syscall.Conn{listener}}
	p.condition.Store(Well)
	Serve(t, podListener{listener, p}, p)
	return p
}

type podListener struct {
	*net.TCPListener
	pod *Pod
}

func (l podListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	l.pod.mu.Lock()
	defer l.pod.mu.Unlock()
	l.pod.sockets = append(l.pod.sockets, conn)
	return conn, nil
}

// Become changes the pod's condition.
func (p *Pod) Become(condition Condition) {
	p.condition.Store(condition)
	p.mu.Lock()
	defer p.mu.Unlock()
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	for _, socket := range p.sockets {
		// This fails for a socket that is closed, or has no filter to take off.
		_ = Must(socket.SyscallConn()).Control(func(fd uintptr) {
			if condition == Blackholed {
				Check(unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll))
			} else {
				_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0)
			}
		})
	}
}

func (p *Pod) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Requests.Add(1)
	switch p.condition.Load() {
	case Hung:
		<-r.Context().Done()
		return
	case Sick:
		w.WriteHeader(http.StatusServiceUnavailable)
	case Slow:
		time.Sleep(time.Second)
	}
	_, _ = w.Write([]byte(p.Address))
}
