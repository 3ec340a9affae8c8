package operator

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/probes"
)

// testFleet is a set of testReplicas, each with a real agent.
type testFleet struct {
	Fleet
	t        *testing.T
	replicas map[string]*testReplica

	mu     sync.Mutex
	events []event.Event
}

func newTestFleet(t *testing.T, names ...string) *testFleet {
	w := &testFleet{t: t, replicas: map[string]*testReplica{}}
	w.Fleet = Fleet{Monitor: w, Access: Access{Token: token, Name: "ana"}, Targets: names}
	for _, name := range names {
		w.replicas[name] = newTestReplica(t, w.Access)
	}
	return w
}

func (w *testFleet) Endpoint(name string) (probes.Endpoint, bool) {
	return w.replicas[name].Endpoint(name)
}

func (*testFleet) Now() *incident.Incident { return &incident.Incident{} }

func (w *testFleet) SubmitEvent(e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, e)
}

var lowerDelay = []diagnosis.Setting{{Knob: "delay", To: "10"}}

// applyToCanary applies lowerDelay to the first replica, and returns the proposal for the others.
func (w *testFleet) applyToCanary() rollout.Proposal {
	first, err := w.Propose(w.t.Context(), lowerDelay, time.Minute)
	if err != nil {
		w.t.Fatal(err)
	}
	if _, err := w.replicas[w.Targets[0]].Set(w.t.Context(), first.Plans[0]); err != nil {
		w.t.Fatal(err)
	}
	proposal, err := w.Propose(w.t.Context(), lowerDelay, time.Minute)
	proposal.Canary = w.Targets[0]
	if err != nil {
		w.t.Fatal(err)
	}
	return proposal
}

// assertStatus compares status with expected, and with the replicas' actual values.
func (w *testFleet) assertStatus(status rollout.FleetStatus, expected ...string) {
	w.t.Helper()
	for i, r := range status {
		if actual := r.FormatValues() + " " + r.Problem; !strings.HasPrefix(actual, expected[i]) ||
			strings.HasSuffix(expected[i], " ") && r.Problem != "" {
			w.t.Errorf("%s: got %q, expected %q", r.Target, actual, expected[i])
		}
		if hasChanged := w.replicas[r.Target].delay.Load() == 10; len(r.Values) > 0 &&
			hasChanged != r.HasValues(lowerDelay) {
			w.t.Errorf("%s reports %s, which differs from its actual value", r.Target, r.FormatValues())
		}
	}
}

const (
	onTrial   = "delay=10, on trial "
	kept      = "delay=10, kept "
	unchanged = "delay=100 "
)

func TestPartialRolloutIsReportedAndUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newTestFleet(t, "canary", "healthy", "refuses", "hangs", "drops-responses", "leased")
		offer := w.applyToCanary()
		w.replicas["refuses"].fault.Store(new(refuseConnection))
		w.replicas["hangs"].fault.Store(new(blockUntilCanceled))
		w.replicas["drops-responses"].dropResponses.Store(true)
		otherOperator, _ := New(w, "leased", Access{Token: token, Name: "ben"})
		proposal, _ := otherOperator.Propose(t.Context(), []diagnosis.Setting{{Knob: "delay", To: "50"}})
		if _, err := otherOperator.Set(t.Context(), experiment.Plan{Proposal: proposal}); err != nil {
			t.Fatal(err)
		}

		status, err := w.Apply(t.Context(), offer)
		if err != nil {
			t.Fatal(err)
		}
		w.assertStatus(status, onTrial, onTrial, "unknown read agent report", "unknown read agent report",
			"delay=100 no response to the change request", "delay=50 delay is on trial for ben")
		if note := w.events[len(w.events)-1].Note; note == nil || !strings.HasPrefix(note.Text,
			"Rollout failed on 4 of 6 replicas. canary, healthy: delay=10, on trial; refuses: unknown") {
			t.Errorf("the submitted note is %+v", note)
		}
		w.replicas["hangs"].fault.Store(nil)
		w.assertStatus(w.Undo(t.Context(), lowerDelay, false), unchanged, unchanged, "unknown", unchanged, unchanged,
			"delay=50 ")
	})
}

func TestUndoAfterPartialKeep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newTestFleet(t, "canary", "healthy", "unreachable")
		status, _ := w.Apply(t.Context(), w.applyToCanary())
		w.assertStatus(status, onTrial, onTrial, onTrial)
		w.replicas["unreachable"].fault.Store(new(refuseConnection))
		w.assertStatus(w.Keep(t.Context(), lowerDelay), kept, kept, "unknown")
		w.replicas["unreachable"].fault.Store(nil)
		w.assertStatus(w.FetchStatus(t.Context(), lowerDelay), kept, kept, onTrial)
		w.assertStatus(w.Undo(t.Context(), lowerDelay, false), unchanged, unchanged, unchanged)
	})
}

func TestRolloutStopsIfCanaryReverted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newTestFleet(t, "canary", "healthy")
		proposal := w.applyToCanary()
		time.Sleep(2 * time.Minute)
		if _, err := w.Apply(t.Context(), proposal); err == nil {
			t.Error("the rollout succeeded after the canary reverted")
		}
		w.assertStatus(w.FetchStatus(t.Context(), lowerDelay), unchanged, unchanged)
	})
}

// A faultInjector fails a request before it reaches the agent.
type faultInjector func(*http.Request) error

var (
	refuseConnection   faultInjector = func(*http.Request) error { return http.ErrServerClosed }
	blockUntilCanceled faultInjector = func(r *http.Request) error { <-r.Context().Done(); return r.Context().Err() }
)
