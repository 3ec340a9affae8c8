package experiment

import (
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

func TestOutcomeRatesWithControls(t *testing.T) {
	withRate := func(s queueModel, rate float64) [2]queueModel {
		return [2]queueModel{s, modifyModel(s, func(s *queueModel) { s.offeredRate = rate })}
	}
	withSlowdown := func(s queueModel, factor float64) [2]queueModel {
		return [2]queueModel{s, modifyModel(s, func(s *queueModel) { s.holdTime *= factor })}
	}
	moderateLoad := modifyModel(lightLoad, func(s *queueModel) { s.offeredRate = 85 })
	fixed := [2]queueModel{exhaustedModel, modifyModel(exhaustedModel, func(s *queueModel) { s.poolSize = 16 })}
	for _, c := range []struct {
		name             string
		canary, others   [2]queueModel
		judgement        event.Judgement
		minimum, maximum int // percent
	}{
		{"all speed up", withSlowdown(lightLoad, 0.25), withSlowdown(lightLoad, 0.25), event.Better, 0, 5},
		{"all slow down", withSlowdown(lightLoad, 2), withSlowdown(lightLoad, 2), event.Worse, 0, 5},
		{"load halves on all", withRate(heavyLoad, 42), withRate(heavyLoad, 42), event.Better, 0, 5},
		{"load halves, and only the canary was busy", withRate(heavyLoad, 42), withRate(moderateLoad, 42), event.Better,
			0, 5},
		{"overload ends on all", withRate(exhaustedModel, 60), withRate(exhaustedModel, 60), event.Better, 0, 5},
		{"the others recover", withSlowdown(lightLoad, 1), withSlowdown(lightLoad, 0.25), event.Worse, 0, 5},
		{"the controls degrade", withSlowdown(lightLoad, 1), withSlowdown(lightLoad, 3), event.Better, 0, 5},
		{"the canary speeds up", withSlowdown(lightLoad, 0.25), withSlowdown(lightLoad, 1), event.Better, 75, 100},
		{"the canary speeds up as load halves", [2]queueModel{lightLoad,
			withRate(withSlowdown(lightLoad, 0.25)[1], 50)[1]}, withRate(lightLoad, 50), event.Better, 40, 100},
		{"the canary slows down", withSlowdown(lightLoad, 2), withSlowdown(lightLoad, 1), event.Worse, 90, 100},
		{"a larger pool among faulty replicas", fixed, withSlowdown(exhaustedModel, 1), event.Better, 95, 100},
		{"a larger pool among healthy replicas", fixed, withSlowdown(lightLoad, 1), event.Better, 95, 100},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			count, trialCount := 0, *runCount/2
			for seed := range uint64(trialCount) {
				canary, trial := simulateTrial(3*seed, c.canary[0], c.canary[1], changeSecond)
				var controls []*history.Snapshot
				for i := range uint64(2) {
					control, _ := simulateTrial(3*seed+1+i, c.others[0], c.others[1], changeSecond)
					controls = append(controls, control.Snapshot())
				}
				if Evaluate(canary.Snapshot(), trial, controls...).Judgement == c.judgement {
					count++
				}
			}
			t.Logf("%s in %d of %d runs", c.judgement, count, trialCount)
			if 100*count < c.minimum*trialCount || 100*count > c.maximum*trialCount {
				t.Errorf("expected %d%% to %d%%", c.minimum, c.maximum)
			}
		})
	}
}

func TestSharedRegressionIsPossibleHarm(t *testing.T) {
	slower := modifyModel(lightLoad, func(s *queueModel) { s.holdTime *= 3 })
	canary, trial := simulateTrial(1, lightLoad, slower, changeSecond)
	control, _ := simulateTrial(2, lightLoad, slower, changeSecond)
	actual := Evaluate(canary.Snapshot(), trial, control.Snapshot())
	if actual.Judgement != event.Unclear || !actual.HarmPossible ||
		!strings.Contains(actual.Reason, "the others moved with it (against 1 unchanged replica)") {
		t.Errorf("got %+v", actual)
	}
	control.SubmitEvent(event.Event{Change: &event.Change{ID: "a", State: event.OnTrial}})
	if actual := Evaluate(canary.Snapshot(), trial, control.Snapshot()); actual.Judgement != event.Worse ||
		actual.Controls != nil {
		t.Errorf("a replica that was changed too served as a control: %+v", actual)
	}
}
