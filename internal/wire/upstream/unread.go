package upstream

import "net"

// HasUnreadBytes reports whether a socket has received bytes that wait to be read. Only Linux tells.
func HasUnreadBytes(conn *net.TCPConn) bool {
	raw, _ := conn.SyscallConn() // fails only for a nil connection
	return unreadBytes(raw) > 0
}
