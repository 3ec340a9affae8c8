//go:build integration && linux

package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

type sshFixture struct {
	server *testenv.SSHServer
	// address is the HOST:PORT of a service with stock pprof.
	address string
}

func TestSSH(t *testing.T) {
	service := testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true})
	f := sshFixture{testenv.StartSSHServer(t), strings.TrimPrefix(service.URL, "http://")}
	t.Setenv("PATH", f.server.Path)
	t.Run("errors name ssh's reason", f.testErrors)
	t.Run("write token", f.testWriteToken)
	t.Run("dropped connection through a jump host", f.testDroppedConnection)
	t.Run("prompts precede the live view", f.testPrompts)
	t.Run("Ctrl-C at a prompt", f.testInterruptedPrompt)
}

func (f sshFixture) testErrors(t *testing.T) {
	closedPort := strings.TrimPrefix(testenv.FindFreeAddress(t), "127.0.0.1")
	for target, expected := range map[string]string{
		"denied/" + f.address:                   "Permission denied (publickey)",
		"unknown/" + f.address:                  "Host key verification failed",
		"behind/" + f.address:                   "ssh needs a reply to: Enter passphrase for key",
		"direct" + closedPort + "/" + f.address: "Connection refused",
		"direct/127.0.0.1" + closedPort:         "direct cannot connect to the service: Connection refused",
	} {
		actual := runCommand(t, "check", "ssh://"+target)
		if actual.code != exitError || !strings.Contains(actual.stderr, expected) {
			t.Errorf("%s: %+v, expected %q", target, actual, expected)
		}
	}
}

func (f sshFixture) testWriteToken(t *testing.T) {
	url, workerCount := startTunableService(t)
	port := strings.TrimPrefix(url, "http://127.0.0.1")
	// The last hop to any host but the SSH host's loopback would be unencrypted. 0.0.0.0 connects, and is not loopback.
	runTune(t, exitError, "unencrypted", "set", "ssh://direct/0.0.0.0"+port, "workers=4", "--yes")
	runTune(t, exitOK, "workers", "set", "ssh://"+f.server.User+"@direct:"+f.server.Port+"/127.0.0.1"+port,
		"workers=8", "--yes")
	if workerCount.Load() != 8 {
		t.Errorf("%d workers, expected 8", workerCount.Load())
	}
}

func (f sshFixture) testDroppedConnection(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ssh.tar.gz")
	socketDirectory, err := os.MkdirTemp("", "ssh") // A socket's path is limited to 108 bytes.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(socketDirectory)
	t.Setenv("TMPDIR", socketDirectory)
	name := "inner/" + f.address
	recorder, _ := startRecording(t, path, "ssh://"+name)
	awaitResponse(t, path, name)

	directories, _ := filepath.Glob(filepath.Join(socketDirectory, "workbench-ssh-*"))
	if len(directories) != 1 {
		t.Fatalf("socket directories: %v, expected one", directories)
	}
	if info, err := os.Stat(directories[0]); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("socket directory: %v, %v, expected mode 0700", info, err)
	}

	for _, pid := range testenv.ListDescendants(f.server.PID) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	awaitEvent(t, path, "the dropped connection", func(e event.Event) bool {
		return e.Capture != nil && e.Capture.Failure != nil && e.Capture.Failure.IsTunnelDown &&
			strings.Contains(e.Capture.Failure.Message, "the SSH connection to inner ended: ")
	})
	awaitResponse(t, path, name)

	children := testenv.ListDescendants(recorder.Process.Pid)
	if len(children) != 3 {
		t.Errorf("%d child processes, expected the watchdog, ssh and the jump host's ssh", len(children))
	}
	_ = recorder.Process.Kill()
	_ = recorder.Wait()
	testenv.WaitUntil(t, "the end of every child process", func() bool {
		return !slices.ContainsFunc(children, func(pid int) bool { return testenv.ReadCommandLine(pid) != "" })
	})
	if remaining, _ := filepath.Glob(filepath.Join(socketDirectory, "workbench-ssh-*")); len(remaining) > 0 {
		t.Errorf("%v remain after SIGKILL", remaining)
	}
}

func (f sshFixture) testPrompts(t *testing.T) {
	term := terminal.Open(t, 120, 35, testenv.BuildWorkbench(t), "ssh://behind/"+f.address, "ssh://unknown/"+f.address)
	term.WaitForText("Enter passphrase")
	// Ctrl-Z must not stop ssh, which then prompts again.
	term.SendKeys("\x1a")
	term.WaitUntil("a second prompt", func() bool { return strings.Count(term.Output(), "Enter passphrase") == 2 })
	term.SendKeys(testenv.SSHPassphrase + "\n")
	term.WaitForText("Are you sure you want to continue connecting")
	term.SendKeys("yes\n")
	term.WaitForText("● live")
	term.SendKeys("q")
	term.WaitUntilRestored()
	if code := term.ExitCode(); code != exitOK || strings.Contains(term.Output(), testenv.SSHPassphrase) {
		t.Errorf("exit code %d, or the passphrase was echoed:\n%s", code, term.Screen())
	}
}

func (f sshFixture) testInterruptedPrompt(t *testing.T) {
	term := terminal.Open(t, 120, 35, testenv.BuildWorkbench(t), "ssh://encrypted/"+f.address)
	term.WaitForText("Enter passphrase")
	term.SendKeys("\x03")
	term.WaitForText("workbench: cannot log in to encrypted")
	if code := term.ExitCode(); code != exitError {
		t.Errorf("exit code %d, expected %d", code, exitError)
	}
}
