package flame

import (
	"testing"

	"github.com/workbench/workbench/profiles"
)

func TestIdleSamplesAreRemoved(t *testing.T) {
	p := &profiles.Profile{Types: []profiles.SampleType{{Name: "time", Unit: "nanoseconds"}}}
	const serve, dispatch = "net/http.(*conn).serve", "net/http.serverHandler.ServeHTTP"
	for value, functions := range map[int64][]string{
		1:    {"main.render", dispatch, serve},
		10:   {"runtime.gopark", "runtime.chanrecv", "main.awaitReply", dispatch, serve},
		100:  {"runtime.gopark", "internal/poll.runtime_pollWait", serve},
		1000: {"runtime.gopark", "runtime.chanrecv", "main.runWorker"},
	} {
		sample := profiles.Sample{Values: []int64{value}}
		for _, function := range functions {
			sample.Stack = append(sample.Stack, profiles.FrameID(len(p.Frames)))
			p.Frames = append(p.Frames, profiles.Frame{Function: function})
		}
		p.Samples = append(p.Samples, sample)
	}
	if total := removeIdleSamples(p, wallClock).Total(0); total != 11 {
		t.Errorf("total is %d, expected the 11 of the two requests", total)
	}
}
