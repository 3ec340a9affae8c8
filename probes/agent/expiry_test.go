//go:build go1.25

package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func advanceClock(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestTrialExpiresWithoutClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, alice := newAgent(t)
		abandonedCount, retainedCount := addIntKnob(a, "x"), addIntKnob(a, "y")
		id := alice.startTrial("x=8")
		alice.expectAccepted(alice.sendDecision("keep", alice.startTrial("y=8")), Kept)
		advanceClock(299 * time.Second)
		expectEqual(t, "seconds left", alice.getKnob("x").Lease.SecondsLeft, 1)
		advanceClock(time.Second)
		expectEqual(t, "abandoned", abandonedCount.Load(), 4)
		expectEqual(t, "kept", retainedCount.Load(), 8)
		alice.expectAccepted(alice.sendDecision("undo", id), Expired)
		alice.expectRefused(alice.sendDecision("keep", id), Ended, "expired")
	})
}

func TestFailedRevertIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, alice := newAgent(t)
		var value atomic.Int64
		var broken atomic.Bool
		other := addIntKnob(a, "other")
		AddKnob(a, Setting[int64]{Name: "x", Max: 9, Get: value.Load, Set: func(v int64) error {
			if broken.Load() {
				return errors.New("busy")
			}
			value.Store(v)
			return nil
		}})
		id := alice.startTrial("other=8", "x=8")
		broken.Store(true)
		alice.expectRefused(alice.sendDecision("undo", id), Failed, "restore x to 0: busy")
		expectEqual(t, "the other knob", other.Load(), 4)
		alice.expectRefused(alice.sendDecision("keep", id), Ended, "being reverted")
		alice.expectRefused(alice.proposeValues("x=1", "other=1"), Held, "being reverted")
		broken.Store(false)
		advanceClock(revertRetryInterval)
		expectEqual(t, "x", value.Load(), 0)
		expectEqual(t, "state", a.Report().Changes[0].State, Undone)
	})
}

func TestSetterThatReturnsLateIsStillReverted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, alice := newAgent(t)
		var value atomic.Int64
		unblock := make(chan struct{})
		AddKnob(a, Setting[int64]{Name: "x", Max: 9, Get: value.Load, Set: func(v int64) error {
			<-unblock
			value.Store(v)
			return nil
		}})
		alice.expectRefused(alice.proposeValues("x=8"), Failed, "timed out after 2s")
		close(unblock)
		synctest.Wait()
		expectEqual(t, "x, set late", value.Load(), 8)
		advanceClock(revertRetryInterval)
		expectEqual(t, "x", value.Load(), 0)
	})
}

func TestBlockedCallbackIsCalledOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := newAgent(t)
		var calls atomic.Int32
		unblock := make(chan struct{})
		a.AddPool("jobs", WorkerPool, func() Stats {
			calls.Add(1)
			<-unblock
			return Stats{Max: 2}
		})
		a.AddGauge("depth", "count", func() (float64, float64) { return 1, 2 })
		for range 3 {
			if r := a.Report(); len(r.Pools) != 0 || len(r.Gauges) != 1 ||
				!strings.Contains(r.Problems[0], "pool jobs") {
				t.Fatalf("pools %v, gauges %v, problems %q", r.Pools, r.Gauges, r.Problems)
			}
		}
		expectEqual(t, "calls", calls.Load(), 1)
		close(unblock)
		synctest.Wait()
		expectEqual(t, "pools", len(a.Report().Pools), 1)
	})
}

type blockingLogHandler struct {
	slog.Handler
	unblock chan struct{}
}

func (s blockingLogHandler) Handle(context.Context, slog.Record) error {
	<-s.unblock
	return nil
}

func TestBlockedLoggerDoesNotDelayARevert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalledHandler := blockingLogHandler{slog.Default().Handler(), make(chan struct{})}
		defer close(stalledHandler.unblock)
		a := New(Options{WriteToken: testToken, Logger: slog.New(stalledHandler)})
		knobValue := addIntKnob(a, "x")
		go operator{t, a, "alice"}.proposeValues("x=8")
		synctest.Wait()
		expectEqual(t, "x", knobValue.Load(), 8)
		advanceClock(5 * time.Minute)
		expectEqual(t, "x", knobValue.Load(), 4)
	})
}

// TestUnreliableNetwork delivers two operators' requests late, repeatedly, out of order or never.
func TestUnreliableNetwork(t *testing.T) {
	ended := map[State]int{}
	for seed := range int64(40) {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(t, seed)
			for range 150 {
				n.runStep()
				n.checkInvariants()
			}
			advanceClock(time.Hour)
			n.checkInvariants()
			for _, change := range n.changes {
				ended[change.State]++
			}
		})
	}
	if ended[OnTrial] > 0 || min(ended[Kept], ended[Undone], ended[Expired]) < 20 {
		t.Errorf("changes ended as %v: expected none on trial and plenty of the rest", ended)
	}
}

// network models what the knobs must hold from nothing but the changes that the agent reports.
type network struct {
	t          *testing.T
	random     *rand.Rand
	operators  [2]operator
	knobValues map[string]*atomic.Int64
	proposals  []Proposal
	inFlight   []func()
	// Every proposed value is unique, so a second application of one shows.
	nextValue       int64
	appliedCounts   map[int64]int
	changes         map[string]Change
	committedValues map[string]string // the original, or the last value kept
}

func newNetwork(t *testing.T, seed int64) *network {
	// The runtime's knobs are omitted to keep the runs quick.
	a, alice := newAgent(t)
	a.changeLog.controls = nil
	n := &network{
		t: t, random: rand.New(rand.NewSource(seed)), operators: [2]operator{alice, {t, a, "bob"}},
		knobValues: map[string]*atomic.Int64{}, appliedCounts: map[int64]int{}, changes: map[string]Change{},
		committedValues: map[string]string{},
	}
	for _, name := range []string{"x", "y", "z"} {
		knobValue := new(atomic.Int64)
		n.knobValues[name], n.committedValues[name] = knobValue, "0"
		AddKnob(a, Setting[int64]{Name: name, Max: 1e6, Get: knobValue.Load, Set: func(v int64) error {
			if fmt.Sprint(v) != n.committedValues[name] {
				n.appliedCounts[v]++
			}
			knobValue.Store(v)
			return nil
		}})
	}
	return n
}

func (n *network) runStep() {
	o := n.operators[n.random.Intn(2)]
	switch choice := n.random.Intn(10); {
	case choice < 2 || len(n.proposals) == 0:
		var pairs []string
		for _, i := range n.random.Perm(3)[:1+n.random.Intn(2)] {
			n.nextValue++
			pairs = append(pairs, fmt.Sprintf("%c=%d", 'x'+i, n.nextValue))
		}
		p := o.newProposal(pairs...)
		p.TTLSeconds = float64(1 + n.random.Intn(120))
		n.proposals = append(n.proposals, p)
		n.inFlight = append(n.inFlight, func() { o.sendProposal(p) })
	case choice < 4:
		p := n.proposals[max(0, len(n.proposals)-1-n.random.Intn(3))]
		action := []string{"keep", "undo"}[n.random.Intn(2)]
		n.inFlight = append(n.inFlight, func() {
			before := n.changes[p.ID].State
			if reply := o.sendDecision(action, p.ID); reply.Change != nil && before == OnTrial && o.name != p.Operator {
				n.t.Fatalf("%s ended %s's trial", o.name, p.Operator)
			}
		})
	case choice < 5:
		advanceClock(time.Duration(n.random.Intn(30)) * time.Second)
	case len(n.inFlight) > 0:
		i := n.random.Intn(len(n.inFlight))
		if n.random.Intn(5) > 0 { // else lost
			n.inFlight[i]()
		}
		if n.random.Intn(3) > 0 { // else repeated later
			n.inFlight = append(n.inFlight[:i], n.inFlight[i+1:]...)
		}
	}
}

func (n *network) checkInvariants() {
	report := new(Report)
	n.operators[0].agent.changeLog.fillReport(report)
	onTrial := map[string]KnobChange{}
	for _, change := range report.Changes {
		before := n.changes[change.ID].State
		if before != "" && before != OnTrial && before != change.State {
			n.t.Fatalf("change %s went from %s to %s", change.ID, before, change.State)
		}
		n.changes[change.ID] = change
		for _, k := range change.Knobs {
			if _, isOnTrial := onTrial[k.Name]; isOnTrial && change.State == OnTrial {
				n.t.Fatalf("two trials hold %s", k.Name)
			}
			if change.State == OnTrial {
				onTrial[k.Name] = k
			} else if change.State == Kept && before != Kept {
				n.committedValues[k.Name] = k.To
			}
		}
	}
	for _, knob := range report.Knobs {
		expected := n.committedValues[knob.Name]
		if k, isOnTrial := onTrial[knob.Name]; isOnTrial {
			expectEqual(n.t, knob.Name+"'s restore value", k.From, expected)
			expected = k.To
		}
		expectEqual(n.t, knob.Name, fmt.Sprint(n.knobValues[knob.Name].Load()), expected)
		expectEqual(n.t, knob.Name+"'s original", knob.Original, "0")
	}
	for value, repeatCount := range n.appliedCounts {
		if repeatCount > 1 {
			n.t.Fatalf("%d was applied %d times", value, repeatCount)
		}
	}
}
