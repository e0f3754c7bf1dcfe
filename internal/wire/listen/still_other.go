//go:build !linux

package listen

import (
	"net"
	"time"
)

// isStillFor cannot ask the kernel, so the budget goes by how long a read or a write has taken.
func isStillFor(*net.TCPConn, time.Duration) bool { return true }
