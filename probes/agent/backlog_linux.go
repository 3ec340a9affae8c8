package agent

import (
	"net"
	"syscall"
)

// For a listening socket, these 32-bit words of struct tcp_info hold its queue's length and limit.
const (
	tcpInfoUnacked = 6
	tcpInfoSacked  = 7
)

// readListenBacklog returns nil for a listener that is closed, is not TCP, or hides its socket as TLS does.
func readListenBacklog(listener net.Listener) (backlog *Backlog) {
	socket, ok := listener.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) {
		// Package syscall has no getter for tcp_info. This one reads any option's first eight words.
		if info, err := syscall.GetsockoptICMPv6Filter(int(fd), syscall.IPPROTO_TCP, syscall.TCP_INFO); err == nil &&
			info.Data[tcpInfoSacked] > 0 {
			backlog = &Backlog{Queued: int(info.Data[tcpInfoUnacked]), Max: int(info.Data[tcpInfoSacked])}
		}
	})
	return backlog
}
