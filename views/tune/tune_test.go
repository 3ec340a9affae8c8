package tune

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/configfile"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/tuningtest"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui/uitest"
)

var (
	thrashingLoad = tuningtest.Load{Requests: 100, Latency: 0.05, Alloc: 800 * tuningtest.MiB, GCShare: 0.3}
	recoveredLoad = tuningtest.Load{Requests: 100, Latency: 0.01, Alloc: 800 * tuningtest.MiB, GCShare: 0.02,
		GOGC: 1600}
)

// harness drives the screen against a simulated service, and records each write.
type harness struct {
	*uitest.Driver
	command.Backend
	t       *testing.T
	service *tuningtest.Service
	events  func() []event.Event
	denial  error
	change  event.Change
	writes  []string
}

func newHarness(t *testing.T) *harness {
	d := &harness{t: t, service: tuningtest.New().Simulate(20, thrashingLoad)}
	d.events = func() []event.Event { return d.service.Events }
	d.Driver = uitest.New(t, New(), d.getIncident(), d)
	d.W, d.H = 80, 20
	return d
}

func (d *harness) getIncident() *incident.Incident {
	log := incident.NewLog()
	for _, e := range d.events() {
		log.Add(history.Decode(e))
	}
	return log.Now()
}

func (d *harness) CheckPermission(_ context.Context, _ command.CheckPermission) (command.Permission, error) {
	return command.Permission{Operator: "ana", Denial: d.denial}, nil
}

func (d *harness) Propose(_ context.Context, cmd command.Propose) (tuning.Proposal, error) {
	return tuning.Propose(&d.service.Report, cmd.Settings)
}

func (d *harness) PlanPatch(_ context.Context, cmd command.PlanPatch) (*configfile.Edit, error) {
	return configfile.PlanEdit(cmd.Path, cmd.Settings, cmd.Selector)
}

func (d *harness) WritePatch(_ context.Context, cmd command.WritePatch) (command.Nothing, error) {
	return command.Nothing{}, cmd.Edit.Write()
}

func (d *harness) Try(_ context.Context, cmd command.Try) (event.Change, error) {
	d.applyPlan(cmd.Plan)
	from, appliedAt := d.service.Now.Add(-10*time.Second), d.service.Now
	trial := experiment.Trial{Before: experiment.Span{From: from, To: appliedAt},
		After: experiment.Span{From: appliedAt, To: d.service.Simulate(10, recoveredLoad).Now}}
	d.change.Outcome = new(experiment.Evaluate(d.service.Snapshot(), trial))
	return d.recordWrite("Try"), nil
}

func (d *harness) Set(_ context.Context, cmd command.Set) (event.Change, error) {
	d.applyPlan(cmd.Plan)
	return d.recordWrite("Set"), nil
}

func (d *harness) Keep(_ context.Context, _ command.Keep) (event.Change, error) {
	d.change.State = event.Kept
	return d.recordWrite("Keep"), nil
}

func (d *harness) Undo(_ context.Context, _ command.Undo) (event.Change, error) {
	d.change.State = event.Undone
	return d.recordWrite("Undo"), nil
}

func (d *harness) recordWrite(name string) event.Change {
	d.writes = append(d.writes, name)
	d.service.SubmitEvent(event.Event{Change: new(d.change)})
	return d.change
}

func (d *harness) applyPlan(plan experiment.Plan) {
	d.change = event.Change{ID: "a", State: event.OnTrial, Operator: "ana", Expires: d.service.Now.Add(plan.TTL)}
	for _, s := range plan.Settings {
		d.change.Knobs = append(d.change.Knobs, event.KnobChange{Name: s.Knob, From: s.From, To: s.To})
	}
	d.service.SubmitEvent(event.Event{Change: new(d.change)})
}

// pressAndExpect presses keys, updates the incident, and asserts that each text is on the screen.
func (d *harness) pressAndExpect(keys string, texts ...string) {
	d.t.Helper()
	d.PressKeys(strings.Fields(keys)...)
	d.SetIncident(d.getIncident())
	screen := d.Text()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(screen), " "), text) {
			d.t.Fatalf("after %q, no %q in:\n%s", keys, text, screen)
		}
	}
}

func (d *harness) assertWrites(expected string) {
	d.t.Helper()
	actual := strings.Join(d.writes, " ")
	if actual != expected {
		d.t.Errorf("sent %q, expected %q", actual, expected)
	}
}

func TestTryAndKeepSuggestion(t *testing.T) {
	d := newHarness(t)
	d.pressAndExpect("", "Raise GOGC to", "gogc 100 100 10 to 10000, or off")
	d.pressAndExpect("a", "Try this on shop:6060?", "gogc 100 →", "reverts it by itself in 5m")
	d.pressAndExpect("enter n")
	d.assertWrites("")
	d.pressAndExpect("a y", "✓ Better: request p99 fell", "GC share of CPU 30% 2% -93% ✓ better",
		"on trial, reverts in 4m50s", "K keep it")
	d.pressAndExpect("K", "✓ kept", "e export the report")
	d.assertWrites("Try Keep")
}

func TestEditKnob(t *testing.T) {
	d := newHarness(t)
	d.pressAndExpect(strings.Repeat("j ", len(listCandidates(d.ViewContext))))
	d.pressAndExpect("enter 5 enter", "gogc=5 is outside the valid range: 10 to 10000, or off")
	d.pressAndExpect("0 enter", "gogc 100 → 50")
	d.pressAndExpect("s r", "not evaluated")
	d.pressAndExpect("u", "reverted")
	d.pressAndExpect("esc j j j j j j j j enter 9 enter", "This could crash the service", "it may crash")
	d.pressAndExpect("y", "mutex-profile off → 9")
	d.pressAndExpect("esc")
	d.assertWrites("Set Undo")
}

func TestWhatIfPrediction(t *testing.T) {
	d := newHarness(t)
	d.pressAndExpect("w", "100 now 50/s 30%", "These are the current settings")
	d.pressAndExpect("j j", "from 30% to about 6% of CPU", "MiB more memory")
	d.pressAndExpect("left left left left left left", "‹ 32 MiB ›", "at limit")
	d.pressAndExpect("a", "gogc 100 → 400", "gomemlimit off → 32MiB")
}

func TestReadOnlyOffersRestart(t *testing.T) {
	d := newHarness(t)
	d.denial = errors.New("changes are switched off")
	d.pressAndExpect("", "read-only")
	d.pressAndExpect("a", "It cannot be tried live: changes are switched off", "kubectl set env", "restarts the pods")
	d.pressAndExpect("c")
	if !strings.HasPrefix(d.CopiedText, "kubectl set env deployment/NAME --containers=CONTAINER GOGC=") {
		t.Errorf("copied %q", d.CopiedText)
	}
	d.assertWrites("")
}

func TestTuneWithoutAgent(t *testing.T) {
	d := newHarness(t)
	d.service = tuningtest.New()
	d.service.SubmitEvent(event.Event{Capture: &event.Capture{Probe: event.RoundTrip}})
	d.pressAndExpect("", "This service has no agent", "mux.Handle(agent.Path, a)")
	d.pressAndExpect("a j K u p w j a", "The model needs the live heap")
	d.assertWrites("")
}

func TestEveryPaneFitsEverySize(t *testing.T) {
	d := newHarness(t)
	d.pressAndExpect("a y")
	for key, title := range map[string]string{"r": "Experiment", "w": "What if", "esc": "Suggestions"} {
		d.PressKeys(key)
		for _, size := range [][2]int{{0, 0}, {9, 3}, {40, 10}, {80, 20}, {140, 20}, {80, 50}, {300, 76}} {
			d.W, d.H = size[0], size[1]
			screen := d.Text()
			if d.W >= 40 && !strings.Contains(screen, title) {
				t.Errorf("no %s at %v:\n%s", title, size, screen)
			}
		}
	}
}
