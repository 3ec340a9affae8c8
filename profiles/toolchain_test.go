//go:build unix

package profiles_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/goroutinedump"
)

func TestRunningToolchainOutput(t *testing.T) {
	checkToolchainOutput(t, func(args ...string) *exec.Cmd { return exec.Command("go", args...) })
}

// checkToolchainOutput reads every form in which testdata/stuck can show its goroutines.
func checkToolchainOutput(t *testing.T, goTool func(args ...string) *exec.Cmd) {
	binary := filepath.Join(t.TempDir(), "stuck")
	build := goTool("build", "-o", binary, "testdata/stuck/main.go")
	build.Env = append(build.Environ(), "GO111MODULE=off")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	captureOutput := func(format string) []byte {
		cmd := exec.Command(binary, format)
		cmd.Env = []string{"GOTRACEBACK=all", "GODEBUG=tracebacklabels=1"}
		output, _ := cmd.CombinedOutput() // two of the forms are crashes
		return output
	}
	for format, panicked := range map[string]string{"debug=2": "", "panic": "panic: out of stock",
		"quit": "SIGQUIT: quit"} {
		d, err := goroutinedump.Parse(captureOutput(format))
		if err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		if d.Panic != panicked {
			t.Errorf("%s: the panic is %q", format, d.Panic)
		}
		if first := d.Groups[0]; first.State != "chan receive" || first.CreatedBy.Function != "main.main" {
			t.Errorf("%s: the largest group is %+v", format, first)
		}
		checkBlockedGoroutines(t, format, d.Profile(), false)
	}
	for _, format := range []string{"debug=0", "debug=1"} {
		p, err := profiles.ParseProfile(captureOutput(format))
		if err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		checkBlockedGoroutines(t, format, p, true)
	}
	s, err := exectrace.Summarize(bytes.NewReader(captureOutput("trace")))
	if err != nil {
		t.Fatal(err)
	}
	if sleepCount := profiles.SumCumulativeCost(s.TimerWait, 0, "time.Sleep"); sleepCount != 20 || s.Truncated ||
		s.GCCycles == 0 || len(s.GCPauses) < 2 {
		t.Errorf("the trace has %d sleeps: %+v", sleepCount, s)
	}
}

func checkBlockedGoroutines(t *testing.T, format string, p *profiles.Profile, hasLabels bool) {
	t.Helper()
	for function, expected := range map[string]int64{"main.receive": 7, "main.lock": 3, "main.recurse": 1,
		"time.Sleep": 1} {
		if actual := profiles.SumCumulativeCost(p, 0, function); actual != expected &&
			(function != "time.Sleep" || format != "quit") {
			t.Errorf("%s: %d goroutines in %s, expected %d", format, actual, function, expected)
		}
	}
	if len(p.Warnings) > 0 {
		t.Errorf("%s: lost %q", format, p.Warnings)
	}
	labeledProfile := p.FilterSamples(func(s profiles.Sample) bool { return len(s.Labels) > 0 })
	if len(labeledProfile.Samples) == 0 && !hasLabels {
		return
	}
	if len(labeledProfile.Samples) != 1 {
		t.Fatalf("%s: %d stacks have labels", format, len(labeledProfile.Samples))
	}
	if diff := cmp.Diff([]profiles.Label{{Key: "pool", Value: "db"}, {Key: "route", Value: `/a], "b": {c}`}},
		labeledProfile.Samples[0].Labels); diff != "" {
		t.Errorf("%s: %s", format, diff)
	}
	if !slices.ContainsFunc(p.Stack(labeledProfile.Samples[0]),
		func(f profiles.Frame) bool { return strings.HasSuffix(f.Function, "].sleep") }) {
		t.Errorf("%s: the labels are on %v", format, p.Stack(labeledProfile.Samples[0]))
	}
}
