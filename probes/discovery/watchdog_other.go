//go:build !unix

package discovery

import (
	"errors"
	"os"
	"os/exec"
)

// runWithWatchdog cannot end the command if this process is killed.
func runWithWatchdog(cmd *exec.Cmd, _ watchdogOptions) error { return cmd.Run() }

func isForegroundJob(*os.File) bool { return false }

func takeTerminal(*os.File) error { return errors.ErrUnsupported }
