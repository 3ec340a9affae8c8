package flame

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/exp/golden"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/ui"
)

func TestGoldenScreens(t *testing.T) {
	listing := &fakeBackend{listing: source.Listing{Path: "shop/shop.go", First: 2,
		Lines: []string{"func render() {", "\tencode(page)", "}"}}}
	for name, keys := range map[string]string{
		"graph": "", "zoomed": "j j l j enter", "inverted": "i", "own": "o", "table": "v", "callers": "v j enter",
		"search": "/ j s o n enter", "grouped": "L j enter", "source": "j j l j S",
	} {
		t.Run(name, func(t *testing.T) {
			b := newHarness(t, shopStacks, listing)
			b.Theme.IsMonochrome = true
			golden.RequireEqual(t, b.PressKeys(strings.Fields(keys)...)+"\n")
		})
	}
}

func TestCursorNavigation(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	b.assertCursor("j j", "main.checkout")
	b.assertCursor("l j j l", "runtime.mallocgc")
	b.assertCursor("k k j j", "runtime.mallocgc")
	b.assertContains("k enter", "all › http.serve › main.browse ›")
	b.assertCursor("k k", "net/http.serve")
	b.assertCursor("esc g J", "net/http.serve")
}

func TestSearchCountsSamplesOnceAndFindsCollapsedFrames(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	b.PressKeys("/")
	b.PasteText("render|json")
	b.assertContains("enter", "50% (1.5 s) in 2 places")
	b.PressKeys("esc", "/")
	b.PasteText("rarer")
	b.assertCursor("enter n", "main.rarer")
	b.assertContains("", "main.rarer", "only 1 sample: noise")
}

func TestLiveProfilesMergeAndPreserveCursor(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	b.assertCursor("j j j", "main.price")
	b.addProfile("shop", 30, event.CPU,
		stackCounts{"net/http.serve;main.browse;main.render": 900}.buildProfile(2*time.Second))
	b.assertContains("", "CPU 12 s", "4 s profiled")
	b.assertCursor("", "main.price")
	b.assertContains("w g enter", "CPU 9 s")
	b.assertCursor("", "net/http.serve")
	b.assertCursor("w j j enter", "main.price")
}

func TestPastTimeRange(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	for second := 100; second <= 400; second += 100 {
		b.addProfile("shop", second, event.CPU, stackCounts{"main.work": int64(second)}.buildProfile(2*time.Second))
	}
	b.SetIncident(b.log.At(epoch.Add(150 * time.Second)))
	b.PressKeys("w", "G", "enter")
	b.SetIncident(b.log.At(epoch.Add(350 * time.Second)))
	b.assertContains("", "CPU 5 s", "12:03:18–12:05:00")
}

func TestDifferenceScalesUnequalWindows(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	b.Compare("shop")
	b.assertContains("d", "no profile newer than the baseline")
	laterStacks := stackCounts{}
	for stack, count := range shopStacks {
		laterStacks[stack] = 3 * count
	}
	laterStacks["net/http.serve;main.checkout;main.price"] *= 2
	laterStacks["runtime.gcBgMarkWorker;runtime.gcDrain"] += 5
	b.addProfile("shop", 8, event.CPU, laterStacks.buildProfile(6*time.Second))
	b.assertContains("j j j", "scaled to the same time", "baseline 3.6 s", "+3.6 s (+100%)")
	b.assertContains("k l", "no change")
	b.assertContains("k l", "+50 ms, within noise")
	b.assertCursor("v", "main.price")
}

func TestCountersShowWindowDelta(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	for second, sampleCount := range []int64{1000, 1100, 1300} {
		p := stackCounts{"main.lock": sampleCount}.buildProfile(0)
		p.Types = []profiles.SampleType{{Name: "contentions", Unit: "count"}, {Name: "delay", Unit: "nanoseconds"}}
		b.addProfile("shop", 10+60*second, event.Mutex, p)
	}
	b.assertContains("> > > >", "Mutex contention 2 s")
	b.assertContains("m", "200 contentions")
	b.assertContains("w G k enter", "1,300 contentions", "from process start")
}

func TestFleetMergeAndDiff(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	b.addProfile("shop-2", 3, event.CPU,
		stackCounts{"net/http.serve;main.checkout;main.price": 30}.buildProfile(time.Second))
	b.assertContains("A", "CPU 2.7 s · 0.9 cores a target", "2 of 2 targets")
	b.assertContains("D enter j j j", "Against shop-2", "baseline 600 ms")
	if requests := b.screen.ListProbeRequests(b.ViewContext); len(requests) != 2 ||
		requests[1] != (event.ProbeRequest{Target: "shop-2", Probe: event.CPU, IsDisplayed: true}) {
		t.Errorf("probe requests: %+v", requests)
	}
}

func TestMissingDataIsExplained(t *testing.T) {
	b := newHarness(t, stackCounts{"main.work": 12}, &fakeBackend{sourceErr: errors.New("shop.go is elsewhere")})
	b.assertContains("", "Only about 12 samples")
	b.assertContains("j S", "No source: shop.go is elsewhere", "shop.go:1")
	b.addCapture("shop", 3, event.Capture{Probe: event.Mutex,
		Failure: &event.Failure{Kind: event.Disabled, Message: "it is off"}})
	b.assertContains("esc > > > >", "Mutex off", "Mutex contention: off")
}

func TestOffersToEnableProfileThroughAgent(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	report, err := json.Marshal(agent.Report{Protocol: agent.Protocol, Instance: "one",
		Knobs: []agent.Knob{{Name: agent.MutexProfile, Type: agent.Integer, Value: "off"}}})
	if err != nil {
		t.Fatal(err)
	}
	b.addCapture("shop", 3, event.Capture{Probe: event.Agent, Body: report})
	b.addCapture("shop", 3, event.Capture{Probe: event.Mutex, Failure: &event.Failure{Kind: event.Disabled}})
	b.assertContains("> > > > a", "Its agent can turn it on")
	if len(b.OpenedFocuses) != 1 || b.OpenedFocuses[0].Screen != ui.OnTune ||
		b.OpenedFocuses[0].Suggestion.Settings[0].Knob != agent.MutexProfile {
		t.Errorf("opened %+v", b.OpenedFocuses)
	}
}

func TestWallClockCaptureRequiresConfirmation(t *testing.T) {
	backend := &fakeBackend{}
	b := newHarness(t, shopStacks, backend)
	b.assertContains("> > > > > > a", "3 ms")
	if backend.isCaptured || b.screen.ListProbeRequests(b.ViewContext) != nil {
		t.Fatal("isCaptured is true before confirmation, expected false")
	}
	b.PressKeys("y")
	if !backend.isCaptured {
		t.Fatal("isCaptured is false after confirmation, expected true")
	}
}

func TestTraceWaits(t *testing.T) {
	body, err := os.ReadFile("../../profiles/exectrace/testdata/blocking.trace")
	if err != nil {
		t.Fatal(err)
	}
	b := newHarness(t, shopStacks, nil)
	b.addCapture("shop", 3, event.Capture{Probe: event.Trace, Body: body})
	b.assertContains("<", "System calls", "main.read")
}

func TestFocusSelectsEvidenceFrame(t *testing.T) {
	for _, caller := range []string{"main.browse", "main.elsewhere"} {
		b := newHarness(t, shopStacks, nil)
		b.PressKeys("i", "v")
		stack := stacks.New([]profiles.Frame{{Function: "runtime.mallocgc"}, {Function: "main.render"},
			{Function: caller}, {Function: "net/http.serve"}}, "")
		b.screen.ApplyFocus(b.ViewContext, ui.Focus{Profile: event.CPU, Stack: stack})
		b.assertCursor("", "main.render")
	}
}

func TestSaveExportsCurrentView(t *testing.T) {
	backend := &fakeBackend{}
	b := newHarness(t, shopStacks, backend)
	b.assertContains("i j l enter x enter")
	if svg := string(backend.savedFiles.Data); !strings.Contains(svg, "main.checkout") ||
		strings.Contains(svg, "main.price") {
		t.Errorf("%s holds %s", backend.savedFiles.Name, svg)
	}
	b.PressKeys("x", "j", "enter")
	p, err := profiles.ParseProfile(backend.savedFiles.Data)
	if err != nil || p.Total(1) != 1e9 || p.ListFunctionCosts(1)[0].Frame.Function != "encoding/json.Marshal" {
		t.Errorf("%s holds %+v, %v", backend.savedFiles.Name, p, err)
	}
	b.PressKeys("x", "G", "enter")
	if !strings.Contains(string(backend.savedFiles.Data),
		"encoding/json.Marshal;main.checkout;net/http.serve 400000000\n") {
		t.Errorf("%s holds %s", backend.savedFiles.Name, backend.savedFiles.Data)
	}
}

func TestMouseSelectsAndZooms(t *testing.T) {
	b := newHarness(t, shopStacks, nil)
	for range 2 {
		b.Text()
		b.Surface.DispatchClick(50, 4)
	}
	b.assertCursor("", "main.browse")
	b.assertContains("", "all › http.serve ›")
	b.Surface.DispatchClick(3, 2)
	b.assertContains("", "main.price")
}
