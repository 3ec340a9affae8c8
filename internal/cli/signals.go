package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// newSignalContext returns a context that the first signal cancels. A second SIGINT or SIGTERM kills the process. A
// second SIGHUP does not, because a closing terminal and its shell each send one.
func newSignalContext() (context.Context, context.CancelFunc) {
	ctx := context.Background()
	// Under nohup, a recording must continue after the terminal closes.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP) // The handler stays registered until the process exits.
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
