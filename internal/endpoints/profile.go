package endpoints

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles"
)

// profileWriter builds a profile with the sample types "samples" and "time".
type profileWriter struct {
	profiles.FrameTable
	samples []profiles.Sample
}

func (w *profileWriter) addSample(frames []profiles.Frame, sampleCount, seconds float64) {
	sample := profiles.Sample{Values: []int64{int64(math.Ceil(sampleCount)), int64(seconds * 1e9)}}
	for _, frame := range frames {
		sample.Stack = append(sample.Stack, w.Intern(frame))
	}
	w.samples = append(w.samples, sample)
}

func (w *profileWriter) buildProfile(duration time.Duration) *profiles.Profile {
	types := []profiles.SampleType{{Name: "samples", Unit: "count"}, {Name: "time", Unit: "nanoseconds"}}
	return &profiles.Profile{Types: types, Default: 1, Frames: w.Frames, Samples: w.samples, Duration: duration}
}

// BuildWallProfile returns the wall-clock time of e's requests in the last Window, from goroutine profiles. A child
// goroutine's frames continue its parent's.
func BuildWallProfile(s *history.Snapshot, e *Endpoint) *profiles.Profile {
	b := newBuilder(s)
	b.addGoroutineSamples()
	var writer profileWriter
	h := b.evidenceByKey[e.key]
	if h == nil {
		return writer.buildProfile(0)
	}
	span := max(time.Second, b.samples[len(b.samples)-1].At.Sub(b.samples[0].At))
	for _, state := range h.states {
		frames := state.Request.Frames
		if state.ActiveStack != state.Request {
			parentIndex := max(0, state.Request.FindFunction(state.Request.Caller.Function))
			frames = slices.Concat(state.ActiveStack.Frames, frames[parentIndex:])
		}
		writer.addSample(frames, h.counts[state], h.counts[state]*span.Seconds()/float64(b.ProfileCount))
	}
	return writer.buildProfile(span)
}

// BuildCPUProfile returns the CPU time of e's requests and their child goroutines in the last Window.
func BuildCPUProfile(s *history.Snapshot, e *Endpoint) *profiles.Profile {
	b := newBuilder(s)
	b.addGoroutineSamples()
	var writer profileWriter
	var duration time.Duration
	for _, sample := range b.cpuSamples {
		duration += sample.Duration
		for _, item := range sample.Stacks {
			if e.key != "" && slices.Contains(b.listKeys(item.Stack), e.key) {
				writer.addSample(item.Stack.Frames, math.Round(item.Value*resources.TicksPerSecond), item.Value)
			}
		}
	}
	return writer.buildProfile(duration)
}
