//go:build linux || darwin || freebsd

package agent

import (
	"io/fs"
	"math"
	"syscall"
)

func readCPUSeconds() float64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func readMaxFDs() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur >= math.MaxInt64 {
		return 0
	}
	return uint64(limit.Cur) //nolint:unconvert // it is signed on FreeBSD
}

func readDiskSpace(path string) (used, available float64, err error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(path, &disk); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	block := float64(disk.Bsize)
	return float64(disk.Blocks-disk.Bfree) * block, max(0, float64(disk.Bavail)) * block, nil
}
