package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/workbench/workbench/internal/event"
)

// Listener is a stream socket on which a process accepts connections.
type Listener struct {
	// Address is set for TCP, with loopback in place of a wildcard. Otherwise SocketPath is, as the process sees it.
	Address    netip.AddrPort
	SocketPath string
	inode      uint64
}

// String returns the listener as a TARGET, which is valid in the process's own namespaces.
func (l Listener) String() string {
	if l.SocketPath != "" {
		return "unix:" + l.SocketPath
	}
	return l.Address.String()
}

// The kernel's TCP_LISTEN state, __SO_ACCEPTCON flag and SOCK_STREAM type.
const tcpListenState, unixAcceptFlag, unixStreamType = 0x0a, 1 << 16, 1

// ListListeners returns the listeners among the process's own descriptors.
func (p *Process) ListListeners() ([]Listener, *event.Failure) {
	descriptorTargets, err := p.proc.FileDescriptorTargets()
	if err != nil {
		return nil, p.classifyError(err)
	}
	isOpen := map[string]bool{}
	for _, target := range descriptorTargets {
		isOpen[target] = true
	}
	// The tables under the process's directory are those of its network namespace.
	tables, err := procfs.NewFS(p.buildPath())
	if err != nil {
		return nil, p.classifyError(err)
	}
	ipv4Sockets, err := tables.NetTCP() //nolint:staticcheck // Netlink, its replacement, sees only our own namespace.
	if err != nil {
		return nil, p.classifyError(err)
	}
	ipv6Sockets, _ := tables.NetTCP6() //nolint:staticcheck // As above. A kernel without IPv6 has no such table.
	unixSockets, err := tables.NetUNIX()
	if err != nil {
		return nil, p.classifyError(err)
	}
	var listeners []Listener
	addIfOwned := func(listener Listener) {
		if isOpen[fmt.Sprintf("socket:[%d]", listener.inode)] {
			listeners = append(listeners, listener)
		}
	}
	for _, socket := range append(ipv4Sockets, ipv6Sockets...) {
		if socket.St == tcpListenState {
			address := netip.AddrPortFrom(replaceWildcard(socket.LocalAddr), uint16(socket.LocalPort))
			addIfOwned(Listener{Address: address, inode: socket.Inode})
		}
	}
	for _, socket := range unixSockets.Rows {
		if socket.Flags&unixAcceptFlag != 0 && socket.Type == unixStreamType && socket.Path != "" {
			addIfOwned(Listener{SocketPath: socket.Path, inode: socket.Inode})
		}
	}
	return listeners, nil
}

func replaceWildcard(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip) // The kernel gives 4 or 16 bytes.
	switch address = address.Unmap(); address {
	case netip.IPv4Unspecified():
		return ipv4Loopback
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return address
}

var ipv4Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

const dialTimeout = 5 * time.Second

// Dial connects to one of the process's listeners, from within its network namespace. It refuses once the process has
// exited, since another may have bound the address.
func (p *Process) Dial(ctx context.Context, listener Listener) (conn net.Conn, err error) {
	if _, failure := p.readStat(); failure != nil {
		return nil, failure
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	switch {
	case strings.HasPrefix(listener.SocketPath, "/"):
		return dialer.DialContext(ctx, "unix", p.buildPath("root")+listener.SocketPath)
	case listener.SocketPath != "" && !strings.HasPrefix(listener.SocketPath, "@"):
		return dialer.DialContext(ctx, "unix", p.buildPath("cwd")+"/"+listener.SocketPath)
	}
	// Each of these dials creates its socket on the calling goroutine, since there is no name to resolve.
	namespaceErr := p.runInNetworkNamespace(func() {
		if listener.SocketPath != "" {
			conn, err = dialer.DialContext(ctx, "unix", listener.SocketPath)
			return
		}
		conn, err = dialer.DialContext(ctx, "tcp", listener.Address.String())
		// A container often has IPv6 turned off, and Go's wildcard listener then accepts only IPv4.
		if isIPv6Unavailable(err) && listener.Address.Addr() == netip.IPv6Loopback() {
			ipv4Address := netip.AddrPortFrom(ipv4Loopback, listener.Address.Port())
			conn, err = dialer.DialContext(ctx, "tcp", ipv4Address.String())
		}
	})
	switch {
	case errors.Is(namespaceErr, fs.ErrPermission):
		return nil, newFailure(event.Denied,
			"Entering it requires CAP_SYS_ADMIN. Run workbench as root, or attach to a published port.",
			"%s is in another network namespace", p)
	case namespaceErr != nil:
		return nil, p.classifyError(namespaceErr)
	}
	return conn, err
}

func isIPv6Unavailable(err error) bool {
	return errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.ENETUNREACH)
}
