package process

import (
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// statOwnNamespace is first called before any of our threads has left the namespace.
var statOwnNamespace = sync.OnceValues(func() (os.FileInfo, error) { return os.Stat("/proc/self/ns/net") })

// SharesNetworkNamespace reports whether the process's addresses mean the same to us.
func (p *Process) SharesNetworkNamespace() bool {
	ownInfo, ownErr := statOwnNamespace()
	other, otherErr := os.Stat(p.buildPath("ns", "net"))
	return ownErr == nil && otherErr == nil && os.SameFile(ownInfo, other)
}

// runInNetworkNamespace calls run on a thread that is in the process's network namespace. A socket stays in the
// namespace in which it was created.
func (p *Process) runInNetworkNamespace(run func()) error {
	if p.SharesNetworkNamespace() {
		run()
		return nil
	}
	namespace, err := os.Open(p.buildPath("ns", "net"))
	if err != nil {
		return err
	}
	defer namespace.Close()
	var thread sync.WaitGroup
	thread.Go(func() {
		// The thread is never unlocked, so it ends with the goroutine and runs nothing else in that namespace.
		runtime.LockOSThread()
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			run()
		}
	})
	thread.Wait()
	if err != nil {
		return fmt.Errorf("enter network namespace: %w", err)
	}
	return nil
}
