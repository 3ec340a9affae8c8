package flame

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui/uitest"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)

// stackCounts gives stacks, outermost call first, their numbers of samples.
type stackCounts map[string]int64

var shopStacks = stackCounts{
	"net/http.serve;main.checkout;main.price":                      120,
	"net/http.serve;main.checkout;encoding/json.Marshal":           40,
	"net/http.serve;main.browse;main.render;encoding/json.Marshal": 60,
	"net/http.serve;main.browse;main.render;runtime.mallocgc":      50,
	"net/http.serve;main.browse;main.render;main.rare;main.rarer":  1,
	"runtime.gcBgMarkWorker;runtime.gcDrain":                       29,
}

// buildProfile has the sample types of a CPU profile. Each frame's line is its depth, and each stack is labelled
// with its second call.
func (l stackCounts) buildProfile(duration time.Duration) *profiles.Profile {
	p := &profiles.Profile{Types: []profiles.SampleType{{Name: "samples", Unit: "count"},
		{Name: "cpu", Unit: "nanoseconds"}}, Default: 1, Duration: duration}
	for stack, count := range l {
		calls := strings.Split(stack, ";")
		s := profiles.Sample{Values: []int64{count, count * 1e7},
			Labels: []profiles.Label{{Key: "route", Value: calls[min(1, len(calls)-1)]}}}
		for depth, call := range slices.Backward(calls) {
			s.Stack = append(s.Stack, profiles.FrameID(len(p.Frames)))
			p.Frames = append(p.Frames, profiles.Frame{Function: call, File: "shop/shop.go", Line: depth + 1})
		}
		p.Samples = append(p.Samples, s)
	}
	return p
}

// harness is the screen over a log that a test adds captures to.
type harness struct {
	*uitest.Driver
	t      testing.TB
	screen *Screen
	log    *incident.Log
}

// newHarness shows a target that has given one CPU profile of two seconds.
func newHarness(t testing.TB, first stackCounts, backend *fakeBackend) *harness {
	b := &harness{t: t, screen: New(), log: incident.NewLog()}
	b.addProfile("shop", 2, event.CPU, first.buildProfile(2*time.Second))
	b.Driver = uitest.New(t, b.screen, b.log.Now(), cmp.Or(backend, &fakeBackend{}))
	b.W, b.H = 80, 21
	return b
}

func (b *harness) addProfile(target string, second int, probe event.Probe, p *profiles.Profile) {
	var body bytes.Buffer
	if err := p.WritePprof(&body); err != nil {
		b.t.Fatal(err)
	}
	b.addCapture(target, second, event.Capture{Probe: probe, Body: body.Bytes()})
}

func (b *harness) addCapture(target string, second int, c event.Capture) {
	b.log.Add(history.Decode(event.Event{Time: epoch.Add(time.Duration(second) * time.Second), Target: target,
		Capture: &c}))
	if b.Driver != nil {
		b.SetIncident(b.log.Now())
	}
}

// assertContains presses keys, and fails unless the screen then holds all the texts.
func (b *harness) assertContains(keys string, texts ...string) {
	b.t.Helper()
	screen := b.PressKeys(strings.Fields(keys)...)
	for _, text := range texts {
		if !strings.Contains(screen, text) {
			b.t.Fatalf("after %q, %q is not on screen:\n%s", keys, text, screen)
		}
	}
}

func (b *harness) assertCursor(keys, function string) {
	b.t.Helper()
	if screen := b.PressKeys(strings.Fields(keys)...); b.screen.getSelectedFrame().Function != function {
		b.t.Fatalf("after %q, the cursor is on %q, expected %q:\n%s", keys, b.screen.getSelectedFrame().Function,
			function, screen)
	}
}

// fakeBackend returns fixed results and records the writes.
type fakeBackend struct {
	command.Backend
	listing    source.Listing
	sourceErr  error
	isCaptured bool
	savedFiles command.SaveFile
}

func (b *fakeBackend) Restore(_ context.Context, cmd command.Restore) (*history.Snapshot, error) {
	return cmd.Target, nil
}

func (b *fakeBackend) ReadSource(_ context.Context, _ command.ReadSource) (source.Listing, error) {
	return b.listing, b.sourceErr
}

func (b *fakeBackend) Predict(_ context.Context, _ command.Predict) (command.Cost, error) {
	return command.Cost{Pause: 3 * time.Millisecond}, nil
}

func (b *fakeBackend) Capture(_ context.Context, _ command.Capture) (command.Nothing, error) {
	b.isCaptured = true
	return command.Nothing{}, nil
}

func (b *fakeBackend) SaveFile(_ context.Context, cmd command.SaveFile) (string, error) {
	b.savedFiles = cmd
	return cmd.Name, nil
}
