//go:build integration && linux

// Package stress_test runs the real binary against targets and links that misbehave, and judges what it recorded.
package stress_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/test/testenv"
)

// waitTimeout is long, for a busy machine. No test waits that long when it passes.
const waitTimeout = 4 * time.Minute

// recorder is a running `workbench record`.
type recorder struct {
	*testing.T
	cmd    *exec.Cmd
	path   string
	output bytes.Buffer
	exited chan struct{}
}

func startRecorder(t *testing.T, args ...string) *recorder {
	return startRecorderWithLauncher(t, nil, args...)
}

// startRecorderWithLauncher starts it through a program that turns into it.
func startRecorderWithLauncher(t *testing.T, launcher []string, args ...string) *recorder {
	r := &recorder{T: t, path: filepath.Join(t.TempDir(), "incident.tar.gz"), exited: make(chan struct{})}
	line := slices.Concat(launcher, []string{testenv.BuildWorkbench(t), "record", "-o", r.path}, args)
	r.cmd = exec.Command(line[0], line[1:]...)
	r.cmd.Env = []string{"HOME=" + t.TempDir()}
	r.cmd.Stdout, r.cmd.Stderr = &r.output, &r.output
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := r.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = r.cmd.Wait(); close(r.exited) }()
	t.Cleanup(func() { _ = r.cmd.Process.Kill(); <-r.exited })
	return r
}

// readCaptures returns what has reached the file so far.
func (r *recorder) readCaptures() (events []event.Event) {
	data, _ := os.ReadFile(r.path)
	if reader, err := recording.NewReader(bytes.NewReader(data)); err == nil {
		for e := range reader.Events() {
			if e.Capture != nil {
				events = append(events, e)
			}
		}
	}
	return events
}

// hasCaptures reports whether each probe has a capture that meets the condition, made after a moment.
func (r *recorder) hasCaptures(condition func(*event.Capture) bool, after time.Time, probes ...event.Probe) bool {
	hasCaptureByProbe := map[event.Probe]bool{}
	for _, e := range r.readCaptures() {
		hasCaptureByProbe[e.Capture.Probe] = hasCaptureByProbe[e.Capture.Probe] ||
			e.Time.After(after) && condition(e.Capture)
	}
	return !slices.ContainsFunc(probes, func(probe event.Probe) bool { return !hasCaptureByProbe[probe] })
}

func (r *recorder) waitForCaptures(condition func(*event.Capture) bool, after time.Time, probes ...event.Probe) {
	r.Helper()
	r.waitUntil(fmt.Sprint(probes), func() bool { return r.hasCaptures(condition, after, probes...) })
}

func hasSucceeded(c *event.Capture) bool { return c.Failure == nil }

func (r *recorder) waitUntil(description string, done func() bool) {
	r.Helper()
	for deadline := time.After(waitTimeout); !done(); {
		select {
		case <-r.exited:
			r.Fatalf("workbench exited while waiting for %s:\n%s", description, &r.output)
		case <-deadline:
			last := map[event.Probe]*event.Failure{}
			for _, e := range r.readCaptures() {
				last[e.Capture.Probe] = e.Capture.Failure
			}
			r.Fatalf("timed out waiting for %s; the last failures are %v", description, last)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// memoryCap is workbench's maximum peak memory, whatever its targets send. It includes ample GC headroom.
const memoryCap = 1 << 30

// stopAndReplay interrupts the recorder, checks that it kept under the cap and left a whole file, and replays that.
func (r *recorder) stopAndReplay() incident.Target {
	r.Helper()
	peak := testenv.ReadProcessStatus(r, r.cmd.Process.Pid, "VmHWM") << 10
	r.Logf("workbench peaked at %d MiB", peak>>20)
	if peak > memoryCap {
		r.Errorf("peak memory exceeds the cap of %d MiB", memoryCap>>20)
	}
	if err := r.cmd.Process.Signal(os.Interrupt); err != nil {
		r.Fatal(err)
	}
	select {
	case <-r.exited:
	case <-time.After(waitTimeout):
		r.Fatal("workbench did not exit when interrupted")
	}
	if !r.cmd.ProcessState.Success() || !strings.Contains(r.output.String(), "Recorded ") {
		r.Fatalf("%v:\n%s", r.cmd.ProcessState, &r.output)
	}
	replay, err := recording.Load(r.Context(), []string{r.path})
	if err != nil || len(replay.Notices) > 0 {
		r.Fatalf("replaying: %v, %+v", err, replay)
	}
	return replay.Now().Targets[0]
}

func startParkedService(t *testing.T, goroutineCount int, listen string) *testenv.Process {
	return testenv.StartService(t, testenv.Service{Scenario: "parked", Args: []string{fmt.Sprint(goroutineCount)},
		Listen: listen, Env: []string{"GOMAXPROCS=2"}})
}

// checkGoroutines allows for the test service's own few goroutines, and for those that serve other observers.
func checkGoroutines(t *testing.T, hasCaptureByProbe incident.Target, parkedCount int) {
	t.Helper()
	const tolerance = 60
	counts := []float64{}
	for _, p := range hasCaptureByProbe.Series(history.Goroutines).Points {
		counts = append(counts, p.Value)
	}
	for _, sample := range hasCaptureByProbe.GoroutineSamples(time.Hour) {
		counts = append(counts, float64(sample.Total))
	}
	if len(counts) == 0 {
		t.Error("no goroutines were counted")
	}
	for _, count := range counts {
		if count < float64(parkedCount-tolerance) || count > float64(parkedCount+tolerance) {
			t.Errorf("counted %v goroutines, of about %d", count, parkedCount)
		}
	}
}

// runConcurrently runs subtests concurrently. They mostly wait, so they need not be limited as parallel tests are.
func runConcurrently[T any](t *testing.T, cases map[string]T, run func(*testing.T, T)) {
	var running sync.WaitGroup
	defer running.Wait()
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, c) }) })
	}
}
