//go:build !linux

package process

// SharesNetworkNamespace is true, since only Linux has namespaces.
func (*Process) SharesNetworkNamespace() bool { return true }

func (*Process) runInNetworkNamespace(func()) error { return ErrUnsupported }
