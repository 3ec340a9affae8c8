package operator

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/tuningtest"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/agent"
)

const token = "a token for the test"

// testReplica combines a real agent, whose only knob is the request latency, with simulated reports on the test
// clock.
type testReplica struct {
	*Operator
	agent *agent.Agent
	delay atomic.Int64 // milliseconds
	// dropResponses discards the responses to set requests.
	dropResponses atomic.Bool
	fault         atomic.Pointer[faultInjector]

	mu      sync.Mutex
	service *tuningtest.Service
}

func newTestReplica(t *testing.T, access Access) *testReplica {
	c := &testReplica{service: tuningtest.New(),
		agent: agent.New(agent.Options{WriteToken: token, Logger: slog.New(slog.DiscardHandler)})}
	c.service.Now, access.Token = time.Now(), token
	c.delay.Store(100)
	agent.AddKnob(c.agent, agent.Setting[int]{
		Name: "delay", Min: 1, Max: 1000,
		Get: func() int { return int(c.delay.Load()) },
		Set: func(v int) error { c.delay.Store(int64(v)); return nil },
	})
	var err error
	c.Operator, err = New(c, tuningtest.Target, access)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *testReplica) Endpoint(string) (probes.Endpoint, bool) {
	return probes.Endpoint{AgentURL: "http://localhost" + agent.Path, Transport: c}, true
}

func (c *testReplica) RoundTrip(r *http.Request) (*http.Response, error) {
	if fail := c.fault.Load(); fail != nil {
		return nil, (*fail)(r)
	}
	response := httptest.NewRecorder()
	c.agent.ServeHTTP(response, r)
	if c.dropResponses.Load() && strings.HasSuffix(r.URL.Path, "set") {
		return nil, io.ErrUnexpectedEOF
	}
	return response.Result(), nil
}

// Now simulates the seconds elapsed since the last call.
func (c *testReplica) Now() *incident.Incident {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.service.Report.Changes = c.agent.Report().Changes
	c.service.Simulate(int(time.Since(c.service.Now).Seconds()),
		tuningtest.Load{Requests: 20, Latency: float64(c.delay.Load()) / 1000})
	return &incident.Incident{Targets: []incident.Target{{Snapshot: c.service.Snapshot()}}}
}

func (c *testReplica) SubmitEvent(e event.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.service.SubmitEvent(e)
}

func (c *testReplica) tryDelay(
	ctx context.Context, t *testing.T, delay string, report func(experiment.Progress),
) (event.Change, error) {
	proposal, err := c.Propose(ctx, []diagnosis.Setting{{Knob: "delay", To: delay}})
	if err != nil {
		t.Fatal(err)
	}
	return c.Try(ctx, experiment.Plan{Proposal: proposal, TTL: time.Minute,
		MeasureDuration: experiment.DefaultMeasureDuration}, report)
}

func ignoreProgress(experiment.Progress) {}

func TestTry(t *testing.T) {
	for _, expected := range []struct {
		to          string
		judgement   event.Judgement
		state       event.ChangeState
		delay       int64
		maxDuration time.Duration
	}{
		{"10", event.Better, event.OnTrial, 10, 13 * time.Second},
		{"101", event.Unclear, event.OnTrial, 101, 13 * time.Second},
		{"160", event.Worse, event.Undone, 100, 13 * time.Second},
		{"1000", event.Worse, event.Undone, 100, 6 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newTestReplica(t, Access{})
			time.Sleep(20 * time.Second)
			startTime := time.Now()
			change, err := c.tryDelay(t.Context(), t, expected.to, ignoreProgress)
			if err != nil || change.Outcome.Judgement != expected.judgement || change.State != expected.state ||
				c.delay.Load() != expected.delay {
				t.Fatalf("to %s: %+v, %+v, %v, leaving %d", expected.to, change, change.Outcome, err, c.delay.Load())
			}
			if elapsed := time.Since(startTime); elapsed > expected.maxDuration {
				t.Errorf("to %s: evaluated after %s on the test's clock", expected.to, elapsed)
			}
			if recordedChanges := c.Now().Targets[0].Changes(); len(recordedChanges) != 1 ||
				recordedChanges[0].State != expected.state || recordedChanges[0].Outcome == nil {
				t.Errorf("to %s: the incident has %+v", expected.to, recordedChanges)
			}
			time.Sleep(time.Minute)
			if c.delay.Load() != 100 {
				t.Errorf("to %s: the trial did not expire", expected.to)
			}
		})
	}
}

func TestCancellationRevertsChange(t *testing.T) {
	for _, phase := range []experiment.Phase{experiment.Baseline, experiment.Measuring} {
		synctest.Test(t, func(t *testing.T) {
			c := newTestReplica(t, Access{})
			time.Sleep(2 * time.Second)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			_, err := c.tryDelay(ctx, t, "10", func(p experiment.Progress) {
				if p.Phase == phase {
					stop()
				}
			})
			if !errors.Is(err, experiment.ErrInterrupted) || c.delay.Load() != 100 {
				t.Errorf("stopped in %s: %v, leaving %d", phase, err, c.delay.Load())
			}
		})
	}
}

func TestChangeIsRevertedIfResponseIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestReplica(t, Access{})
		c.dropResponses.Store(true)
		time.Sleep(20 * time.Second)
		if _, err := c.tryDelay(t.Context(), t, "10", ignoreProgress); err == nil || c.delay.Load() != 100 {
			t.Errorf("%v, leaving %d", err, c.delay.Load())
		}
	})
}

func TestExternallyUndoneChangeHasNoOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestReplica(t, Access{})
		time.Sleep(20 * time.Second)
		change, err := c.tryDelay(t.Context(), t, "10", func(p experiment.Progress) {
			if p.Phase == experiment.Measuring {
				_, _ = c.client.Undo(t.Context(), p.Change.ID)
			}
		})
		if err == nil || change.Outcome != nil || change.State != event.Undone {
			t.Errorf("%+v, %v", change, err)
		}
	})
}

func TestReadOnlySendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestReplica(t, Access{ReadOnly: true})
		_, tryErr := c.tryDelay(t.Context(), t, "10", ignoreProgress)
		_, setErr := c.Set(t.Context(), experiment.Plan{})
		_, kept := c.Keep(t.Context(), "a")
		_, undone := c.Undo(t.Context(), "a", true)
		for _, err := range []error{tryErr, setErr, kept, undone} {
			if !errors.Is(err, ErrReadOnly) {
				t.Errorf("got %v", err)
			}
		}
	})
}
