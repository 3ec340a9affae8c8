//go:build !linux

package agent

import "net"

func readListenBacklog(net.Listener) *Backlog { return nil }
