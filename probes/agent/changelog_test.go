package agent

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestTrialIsKeptOrUndone(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "workers")

	first := alice.startTrial("workers=8")
	knob := alice.getKnob("workers")
	if knobValue.Load() != 8 || knob.Original != "4" || knob.ChangedBy != "alice" || knob.Lease.Holder != "alice" ||
		knob.Lease.SecondsLeft <= 0 {
		t.Fatalf("on trial: %+v", knob)
	}
	alice.expectAccepted(alice.sendDecision("keep", first), Kept)
	alice.expectAccepted(alice.sendDecision("keep", first), Kept)
	alice.expectRefused(alice.sendDecision("undo", first), Ended, "was kept")

	second := alice.startTrial("workers=16")
	alice.undoTrial(second)
	alice.undoTrial(second)
	alice.expectRefused(alice.sendDecision("keep", second), Ended, "undone")
	if knob := alice.getKnob("workers"); knob.Value != "8" || knob.Original != "4" || knob.ChangedBy != "alice" ||
		knob.Lease != nil {
		t.Fatalf("an undo goes back to the kept value: %+v", knob)
	}
}

func TestRepeatsAndReusedIDs(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "workers")
	p := alice.newProposal("workers=8")
	first := alice.expectAccepted(alice.sendProposal(p), OnTrial)
	expectEqual(t, "repeat's start", alice.expectAccepted(alice.sendProposal(p), OnTrial).Applied, first.Applied)

	other := p
	other.Knobs = []Assignment{{"workers", "9", p.Knobs[0].Version}}
	alice.expectRefused(alice.sendProposal(other), ReusedID, p.ID)

	alice.undoTrial(p.ID)
	alice.expectAccepted(alice.sendProposal(p), Undone)
	for i := 0; i < maxRetainedIDs; i++ {
		alice.sendDecision("undo", strings.Repeat("x", 1+i%100)+string(rune('a'+i/100)))
	}
	alice.expectRefused(alice.sendProposal(p), Stale, "has changed")
	expectEqual(t, "workers", knobValue.Load(), 4)
	expectEqual(t, "ids remembered", len(a.changeLog.outcomes), maxRetainedIDs)
}

func TestUndoBeforeProposalCancelsIt(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "workers")
	p := alice.newProposal("workers=8")
	alice.expectRefused(alice.sendDecision("undo", p.ID), Unknown, p.ID)
	alice.expectRefused(alice.sendProposal(p), Ended, "before it arrived")
	expectEqual(t, "workers", knobValue.Load(), 4)
}

func TestOneOperatorHoldsAKnob(t *testing.T) {
	a, alice := newAgent(t)
	bob := operator{t, a, "bob"}
	knobValue := addIntKnob(a, "workers")
	staleProposal := bob.newProposal("workers=2")
	id := alice.startTrial("workers=8")

	bob.expectRefused(bob.proposeValues("workers=2"), Held, "alice")
	bob.expectRefused(bob.sendDecision("undo", id), Held, "alice")
	forcedDecision := Decision{Protocol: Protocol, ID: id, Operator: "bob", Force: true}
	bob.expectRefused(postMessage(t, a, "keep", testToken, forcedDecision), Held, "alice")
	bob.expectAccepted(postMessage(t, a, "undo", testToken, forcedDecision), Undone)
	expectEqual(t, "workers", knobValue.Load(), 4)

	bob.expectRefused(bob.sendProposal(staleProposal), Stale, "has changed")
	bob.startTrial("workers=2")
}

func TestHolderReplacesEntireTrial(t *testing.T) {
	a, alice := newAgent(t)
	x, y := addIntKnob(a, "x"), addIntKnob(a, "y")
	first := alice.startTrial("x=8", "y=8")
	alice.expectRefused(alice.proposeValues("x=9"), Held, "together with y")

	second := alice.startTrial("y=9", "x=9")
	alice.expectRefused(alice.sendDecision("keep", first), Ended, "replaced by change "+second)
	changes := a.Report().Changes
	if changes[0].State != Undone || changes[0].ReplacedBy != second ||
		changes[1].Knobs[0] != (KnobChange{"y", "4", "9"}) {
		t.Fatalf("changes: %+v", changes)
	}
	alice.undoTrial(second)
	expectEqual(t, "x and y", [2]int64{x.Load(), y.Load()}, [2]int64{4, 4})
}

func TestChangeIsAtomic(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "x")
	AddKnob(a, Setting[int]{Name: "refuses", Max: 9, Get: func() int { return 1 },
		Set: func(int) error { return errors.New("not now") }})
	AddKnob(a, Setting[int]{Name: "panics", Max: 9, Get: func() int { return 1 },
		Set: func(int) error { panic("boom") }})

	alice.expectRefused(alice.proposeValues("x=8", "refuses=10"), OutOfBounds, "0 to 9")
	alice.expectRefused(alice.proposeValues("x=8", "refuses=2"), Failed, "not now")
	alice.expectRefused(alice.proposeValues("x=8", "panics=2"), Failed, "boom")
	expectEqual(t, "x", knobValue.Load(), 4)
	expectEqual(t, "changes", len(a.Report().Changes), 0)

	id := alice.startTrial("x=6")
	alice.expectRefused(alice.proposeValues("x=8", "refuses=2"), Failed, "not now")
	expectEqual(t, "x under the earlier trial", knobValue.Load(), 6)
	alice.undoTrial(id)
	expectEqual(t, "x", knobValue.Load(), 4)
}

func TestBadProposalsAreRefusedWithTheReason(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "x")
	for _, c := range []struct {
		edit      func(*Proposal)
		code      RefusalCode
		substring string
	}{
		{func(p *Proposal) { p.Knobs[0].Value = "101" }, OutOfBounds, "1 to 100"},
		{func(p *Proposal) { p.Knobs[0].Value = "off" }, OutOfBounds, "1 to 100"},
		{func(p *Proposal) { p.Knobs[0].Value = "NaN" }, Malformed, "whole number"},
		{func(p *Proposal) { p.Knobs[0].Value = "2.5" }, Malformed, "whole number"},
		{func(p *Proposal) { p.Knobs[0].Name = "y" }, Unknown, "gogc, gomemlimit"},
		{func(p *Proposal) { p.Knobs = append(p.Knobs, p.Knobs[0]) }, Malformed, "twice"},
		{func(p *Proposal) { p.Knobs = nil }, Malformed, "no knob"},
		{func(p *Proposal) { p.TTLSeconds = 0 }, OutOfBounds, "TTL must be"},
		{func(p *Proposal) { p.TTLSeconds = 1e300 }, OutOfBounds, "TTL must be"},
		{func(p *Proposal) { p.Instance = "another" }, Stale, "restarted"},
		{func(p *Proposal) { p.Protocol = 2 }, Malformed, "protocol 2"},
		{func(p *Proposal) { p.ID = "" }, Malformed, "an id"},
		{func(p *Proposal) { p.Operator = "alice\x1b[2J" }, Malformed, "printable"},
		{func(p *Proposal) { p.Knobs[0].Value = strings.Repeat("1", maxWriteBytes) }, Malformed, "too large"},
	} {
		p := alice.newProposal("x=8")
		c.edit(&p)
		alice.expectRefused(alice.sendProposal(p), c.code, c.substring)
	}
	alice.expectRefused(postBody(t, a, "keep", testToken, []byte("{")), Malformed, "decode request")
	expectEqual(t, "x", knobValue.Load(), 4)
}

func TestNoWriteSucceedsWithoutTheToken(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "x")
	id := alice.startTrial("x=8")
	for _, token := range []string{"", "s3cre", "s3cret!", "S3CRET", "Bearer s3cret"} {
		alice.expectRefused(postMessage(t, a, "set", token, alice.newProposal("x=9")), BadToken, "token")
		for _, action := range []string{"keep", "undo"} {
			alice.expectRefused(postMessage(t, a, action, token,
				Decision{Protocol: Protocol, ID: id, Operator: "alice"}), BadToken, "token")
		}
	}
	if knobValue.Load() != 8 || alice.getKnob("x").Lease == nil {
		t.Fatal("a write without the token had an effect")
	}
	for _, token := range []string{"", " \n"} {
		closedAgent := New(Options{WriteToken: token, Logger: a.changeLog.logger})
		expectEqual(t, "writable", closedAgent.Report().Writable, false)
		alice.expectRefused(postMessage(t, closedAgent, "set", token,
			operator{t, closedAgent, "alice"}.newProposal("gogc=200")),
			ReadOnly, "read-only")
	}
}

func TestWritesAreLoggedWithoutTheToken(t *testing.T) {
	var log bytes.Buffer
	a := New(Options{WriteToken: testToken + "\n", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	alice := operator{t, a, "alice"}
	addIntKnob(a, "x")
	alice.undoTrial(alice.startTrial("x=8"))
	postMessage(t, a, "set", testToken+"!", alice.newProposal("x=9"))
	for _, expected := range []string{"change on trial", `operator=alice knobs="x 4 -> 8" ttl=5m0s`, "change undone",
		"code=bad-token"} {
		if !strings.Contains(log.String(), expected) {
			t.Errorf("the log lacks %q:\n%s", expected, &log)
		}
	}
	if strings.Contains(log.String(), testToken) {
		t.Errorf("the log holds the token:\n%s", &log)
	}
}

func TestServiceSetValueBecomesOriginal(t *testing.T) {
	a, alice := newAgent(t)
	knobValue := addIntKnob(a, "x")
	staleProposal := alice.newProposal("x=8")
	knobValue.Store(500)
	alice.expectRefused(alice.sendProposal(staleProposal), Stale, "now 500")
	alice.expectAccepted(alice.sendDecision("keep", alice.startTrial("x=8")), Kept)
	expectEqual(t, "original", alice.getKnob("x").Original, "500")
	alice.startTrial("x=500") // out of bounds, but the service's own
}

func TestTypedKnobs(t *testing.T) {
	a, alice := newAgent(t)
	timeout, share, verbose := time.Duration(1<<63-1), 0.25, false
	AddKnob(a, newVariableSetting("timeout", &timeout, time.Millisecond, time.Minute))
	AddKnob(a, newVariableSetting("share", &share, 0, 1))
	AddKnob(a, newVariableSetting("verbose", &verbose, false, false))
	id := alice.startTrial("timeout=1.5s", "share=0.1", "verbose=on")
	if timeout != 1500*time.Millisecond || share != 0.1 || !verbose {
		t.Fatalf("on trial: %v %v %v", timeout, share, verbose)
	}
	alice.undoTrial(id)
	if timeout != 1<<63-1 || share != 0.25 || verbose {
		t.Fatalf("undone: %v %v %v", timeout, share, verbose)
	}
}

func newVariableSetting[T float64 | time.Duration | bool](name string, v *T, low, high T) Setting[T] {
	return Setting[T]{Name: name, Min: low, Max: high, Get: func() T { return *v }, Set: func(to T) error {
		*v = to
		return nil
	}}
}

func TestOneOfManySimultaneousOperatorsWins(t *testing.T) {
	a, alice := newAgent(t)
	addIntKnob(a, "x")
	var group sync.WaitGroup
	var successCount atomic.Int32
	for _, name := range strings.Fields("a b c d e f g h") {
		o := operator{t, a, name}
		group.Add(1)
		go func() {
			defer group.Done()
			if o.proposeValues("x=8").Change != nil {
				successCount.Add(1)
			}
		}()
	}
	group.Wait()
	expectEqual(t, "winners", successCount.Load(), 1)
	lease := alice.getKnob("x").Lease
	operator{t, a, lease.Holder}.undoTrial(lease.Change)
}
