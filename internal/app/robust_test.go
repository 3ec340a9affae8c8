//go:build linux

package app_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

func TestRandomKeysAndResizes(t *testing.T) {
	t.Parallel()
	service := testenv.StartDemo(t, demo.Options{Scenario: "pool-exhausted"})
	term := terminal.Open(t, 120, 40, testenv.BuildWorkbench(t), service.URL, "--read-only")
	term.WaitForText("database connections")
	// Left out are the keys that quit or suspend.
	keys := append(strings.Split("123456789hjklnNbcestwyrmaouvxzPHGg[]/?+-= \t\r\x7f\x0c\x00\xff世", ""),
		"\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\x1b[Z", "\x1b[5~", "\x1b[6~", "\x1b[27u", "\x1b[27u", "\x1b[27u",
		"\x1b[<0;30;9M\x1b[<0;30;9m", "\x1b[<0;900;900M", "\x1b[<65;5;5M", "\x1b[200~pasted\n(text\x1b[201~")
	sizes := [][2]int{{1, 1}, {1, 50}, {200, 1}, {2, 2}, {79, 23}, {80, 24}, {300, 80}, {120, 40}}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3 * len(sizes) {
		term.Resize(sizes[i%len(sizes)][0], sizes[i%len(sizes)][1])
		for range 40 {
			term.SendKeys(keys[random.IntN(len(keys))])
		}
		initialOutputLength := term.OutputLength()
		term.SendKeys("\x0c")
		term.WaitUntil("the screen to be drawn again", func() bool { return term.OutputLength() > initialOutputLength })
	}
	term.SendKeys(strings.Repeat("\x1b[27u", 8) + "1")
	term.WaitForText("Overview", "Checklist")
	term.SendKeys("\x03")
	if exitCode := term.ExitCode(); exitCode != 0 {
		t.Errorf("exit code %d:\n%s", exitCode, term.Screen())
	}
	term.WaitUntilRestored()
}

func TestClosedTerminalLeavesNoProcessAndACompleteRecording(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"as the terminal's own program": "exec %q demo healthy",
		"under a shell":                 "%q demo healthy; true",
		// The shell outlives the terminal, so no SIGHUP is delivered.
		"with no signal": "trap '' HUP; %q demo healthy; true",
	} {
		t.Run(name, func(t *testing.T) {
			term := terminal.Open(t, 100, 30, "sh", "-c", fmt.Sprintf(script, testenv.BuildWorkbench(t)))
			term.WaitForText("● live")
			processIDs := listDescendants(term.Cmd.Process.Pid)
			if len(processIDs) < 3 {
				t.Fatalf("workbench, its shop and the shop's customers are only %v", processIDs)
			}
			t.Cleanup(func() {
				if t.Failed() {
					_ = syscall.Kill(-term.Cmd.Process.Pid, syscall.SIGKILL)
				}
			})
			term.Master.Close()
			for _, pid := range processIDs {
				term.WaitUntil(fmt.Sprint("the end of process ", pid), func() bool {
					_, isRunning := readParentPID(pid)
					return !isRunning
				})
			}
			assertRecordingComplete(term)
		})
	}
}

// A shell passes on the hang-up that the kernel also sends.
func TestRepeatedSIGHUPShutsDownCleanly(t *testing.T) {
	t.Parallel()
	term := terminal.Open(t, 100, 30, testenv.BuildWorkbench(t), startParkedService(t, "").URL)
	term.WaitForText("● live")
	term.WaitUntil("process exit", func() bool { return term.Cmd.Process.Signal(syscall.SIGHUP) != nil })
	term.WaitForText("Recorded ")
	assertRecordingComplete(term)
}

func assertRecordingComplete(term *terminal.Terminal) {
	term.Helper()
	paths, _ := filepath.Glob(filepath.Join(term.Dir, ".cache", "workbench", "*", "*.tar.gz"))
	if len(paths) != 1 {
		term.Fatalf("recordings: %v", paths)
	}
	replay, err := recording.Load(term.Context(), paths)
	if err != nil || len(replay.Notices) > 0 || len(replay.Now().Targets) != 1 {
		term.Errorf("replaying: %v, %+v", err, replay)
	}
}

// listDescendants lists a process and all that it has started.
func listDescendants(pid int) []int {
	processIDs := []int{pid}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		otherPID, _ := strconv.Atoi(entry.Name())
		if parentPID, isRunning := readParentPID(otherPID); isRunning && parentPID == pid {
			processIDs = append(processIDs, listDescendants(otherPID)...)
		}
	}
	return processIDs
}

// readParentPID takes a process that only waits to be reaped for one that has ended.
func readParentPID(pid int) (parentPID int, isRunning bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	_, err := fmt.Sscan(string(stat[strings.LastIndex(string(stat), ")")+1:]), &state, &parentPID)
	return parentPID, err == nil && state != "Z"
}
