//go:build linux

// Package terminal runs a program on a real pty, behind an emulator, for tests to type into and read.
package terminal

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	vt "charm.land/cvt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal is an emulator on a real pty, with a program running in it.
type Terminal struct {
	testing.TB
	Dir        string
	Cmd        *exec.Cmd
	Master     *os.File
	slave      *os.File
	cookedMode unix.Termios
	StartedAt  time.Time
	exited     chan struct{}

	mu          sync.Mutex
	emulator    *vt.Emulator
	writtenData []byte
	// readTimes holds when each read came, by its offset in written.
	readTimes map[int]time.Time
}

// waitTimeout is long, for a busy machine. No test waits that long when it passes.
const waitTimeout = 90 * time.Second

// Open starts the program in a new directory, which is also its home. Of the test's environment it gets only PATH.
func Open(t testing.TB, width, height int, program string, args ...string) *Terminal {
	t.Helper()
	// If the tests run under nohup, the program would ignore hang-ups too. A handler is not inherited.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	master, slave, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	term := &Terminal{TB: t, Dir: t.TempDir(), Master: master, slave: slave, emulator: vt.NewEmulator(width, height),
		exited: make(chan struct{})}
	term.readTimes = map[int]time.Time{}
	term.Resize(width, height)
	term.cookedMode = term.readMode()
	term.Cmd = exec.Command(program, args...)
	term.Cmd.Dir, term.Cmd.Stdin, term.Cmd.Stdout, term.Cmd.Stderr = term.Dir, slave, slave, slave
	term.Cmd.Env = []string{"TERM=xterm-256color", "COLORTERM=truecolor", "LANG=C.UTF-8", "HOME=" + term.Dir,
		"PATH=" + os.Getenv("PATH")}
	term.Cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.StartedAt = time.Now()
	if err := term.Cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// The emulator blocks unless its replies to queries are read.
	go func() { _, _ = io.Copy(master, term.emulator) }()
	go func() { _, _ = io.Copy(term, master) }()
	go func() { _ = term.Cmd.Wait(); close(term.exited) }()
	t.Cleanup(func() {
		_ = term.Cmd.Process.Kill()
		<-term.exited
		slave.Close()
		master.Close()
	})
	return term
}

func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readTimes[len(t.writtenData)] = time.Now()
	t.writtenData = append(t.writtenData, p...)
	return t.emulator.Write(p)
}

// Resize changes the size of the window.
func (t *Terminal) Resize(width, height int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.Resize(width, height)
	if err := pty.Setsize(t.slave, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		t.Fatal(err)
	}
}

func (t *Terminal) readMode() unix.Termios {
	mode, err := unix.IoctlGetTermios(int(t.Master.Fd()), unix.TCGETS)
	if err != nil {
		t.Fatal(err)
	}
	return *mode
}

// Screen returns the text that is showing.
func (t *Terminal) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.emulator.String()
}

// Output returns all that the program has written.
func (t *Terminal) Output() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.writtenData)
}

// OutputLength returns the length of Output.
func (t *Terminal) OutputLength() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.writtenData)
}

// ReadTime returns when the read that began at an offset of Output came.
func (t *Terminal) ReadTime(offset int) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.readTimes[offset]
}

// SendKeys types keys.
func (t *Terminal) SendKeys(keys string) {
	if _, err := t.Master.WriteString(keys); err != nil {
		t.Fatal(err)
	}
}

// WaitUntil waits for a condition, and shows the screen if it never holds.
func (t *Terminal) WaitUntil(description string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s:\n%s", description, t.Screen())
		}
	}
}

// WaitForText waits for each text in turn.
func (t *Terminal) WaitForText(texts ...string) {
	t.Helper()
	for _, text := range texts {
		t.WaitUntil(text, func() bool { return strings.Contains(t.Screen(), text) })
	}
}

// WaitUntilRestored waits for the main screen, the cursor, no mouse reports and the first line discipline.
func (t *Terminal) WaitUntilRestored() {
	t.Helper()
	t.WaitUntil("the terminal to be restored", func() bool {
		output := t.Output()
		last := func(code string) int { return strings.LastIndex(output, "\x1b[?"+code) }
		return last("1049l") > last("1049h") && last("25h") > last("25l") && last("1002l") > last("1002h") &&
			t.readMode() == t.cookedMode
	})
}

// Exited reports whether the program has ended.
func (t *Terminal) Exited() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}

// ExitCode waits for the program to end.
func (t *Terminal) ExitCode() int {
	t.Helper()
	t.WaitUntil("it to exit", t.Exited)
	return t.Cmd.ProcessState.ExitCode()
}
