package discovery

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/charmbracelet/x/term"
)

// LogIn connects the ssh:// sources, and lets ssh prompt on terminal for a host key, a passphrase or a password, one
// host at a time. Call it before anything else reads the terminal. It returns an error if a login that prompted has
// failed, after which the caller must close the sources. Other failures are reported when the sources are used.
func LogIn(ctx context.Context, sources []Source, terminal *os.File) error {
	var clients []*sshClient
	for _, source := range sources {
		s, isSSH := source.(*sshSource)
		if isSSH && !slices.Contains(clients, s.client) {
			clients = append(clients, s.client)
		}
	}
	if len(clients) == 0 || !isForegroundJob(terminal) {
		return nil
	}
	var sessions []*sshSession
	for _, client := range clients {
		sessions = append(sessions, client.getOrStartSession())
	}
	for i, client := range clients {
		fmt.Fprintf(terminal, "Connecting to %s…", client.destination)
		err := sessions[i].waitUntilReady(ctx)
		fmt.Fprint(terminal, "\r\x1b[K")
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted while connecting to %s", client.destination)
		}
		if err == nil || !sessions[i].stderr.needsInput() {
			continue
		}
		if err := client.logInWithPrompts(ctx, terminal); err != nil {
			return err
		}
	}
	return nil
}

func (c *sshClient) logInWithPrompts(ctx context.Context, terminal *os.File) error {
	// An ssh that is killed at a password prompt leaves the echo off.
	mode, err := term.GetState(terminal.Fd())
	if err != nil {
		return fmt.Errorf("read the terminal's mode: %w", err)
	}
	c.mu.Lock()
	c.startSession(terminal)
	session := c.session
	c.mu.Unlock()
	loginErr := session.waitUntilReady(ctx)
	if loginErr != nil {
		c.closeConnection()
		loginErr = fmt.Errorf("cannot log in to %s: %s", c.destination,
			cmp.Or(session.stderr.formatExitReason(false), "ssh was interrupted or timed out"))
	}
	return cmp.Or(takeTerminal(terminal), term.Restore(terminal.Fd(), mode), loginErr)
}
