package testenv

import (
	"errors"
	"os/exec"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// StartInNetworkNamespace starts cmd in a new network namespace that has only loopback. It requires root.
func StartInNetworkNamespace(t TB, cmd *exec.Cmd) {
	t.Helper()
	var err error
	var thread sync.WaitGroup
	thread.Go(func() {
		runtime.LockOSThread()
		err = startOnLockedThread(cmd)
	})
	thread.Wait()
	failOnError(t, "start "+cmd.Path+" in a network namespace", err)
}

// startOnLockedThread returns the thread to its namespace, since /proc/self shows the main thread's.
func startOnLockedThread(cmd *exec.Cmd) error {
	original, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(original)
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	err = enableLoopback()
	if err == nil {
		err = cmd.Start()
	}
	return errors.Join(err, unix.Setns(original, unix.CLONE_NEWNET))
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
