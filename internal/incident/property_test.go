package incident_test

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
)

// transformProfiles returns the events with every goroutine, CPU and heap profile passed through transform.
func transformProfiles(
	t testing.TB, events []event.Event, transform func(event.Probe, *profiles.Profile),
) []event.Event {
	t.Helper()
	events = slices.Clone(events)
	for i, e := range events {
		if e.Capture == nil || e.Capture.Failure != nil ||
			!slices.Contains([]event.Probe{event.Goroutines, event.CPU, event.Heap, event.GoroutineLeak},
				e.Capture.Probe) {
			continue
		}
		profile, err := profiles.ParseProfile(e.Capture.Body)
		requireNoError(t, err)
		transform(e.Capture.Probe, profile)
		var body bytes.Buffer
		requireNoError(t, profile.WritePprof(&body))
		capture := *e.Capture
		capture.Body = body.Bytes()
		events[i].Capture = &capture
	}
	return events
}

// listRootCauses identifies each root cause by its kind and the location of its culprit, which no transform changes.
func listRootCauses(events []event.Event) []string {
	var causes []string
	for _, f := range replayEvents(events...).Now().Findings {
		if f.Severity != diagnosis.Info && f.CausedBy == "" {
			causes = append(causes, fmt.Sprintf("%s at %s:%d", f.Kind, f.Culprit.File, f.Culprit.Line))
		}
	}
	slices.Sort(causes)
	return causes
}

var identifier = regexp.MustCompile(`[\pL_][\pL\d_]*`)

// renameFunction replaces each identifier of an application function with its hash. It keeps what the compiler and
// the language name: the package, closure suffixes, main and init.
func renameFunction(frame profiles.Frame) string {
	name, isApplication := strings.CutPrefix(frame.Function, frame.Package())
	if !isApplication || frame.Origin() != profiles.Application {
		return frame.Function
	}
	return frame.Package() + identifier.ReplaceAllStringFunc(name, func(word string) string {
		if word == "main" || word == "init" || word == "RoundTrip" || strings.HasPrefix(word, "func") ||
			strings.HasPrefix(word, "gowrap") {
			return word
		}
		hash := fnv.New32a()
		hash.Write([]byte(word))
		return fmt.Sprintf("n%xx", hash.Sum32())
	})
}

// addHealthyGoroutines adds idle workers, lock users with one waiter each, and callers of a responsive peer.
func addHealthyGoroutines(p *profiles.Profile, random *rand.Rand, groupCount int) {
	addSample := func(count int, line int, functions ...string) {
		sample := profiles.Sample{Values: []int64{int64(count)}}
		for _, function := range functions {
			frame := profiles.Frame{Function: function, File: "neighbour/neighbour.go", Line: line}
			sample.Stack = append(sample.Stack, profiles.FrameID(len(p.Frames)))
			p.Frames = append(p.Frames, frame)
		}
		if count > 0 {
			p.Samples = append(p.Samples, sample)
		}
	}
	for i := range groupCount {
		method := fmt.Sprintf("example.com/neighbour.(*Component%d).", i)
		addSample(1+i%7, 10, "runtime.gopark", "runtime.selectgo", method+"loop")
		if random.IntN(4) == 0 {
			addSample(1, 20, "runtime.gopark", "sync.(*Mutex).Lock", method+"update")
			addSample(1, 21, "runtime.gopark", "time.Sleep", method+"update")
		}
		addSample(random.IntN(3), 30, "runtime.gopark", "runtime.selectgo", "net/http.(*persistConn).roundTrip",
			method+"poll")
	}
}

func TestRootCausesAreInvariant(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f fixture) {
		// The first seconds decide every sustained fault, and rewriting a profile is slow.
		events := f.events[:min(len(f.events), 90)]
		expected := listRootCauses(events)
		random := rand.New(rand.NewPCG(1, uint64(len(f.events))))
		for name, transform := range map[string]func(event.Probe, *profiles.Profile){
			"renaming functions and reordering stacks": func(_ event.Probe, p *profiles.Profile) {
				for i, frame := range p.Frames {
					p.Frames[i].Function = renameFunction(frame)
				}
				slices.Reverse(p.Samples)
			},
			"adding healthy goroutines": func(probe event.Probe, p *profiles.Profile) {
				if probe == event.Goroutines {
					addHealthyGoroutines(p, random, 40)
				}
			},
		} {
			actual := listRootCauses(transformProfiles(t, events, transform))
			if !slices.Equal(actual, expected) {
				t.Errorf("%s changed the root causes from %q to %q", name, expected, actual)
			}
		}
	})
}

// BenchmarkDiagnose evaluates a contended lock among the given number of other distinct stacks.
func BenchmarkDiagnose(b *testing.B) {
	for _, stackCount := range []int{500, 5000, 50_000} {
		b.Run(fmt.Sprint(stackCount, "-stacks"), func(b *testing.B) {
			events := transformProfiles(b, loadEvents(b, "entitlements"), func(probe event.Probe, p *profiles.Profile) {
				if probe == event.Goroutines {
					addDeepStacks(p, stackCount)
				}
			})
			snapshot := replayEvents(events...).Now().Targets[0].Snapshot
			for b.Loop() {
				diagnosis.Diagnose(snapshot)
			}
		})
	}
}

// addDeepStacks adds the same idle stacks, of 30 to 60 frames, on every call.
func addDeepStacks(p *profiles.Profile, stackCount int) {
	const functionCount = 2000
	random, first := rand.New(rand.NewPCG(2, 3)), len(p.Frames)
	p.Frames = append(p.Frames, profiles.Frame{Function: "runtime.gopark"},
		profiles.Frame{Function: "runtime.selectgo"})
	for i := range functionCount {
		function := fmt.Sprintf("example.com/large/layer%d.(*Type%d).method%d", i%40, i%300, i)
		p.Frames = append(p.Frames,
			profiles.Frame{Function: function, File: fmt.Sprint("layer", i%40, "/type.go"), Line: i})
	}
	for range stackCount {
		stack := []profiles.FrameID{profiles.FrameID(first), profiles.FrameID(first + 1)}
		for range 28 + random.IntN(31) {
			stack = append(stack, profiles.FrameID(first+2+random.IntN(functionCount)))
		}
		p.Samples = append(p.Samples, profiles.Sample{Stack: stack, Values: []int64{1}})
	}
}
