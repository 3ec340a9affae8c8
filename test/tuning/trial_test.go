//go:build integration

package tuning_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/test/testenv"
)

const poolSizeKnob = "upstream.max-conns-per-host"

// Which judgement a real process earns depends on the host, so the benchmarks check that. These tests check
// that what follows from it is carried out.
func TestKnobValueMatchesExperimentOutcome(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind, knob      string
		connectionCount int
		settings        []string
	}{
		{"sql", "orders.max-open", 1, nil},
		{"http", poolSizeKnob, 16, []string{poolSizeKnob + "=1"}},
	} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			p := startPool(t, c.kind, c.connectionCount, 200)
			change, exit := p.runExperiment(t, c.settings...)
			if t.Failed() || change.Knobs[0].Name != c.knob {
				t.Fatalf("unexpected change %+v", change)
			}
			state, value, expectedExit := event.OnTrial, change.Knobs[0].To, 0
			if change.Outcome.Judgement == event.Worse {
				state, value, expectedExit = event.Undone, fmt.Sprint(c.connectionCount), 1
			}
			if actual := p.getKnob(t, c.knob).Value; exit != expectedExit || change.State != state || actual != value {
				t.Errorf("exit %d and %s=%s after %+v, %+v", exit, c.knob, actual, change, change.Outcome)
			}
		})
	}
}

func TestTrialRevertsOnAnySignal(t *testing.T) {
	t.Parallel()
	for signal, ttl := range map[os.Signal]string{os.Kill: "15s", os.Interrupt: "1h"} {
		t.Run(signal.String(), func(t *testing.T) {
			if signal == os.Interrupt && runtime.GOOS == "windows" {
				t.Skip("a process cannot be interrupted there")
			}
			t.Parallel()
			p := startProgram(t, testenv.Service{Scenario: "http", Env: []string{"GOGC=100"}})
			cmd := p.newTuneCommand(t, "try", "gogc=400", "--yes", "--ttl", ttl)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			p.waitForKnob(t, "gogc", "400")
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if cmd.Wait() == nil {
				t.Error("workbench exited before the signal")
			}
			p.waitForKnob(t, "gogc", "100")
		})
	}
}
