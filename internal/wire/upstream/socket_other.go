//go:build !linux

package upstream

import "syscall"

// sendState knows nothing here, so a dead connection is left to the route's timeouts.
func sendState(syscall.RawConn) (unacknowledged bool, retransmits uint8) { return false, 0 }

// unreadBytes knows nothing here either.
func unreadBytes(syscall.RawConn) int { return 0 }
