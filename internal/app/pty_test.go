//go:build linux

package app_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

func startParkedService(t testing.TB, listenAddress string) *testenv.Process {
	return testenv.StartService(t, testenv.Service{Scenario: "parked", Args: []string{"100"}, Listen: listenAddress})
}

func TestAttachExportAndReplay(t *testing.T) {
	t.Parallel()
	service := testenv.StartDemo(t, demo.Options{Scenario: "pool-exhausted"})
	term := terminal.Open(t, 160, 45, testenv.BuildWorkbench(t), service.URL)
	term.WaitForText("● live", "database connections")
	for _, step := range [][2]string{
		{"\r", "What to do"}, {"2", "distribution"}, {"3", "saveOrder"}, {"4", "database/sql"},
		{"5", "Allocation sites"},
		{"7", "Why it matters"}, {"P", "Note at"}, {"paged the team\r", "Note pinned"}, {"e", "Markdown"},
		{"m", "Wrote "}, {"s", "Recording continues"},
	} {
		term.SendKeys(step[0])
		term.WaitForText(step[1])
	}
	term.Resize(30, 8)
	term.WaitForText("Screens need")
	term.Resize(160, 45)
	term.SendKeys("q")
	if exitCode := term.ExitCode(); exitCode != 0 {
		t.Errorf("exit code %d", exitCode)
	}
	term.WaitUntilRestored()
	term.WaitForText("Recorded ")

	reports, _ := filepath.Glob(filepath.Join(term.Dir, "*.md"))
	if len(reports) != 1 {
		t.Fatalf("reports: %v", reports)
	}
	if report, _ := os.ReadFile(reports[0]); !strings.Contains(string(report), "paged the team") {
		t.Errorf("the report lacks the note:\n%s", report)
	}
	path := regexp.MustCompile(`Recorded .* in (\S+)`).FindStringSubmatch(term.Output())[1]
	if !filepath.IsAbs(path) {
		path = filepath.Join(term.Dir, path)
	}
	replay := terminal.Open(t, 160, 45, testenv.BuildWorkbench(t), "open", path)
	replay.WaitForText("recording of", "database connections")
	replay.SendKeys("H")
	replay.WaitForText("paged the team")
}

func TestPaletteOpensScreenAndQuits(t *testing.T) {
	t.Parallel()
	term := terminal.Open(t, 80, 24, testenv.BuildWorkbench(t), startParkedService(t, "").URL)
	term.WaitForText("● live", ": commands")
	term.SendKeys(":gor")
	term.WaitForText("Commands", ": gor", "3  Goroutines")
	term.SendKeys("\r")
	term.WaitForText("by count")
	term.SendKeys(":q\r")
	if exitCode := term.ExitCode(); exitCode != 0 {
		t.Errorf("exit code is %d, expected 0", exitCode)
	}
	term.WaitUntilRestored()
}

func TestHeapCaptureRequiresConfirmationAndListsRetainers(t *testing.T) {
	t.Parallel()
	service := testenv.StartDemo(t, demo.Options{Scenario: "heap-leak"})
	term := terminal.Open(t, 80, 24, "env", "WORKBENCH_WRITE_TOKEN="+service.WriteToken, testenv.BuildWorkbench(t),
		service.URL)
	term.WaitForText("● live", "agent")
	assertGraphCount := func(expected int) {
		t.Helper()
		if paths, _ := filepath.Glob(filepath.Join(term.Dir, "*.graph")); len(paths) != expected {
			t.Fatalf("saved graphs are %q, expected %d", paths, expected)
		}
	}
	term.SendKeys("5R")
	term.WaitForText("Capture the object graph", "Predicted pause")
	term.SendKeys("\rn")
	term.WaitForText("Allocation sites", "R find retainers")
	assertGraphCount(0)
	term.SendKeys("R")
	term.WaitForText("Predicted pause")
	term.SendKeys("y")
	term.WaitForText("Saved heap-", "Retainers", "reachable")
	assertGraphCount(1)
	term.SendKeys("f")
	term.WaitForText("Retained heap")
	term.SendKeys("5r")
	term.WaitForText("Allocation sites")
}

func TestSignalsRestoreTheTerminal(t *testing.T) {
	t.Parallel()
	service := startParkedService(t, "")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		term := terminal.Open(t, 80, 24, testenv.BuildWorkbench(t), service.URL)
		term.WaitForText("● live")
		if err := term.Cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		term.ExitCode()
		term.WaitUntilRestored()
	}
}

// Only a shell with job control can stop and continue a program as a user's does.
func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	script := fmt.Sprintf("set -m; %q %s; echo suspended; read line; fg >/dev/null; echo ended $?",
		testenv.BuildWorkbench(t), startParkedService(t, "").URL)
	term := terminal.Open(t, 100, 30, "sh", "-c", script)
	term.WaitForText("● live")
	term.SendKeys("\x1a")
	term.WaitForText("suspended")
	term.WaitUntilRestored()
	term.SendKeys("\n")
	term.WaitForText("Diagnosis")
	// A step in the time recorded shows that probes are at work again.
	headerPattern := regexp.MustCompile(`● live  rec \w+`)
	term.WaitUntil("a live header", func() bool { return headerPattern.MatchString(term.Screen()) })
	initialHeader := headerPattern.FindString(term.Screen())
	term.WaitUntil("new metrics", func() bool {
		currentHeader := headerPattern.FindString(term.Screen())
		return currentHeader != "" && currentHeader != initialHeader
	})
	term.SendKeys("\x03")
	term.WaitForText("ended 0")
	term.WaitUntilRestored()
}

func TestTargetConnectsExitsAndReconnects(t *testing.T) {
	t.Parallel()
	address := testenv.FindFreeAddress(t)
	term := terminal.Open(t, 160, 45, testenv.BuildWorkbench(t), address)
	term.WaitForText("Cannot observe", "k8s://")
	service := startParkedService(t, address)
	term.WaitForText("● live", "Goroutines  1")
	service.Stop()
	term.WaitForText("stale", "No response since", "Goroutines  was 1")
	startParkedService(t, address)
	term.WaitForText("● live", "Goroutines  1")
}

func TestKeysWorkWithDumpOnStdin(t *testing.T) {
	t.Parallel()
	var dump strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&dump, 2); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "dump.txt")
	if err := os.WriteFile(path, []byte(dump.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	term := terminal.Open(t, 120, 30, "sh", "-c", fmt.Sprintf("cat %q | %q open -", path, testenv.BuildWorkbench(t)))
	term.WaitForText("■ files", "by count")
	term.SendKeys("q")
	if exitCode := term.ExitCode(); exitCode != 0 {
		t.Errorf("exit code %d", exitCode)
	}
}
