package integration

import (
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/gateway/gateway/test/kit"
)

// A stoppedPod refuses connections until it listens. It holds its port meanwhile, so that no other test gets it.
type stoppedPod struct {
	socket  *os.File
	address string
}

func newStoppedPod(t *testing.T) stoppedPod {
	syscall.ForkLock.RLock()
	fd := kit.Must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	socket := os.NewFile(uintptr(fd), "pod")
	t.Cleanup(func() { _ = socket.Close() })
	kit.Check(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	port := kit.Must(syscall.Getsockname(fd)).(*syscall.SockaddrInet4).Port
	return stoppedPod{socket, net.JoinHostPort("127.0.0.1", strconv.Itoa(port))}
}

// listen ends the refusals, until the listener is closed.
func (p stoppedPod) listen() net.Listener {
	defer p.socket.Close() // the listener has a copy
	kit.Check(syscall.Listen(int(p.socket.Fd()), syscall.SOMAXCONN))
	return kit.Must(net.FileListener(p.socket))
}
