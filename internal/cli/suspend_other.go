//go:build !unix

package cli

import (
	"context"

	"github.com/workbench/workbench/internal/monitor"
)

// pauseWhileSuspended is a no-op on systems without job control.
func pauseWhileSuspended(context.Context, *monitor.Monitor) {}
