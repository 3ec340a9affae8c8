//go:build unix

package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/workbench/workbench/internal/monitor"
)

// pauseWhileSuspended cancels every in-flight probe before SIGTSTP stops the process. It returns when ctx is done.
func pauseWhileSuspended(ctx context.Context, m *monitor.Monitor) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	defer signal.Stop(signals)
	for {
		select {
		case <-ctx.Done():
			return
		case receivedSignal := <-signals:
			if receivedSignal == syscall.SIGCONT {
				m.Resume()
				continue
			}
			m.Pause()
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // A process may always signal itself.
		}
	}
}
