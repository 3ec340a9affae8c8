package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// Both are generous, because tests share the machine with each other.
const (
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
)

// Process is a running program that the test started.
type Process struct {
	// URL is how to reach it: the target to attach to, or the connection string of a database.
	URL string
	PID int

	log    string
	exited chan struct{}
	stop   func()
}

// Stop ends the process and waits for it. The end of the test does the same.
func (p *Process) Stop() { p.stop() }

// Running reports whether the process is still alive.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns the process's stderr so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// startProcess runs cmd. Stopping it calls requestStop, and kills it after stopTimeout.
func startProcess(t TB, cmd *exec.Cmd, requestStop func() error) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(createTempDir(t), "log"))
	failOnError(t, "create a log", err)
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	failOnError(t, "start "+cmd.Path, cmd.Start())

	p := &Process{PID: cmd.Process.Pid, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // An early exit shows as a failed wait for readiness, with the log.
		close(p.exited)
	}()
	p.stop = sync.OnceFunc(func() {
		_ = requestStop()
		kill := time.AfterFunc(stopTimeout, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		<-p.exited
	})
	t.Cleanup(p.stop)
	return p
}

func (p *Process) waitUntilReady(t TB, name string, isReady func() error) {
	t.Helper()
	deadline := time.Now().Add(startTimeout)
	for err := isReady(); err != nil; err = isReady() {
		if !p.Running() || time.Now().After(deadline) {
			t.Fatalf("%s did not become ready: %v\n%s", name, err, p.Log())
		}
		time.Sleep(25 * time.Millisecond)
	}
}
