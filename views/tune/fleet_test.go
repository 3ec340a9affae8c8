package tune

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/internal/tuning/tuningtest"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui/uitest"
)

// fleetHarness adds two replicas that go on thrashing. The last refuses a rollout.
type fleetHarness struct {
	*harness
	controls []string
}

var replicas = []string{tuningtest.Target, "shop:6061", "shop:6062"}

func newFleetHarness(t *testing.T) *fleetHarness {
	d := &fleetHarness{harness: &harness{t: t, service: tuningtest.New().Simulate(20, thrashingLoad)}}
	d.events = func() []event.Event {
		events := slices.Clone(d.service.Events)
		for _, name := range replicas[1:] {
			for _, e := range tuningtest.New().Simulate(int(d.service.Report.Uptime), thrashingLoad).Events {
				e.Target = name
				events = append(events, e)
			}
		}
		slices.SortStableFunc(events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
		return events
	}
	d.Driver = uitest.New(t, New(), d.getIncident(), d)
	d.W, d.H = 80, 21
	return d
}

func buildStatus(value string, state event.ChangeState) (status rollout.FleetStatus) {
	for _, name := range replicas {
		status = append(status, rollout.Replica{Target: name, Values: []rollout.Value{{Knob: "gogc", Value: value}},
			State: state})
	}
	return status
}

func (d *fleetHarness) Try(_ context.Context, cmd command.Try) (event.Change, error) {
	d.controls = cmd.Plan.Controls
	return d.harness.Try(d.t.Context(), cmd)
}

func (d *fleetHarness) OfferRollout(_ context.Context, cmd command.OfferRollout) (rollout.Proposal, error) {
	proposal := rollout.Proposal{Settings: cmd.Settings}
	for _, name := range cmd.Targets[1:] {
		proposal.Plans = append(proposal.Plans, experiment.Plan{Target: name, TTL: time.Minute, Settings: cmd.Settings})
	}
	return proposal, nil
}

func (d *fleetHarness) RollOut(_ context.Context, cmd command.RollOut) (rollout.FleetStatus, error) {
	d.writes = append(d.writes, "RollOut from "+cmd.Proposal.Canary)
	status := buildStatus("200", event.OnTrial)
	status[2] = buildStatus("100", "")[2]
	status[2].Problem = "it is on trial for ben"
	return status, nil
}

func (d *fleetHarness) UndoAll(_ context.Context, cmd command.UndoAll) (rollout.FleetStatus, error) {
	d.writes = append(d.writes, "UndoAll on "+strings.Join(cmd.Targets, " "))
	return buildStatus("100", ""), nil
}

func TestRolloutReportsFailedReplica(t *testing.T) {
	d := newFleetHarness(t)
	d.pressAndExpect("w j a", "This replica is the canary, compared with 2 unchanged replicas")
	d.pressAndExpect("y", "✓ Better", "R roll it out to 2 more replicas")
	if !slices.Equal(d.controls, replicas[1:]) {
		t.Errorf("the controls were %v", d.controls)
	}
	d.pressAndExpect("R", "Roll this out to 2 replicas?", "gogc 100 → 200", "on shop:6061, shop:6062")
	d.pressAndExpect("y", "It failed on 1 of 3 replicas", "2 of 3 gogc=200, on trial", "1 of 3 gogc=100",
		"it is on trial for ben")
	d.pressAndExpect("esc", "gogc=100 shop:6062", "K keep it on 2 replicas", "R roll it out to 1 more replica")
	d.pressAndExpect("u v", "3 of 3 gogc=100")
	d.assertWrites("Try RollOut from shop:6060 UndoAll on shop:6060 shop:6061 shop:6062")
}

func TestUnevaluatedChangeIsNotOffered(t *testing.T) {
	d := newFleetHarness(t)
	d.pressAndExpect("w j a s r", "not evaluated")
	d.pressAndExpect("R y")
	if strings.Contains(d.Text(), "roll") {
		t.Errorf("screen offers a rollout:\n%s", d.Text())
	}
	d.assertWrites("Set")
}
