//go:build unix

package harness

import (
	"syscall"
	"time"
)

func readCPUTime() time.Duration {
	var usage syscall.Rusage
	ExitOnError(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
