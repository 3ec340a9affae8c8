//go:build integration

package tuning_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/test/testenv"
)

func TestCanaryRolloutSurvivesReplicaExit(t *testing.T) {
	t.Parallel()
	const knob = "orders.max-open"
	fleet := testenv.StartDemoFleet(t,
		demo.Options{Scenario: "pool-exhausted", Replicas: 3, FaultyCount: 3, WriteToken: token})
	urls := fleet.URLs()
	canary, sibling := loadedService{url: urls[0]}, loadedService{url: urls[1]}
	getName := func(url string) string { return strings.TrimPrefix(url, "http://") }

	var stdout, stderr bytes.Buffer
	cmd := canary.newTuneCommand(t, "set", urls[1], urls[2], knob+"=16", "--canary", getName(urls[0]), "--yes",
		"--format",
		"json")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	canary.waitForKnob(t, knob, "16")
	fleet.Replicas[2].Stop()
	failure := cmd.Wait()

	var result struct {
		Change   event.Change
		Replicas rollout.FleetStatus
	}
	if err := json.Unmarshal(stdout.Bytes(), &result); err != nil || result.Change.Outcome == nil || failure == nil {
		t.Fatalf("%v, %v\n%s%s", err, failure, &stdout, &stderr)
	}
	outcome, expected := result.Change.Outcome, "16"
	if outcome.Judgement == event.Worse || outcome.HarmPossible {
		expected = "2"
	}
	t.Logf("%s: %s", outcome.Judgement, outcome.Reason)
	findReported := func(url string) rollout.Replica {
		return result.Replicas[slices.Index(result.Replicas.Targets(), getName(url))]
	}
	for _, p := range []loadedService{canary, sibling} {
		if actual := p.getKnob(t, knob).Value; actual != expected ||
			!strings.HasPrefix(findReported(p.url).FormatValues(), knob+"="+expected) {
			t.Errorf("%s has %s, expected %s; reported as %+v", p.url, actual, expected, findReported(p.url))
		}
	}
	if stoppedReplica := findReported(urls[2]); stoppedReplica.FormatValues() != "unknown" ||
		stoppedReplica.Problem == "" {
		t.Errorf("the stopped replica was reported as %+v", stoppedReplica)
	}

	out, _ := canary.newTuneCommand(t, "undo", urls[1], urls[2]).CombinedOutput()
	if canary.getKnob(t, knob).Value != "2" || sibling.getKnob(t, knob).Value != "2" ||
		!strings.Contains(string(out), getName(urls[2])) {
		t.Errorf("undo said:\n%s", out)
	}
}
