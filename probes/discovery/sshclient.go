package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// sshClient keeps one connection to a destination, through the user's own ssh. Each remote address is forwarded to a
// Unix socket in a directory that only this user can enter.
type sshClient struct {
	destination sshDestination
	ctx         context.Context
	cancel      context.CancelFunc
	running     sync.WaitGroup

	mu      sync.Mutex
	session *sshSession
}

// sshSession is one run of ssh, as a control master.
type sshSession struct {
	*tunnel
	stderr sshLog
	// directory holds the sockets. It is set before the tunnel is ready.
	directory string

	mu sync.Mutex
	// socketPaths has the local socket of each forwarded HOST:PORT.
	socketPaths map[string]string
}

func newSSHClient(destination sshDestination) *sshClient {
	ctx, cancel := context.WithCancel(context.Background())
	return &sshClient{destination: destination, ctx: ctx, cancel: cancel}
}

func (c *sshClient) closeConnection() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel()
	c.running.Wait()
}

func (c *sshClient) getOrStartSession() *sshSession {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil || c.session.needsStart() {
		c.startSession(nil)
	}
	return c.session
}

// startSession needs mu. ssh may prompt on terminal, or nowhere if that is nil.
func (c *sshClient) startSession(terminal *os.File) {
	var previous *tunnel
	if c.session != nil {
		previous = c.session.tunnel
	}
	session := &sshSession{socketPaths: map[string]string{}}
	session.tunnel = startTunnel(previous, &c.running, func(t *tunnel) *event.Failure {
		err := c.runSession(session, t, terminal)
		failure := c.newSessionFailure(session, t.readyMatch != "", err)
		failure.IsTunnelDown = true
		return failure
	})
	c.session = session
}

// sshOptions outrank the user's config, which decides everything else.
var sshOptions = []string{
	"ControlMaster=yes", "ControlPersist=no", "ForkAfterAuthentication=no", "RemoteCommand=none",
	// The config's forwardings would open ports that the user did not ask for.
	"ClearAllForwardings=yes",
	// A dead link ends the session within 15 s.
	"ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=2",
	// At this level ssh says why the far end of a forwarding failed.
	"LogLevel=INFO",
	// ssh runs this once it has logged in and its control socket listens.
	"PermitLocalCommand=yes", "LocalCommand=echo workbench-connected",
}

var sshReadyPattern = regexp.MustCompile(`(workbench-connected)$`)

// askpassScript ends an ssh that would prompt. BatchMode does not reach the ssh of a jump host, which would draw over
// the screen, or else try empty passwords. A notice that needs no reply, as for a security key, is let through.
const askpassScript = `#!/bin/sh
[ "$SSH_ASKPASS_PROMPT" = none ] && exit 0
printf '` + sshPromptPrefix + `%s\n' "${1%%
*}" >&2
kill "$PPID"
exit 1
`

// promptTimeout is how long the user has for ssh's prompts. sshd's default LoginGraceTime is the same.
const promptTimeout = 2 * time.Minute

func (c *sshClient) runSession(session *sshSession, t *tunnel, terminal *os.File) (err error) {
	session.directory, err = os.MkdirTemp("", "workbench-ssh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(session.directory)
	args := []string{"-N", "-T", "-S", session.getControlPath()}
	for _, option := range sshOptions {
		args = append(args, "-o", option)
	}
	var environment []string
	timeout := promptTimeout
	if terminal == nil {
		askpassPath := filepath.Join(session.directory, "askpass")
		if err := os.WriteFile(askpassPath, []byte(askpassScript), 0o700); err != nil {
			return err
		}
		args, timeout = append(args, "-o", "BatchMode=yes"), startTimeout
		environment = []string{"SSH_ASKPASS=" + askpassPath, "SSH_ASKPASS_REQUIRE=force"}
	}
	if c.destination.user != "" {
		args = append(args, "-l", c.destination.user)
	}
	if c.destination.port != "" {
		args = append(args, "-p", c.destination.port)
	}
	return t.runProgram(c.ctx, tunnelProgram{
		readyPattern: sshReadyPattern, startTimeout: timeout,
		watchdog: watchdogOptions{directory: session.directory, terminal: terminal},
		newCommand: func(ctx context.Context) *exec.Cmd {
			cmd := newChildCommand(ctx, "ssh", append(args, "--", c.destination.host)...)
			cmd.Env, cmd.Stderr = append(cmd.Env, environment...), &session.stderr
			// A jump host's ssh holds the pipes open until the watchdog kills it.
			cmd.WaitDelay = sshLogDelay
			return cmd
		},
	})
}

func (s *sshSession) getControlPath() string { return filepath.Join(s.directory, "control") }

func (c *sshClient) newSessionFailure(session *sshSession, wasConnected bool, err error) *event.Failure {
	if errors.Is(err, exec.ErrNotFound) {
		return newFailure(event.Unreachable, "ssh is not on PATH", "ssh:// works through your own OpenSSH client.")
	}
	reason := cmp.Or(session.stderr.formatExitReason(wasConnected), fmt.Sprint(cmp.Or(err, errSSHExited)))
	if errors.Is(err, errStartTimeout) {
		reason = "ssh " + err.Error()
	}
	switch {
	case wasConnected:
		return newFailure(event.Unreachable, "the SSH connection to "+c.destination.String()+" ended: "+reason,
			"workbench reconnects by itself. The service may still be running.")
	case session.stderr.needsInput():
		return newFailure(event.Unreachable, "cannot log in to "+c.destination.String()+": "+reason,
			"ssh can prompt only while workbench starts in a terminal. Log in once with ssh to check the host key, "+
				"and load your key with ssh-add.")
	}
	return newFailure(event.Unreachable, "cannot reach "+c.destination.String()+" by SSH: "+reason,
		"Check that ssh reaches that host from this terminal.")
}

var errSSHExited = errors.New("ssh exited")

// dial connects to remoteAddress, a HOST:PORT that the SSH host resolves.
func (c *sshClient) dial(ctx context.Context, remoteAddress string) (net.Conn, error) {
	session := c.getOrStartSession()
	if err := session.waitUntilReady(ctx); err != nil {
		return nil, err
	}
	socketPath, err := session.getOrAddForwarding(ctx, remoteAddress)
	if err != nil {
		return nil, err
	}
	return probes.Dial(ctx, "unix", socketPath)
}

// getOrAddForwarding returns the path of the socket that leads to remoteAddress.
func (s *sshSession) getOrAddForwarding(ctx context.Context, remoteAddress string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socketPaths[remoteAddress] != "" {
		return s.socketPaths[remoteAddress], nil
	}
	socketPath := filepath.Join(s.directory, strconv.Itoa(len(s.socketPaths)))
	// This ssh only passes a message to the master, so it needs no config and ignores its host argument.
	cmd := newChildCommand(ctx, "ssh", "-F", os.DevNull, "-S", s.getControlPath(), "-O", "forward",
		"-L", socketPath+":"+remoteAddress, "--", "localhost")
	var stderr lastLineWriter
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return "", newFailure(event.Unreachable,
			"ssh cannot forward "+remoteAddress+": "+cmp.Or(stderr.String(), err.Error()), "")
	}
	s.socketPaths[remoteAddress] = socketPath
	return socketPath, nil
}

// sshLogDelay is how long ssh's message may take to arrive after the connection that it concerns has closed.
const sshLogDelay = 100 * time.Millisecond

// explainOutage gives ssh's reason for a connection that closed without a response.
func (c *sshClient) explainOutage(failure *event.Failure) *event.Failure {
	if failure.Kind != event.Unreachable {
		return failure
	}
	c.mu.Lock()
	session := c.session
	c.mu.Unlock()
	select {
	case <-session.ended:
		return session.failure
	case <-time.After(2 * sshLogDelay):
	}
	reason := session.stderr.getRecentOpenFailure()
	if reason == "" {
		return failure
	}
	return newFailure(event.Unreachable, c.destination.String()+" cannot connect to the service: "+reason,
		"Check that the service listens at that address as the SSH host sees it, and that sshd has AllowTcpForwarding.")
}
