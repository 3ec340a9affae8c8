package memory

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
	"github.com/workbench/workbench/views/ui/uitest"
)

// addGraph adds a retention profile in which each root retains its number of MiB.
func addGraph(t *testing.T, log *incident.Log, second int64, mibByRoot map[string]int64) {
	p := profiles.Profile{Types: []profiles.SampleType{{Name: retention.SpaceType, Unit: "bytes"}}}
	for root, mib := range mibByRoot {
		stack := []profiles.FrameID{profiles.FrameID(len(p.Frames))}
		p.Frames = append(p.Frames, profiles.Frame{Function: root})
		p.Samples = append(p.Samples, profiles.Sample{Stack: stack, Values: []int64{mib << 20}})
	}
	var body bytes.Buffer
	if err := p.WritePprof(&body); err != nil {
		t.Fatal(err)
	}
	capture := &event.Capture{Probe: event.Retention, Body: body.Bytes()}
	log.Add(history.Decode(event.Event{Time: time.Unix(second, 0), Target: "shop:6060", Capture: capture}))
}

func TestRetainerTableShowsGrowthAndDistinctRoots(t *testing.T) {
	const sharedPrefix = "goroutine agent.(*Agent).Middleware.func1 + goroutine http.(*persistConn)."
	log := incident.NewLog()
	addGraph(t, log, 1, map[string]int64{"main.sessionsByID": 50})
	addGraph(t, log, 2, map[string]int64{
		"main.sessionsByID": 80, sharedPrefix + "readLoop (shared)": 3, sharedPrefix + "writeLoop (shared)": 2,
	})
	d := uitest.New(t, New(), log.Now(), nil)
	d.W, d.H = 80, 21
	text := d.Text()
	for _, expected := range []string{"85 MiB reachable", "80 MiB     ▲30 MiB  main.sessionsByID", "readLoop",
		"writeLoop"} {
		if !strings.Contains(text, expected) {
			t.Errorf("the screen lacks %q:\n%s", expected, text)
		}
	}
	d.PressKeys("/")
	if text := d.PasteText("writeLoop"); strings.Contains(text, "sessionsByID") {
		t.Errorf("the filter writeLoop leaves main.sessionsByID:\n%s", text)
	}
}
