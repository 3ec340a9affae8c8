package app

import (
	"context"
	"os"
	"time"

	"github.com/charmbracelet/x/term"
)

// watchTerminalClose calls onClose if the terminal closes before ctx ends. No signal is delivered if the parent
// shell outlives the terminal.
func watchTerminalClose(ctx context.Context, onClose func()) {
	for term.IsTerminal(os.Stdout.Fd()) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(redrawInterval):
		}
	}
	onClose()
}
