//go:build unix

package discovery

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// watchdogScript ignores the terminal's signals, which reach it while its group is in the foreground.
const watchdogScript = `trap '' HUP INT QUIT TSTP TTIN TTOU; read -r line
[ -z "$1" ] || command -p rm -rf -- "$1"; kill -s KILL 0`

// runWithWatchdog runs a command that is killed with all its children, even if this process is killed. A shell leads
// its process group, and kills the group when our pipe closes. The separate group also shields it from Ctrl-C, so
// that a change can still be undone during shutdown.
func runWithWatchdog(cmd *exec.Cmd, options watchdogOptions) error {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "workbench-watchdog", options.directory)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	watchdogStdin, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return fmt.Errorf("start watchdog process: %w", err)
	}
	defer func() {
		watchdogStdin.Close()
		_ = watchdog.Wait() // It ends by its own kill.
	}()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if options.terminal != nil {
		cmd.SysProcAttr.Foreground, cmd.SysProcAttr.Ctty = true, int(options.terminal.Fd())
		// Ctrl-Z would stop the command, which the user's shell does not know and so cannot resume.
		cmd.Args = append([]string{"sh", "-c", `trap '' TSTP; exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
		cmd.Path = "/bin/sh"
	}
	return cmd.Run()
}

// isForegroundJob reports whether this process may read from terminal.
func isForegroundJob(terminal *os.File) bool {
	foregroundGroup, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foregroundGroup == syscall.Getpgrp()
}

// takeTerminal makes this process's group the foreground job again. A background process that asks for that is
// stopped by SIGTTOU, so a child asks: it has all signals blocked until it executes.
func takeTerminal(terminal *os.File) error {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Ctty: int(terminal.Fd()), Pgid: syscall.Getpgrp()}
	return cmd.Run()
}
