package discovery

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
)

const (
	// A kubectl that starts takes a tenth of a second of CPU, and may run a plugin to log in. An sshd drops
	// connections beyond ten that have not logged in.
	maxConcurrentStarts = 4
	startTimeout        = 30 * time.Second
	// A tunnel that keeps exiting is restarted with exponential backoff.
	minBackoff, maxBackoff = time.Second, 30 * time.Second
)

// startSemaphore holds a token for each tunnel that is starting, whatever its source.
var startSemaphore = make(chan struct{}, maxConcurrentStarts)

// tunnel is one run of a program that carries connections: kubectl port-forward or ssh.
type tunnel struct {
	// ready is closed once readyMatch is set, and ended once failure and retryAt are.
	ready, ended chan struct{}
	// readyMatch is the text that the program's readyPattern captured.
	readyMatch string
	failure    *event.Failure
	retryAt    time.Time
	backoff    time.Duration
}

// needsStart reports whether there is no tunnel, or one that has exited and whose backoff has passed.
func (t *tunnel) needsStart() bool { return t == nil || t.hasExited() && !time.Now().Before(t.retryAt) }

// startTunnel calls run in a goroutine of running. previous is the tunnel that it replaces, or nil.
func startTunnel(previous *tunnel, running *sync.WaitGroup, run func(*tunnel) *event.Failure) *tunnel {
	t := &tunnel{ready: make(chan struct{}), ended: make(chan struct{}), backoff: minBackoff}
	if previous != nil {
		t.backoff = min(2*previous.backoff, maxBackoff)
	}
	running.Go(func() {
		startedAt := time.Now()
		t.failure = run(t)
		if time.Since(startedAt) > 2*maxBackoff {
			t.backoff = minBackoff
		}
		t.retryAt = time.Now().Add(t.backoff)
		close(t.ended)
	})
	return t
}

func (t *tunnel) hasExited() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// waitUntilReady returns nil once the tunnel carries connections, or else its failure or the error of ctx.
func (t *tunnel) waitUntilReady(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.ready:
	case <-t.ended:
	}
	// Another process may have bound its port by now.
	if t.hasExited() {
		return t.failure
	}
	return nil
}

// tunnelProgram says how to run a tunnel's program.
type tunnelProgram struct {
	// newCommand returns a command that is killed when ctx ends.
	newCommand func(ctx context.Context) *exec.Cmd
	// readyPattern has one group. It matches the line of standard output that follows a successful start.
	readyPattern *regexp.Regexp
	startTimeout time.Duration
	watchdog     watchdogOptions
}

// watchdogOptions configures runWithWatchdog.
type watchdogOptions struct {
	// directory, if set, is removed when the command ends.
	directory string
	// terminal, if set, has the command as its foreground job until takeTerminal is called.
	terminal *os.File
}

var errStartTimeout = errors.New("timed out while starting")

// runProgram returns when the program has exited.
func (t *tunnel) runProgram(ctx context.Context, program tunnelProgram) error {
	select {
	case startSemaphore <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	releaseSemaphore := sync.OnceFunc(func() { <-startSemaphore })
	defer releaseSemaphore()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	startTimer := time.AfterFunc(program.startTimeout, func() { cancel(errStartTimeout) })
	defer startTimer.Stop()

	cmd := program.newCommand(ctx)
	output, stdoutWriter := io.Pipe()
	cmd.Stdout = stdoutWriter
	var reader sync.WaitGroup
	reader.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			match := program.readyPattern.FindStringSubmatch(lines.Text())
			if match == nil {
				continue
			}
			isInTime := startTimer.Stop()
			if isInTime {
				t.readyMatch = match[1]
				close(t.ready)
				releaseSemaphore()
			}
			break
		}
		// kubectl prints a line for each connection, and would block on a full pipe.
		_, _ = io.Copy(io.Discard, output)
	})
	err := runWithWatchdog(cmd, program.watchdog)
	stdoutWriter.Close()
	reader.Wait()
	if errors.Is(context.Cause(ctx), errStartTimeout) {
		return errStartTimeout
	}
	return err
}

// newChildCommand returns a command whose environment lacks workbench's variables, which hold tokens.
func newChildCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "WORKBENCH_")
	})
	cmd.WaitDelay = time.Second
	return cmd
}
