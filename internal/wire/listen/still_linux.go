package listen

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// isStillFor reports whether no data has passed either way for so long. Only the kernel knows: a write to a
// slow reader can block for a minute, while the socket's buffer drains all along.
func isStillFor(conn *net.TCPConn, atLeast time.Duration) bool {
	isStill := true
	raw, _ := conn.SyscallConn()       // fails only for a nil connection
	_ = raw.Control(func(fd uintptr) { // fails only once the socket is closed
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) //nolint:gosec // a descriptor fits
		if err == nil {
			isStill = time.Duration(min(info.Last_data_sent, info.Last_data_recv))*time.Millisecond >= atLeast
		}
	})
	return isStill
}
