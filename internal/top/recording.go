package top

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/decode"
	"github.com/workbench/workbench/internal/recording"
)

// recordedMeasure is a measure that a recording may hold.
type recordedMeasure struct {
	name  string
	probe event.Probe
	// column is the measure's name in one capture, where that differs.
	column string
	// isAdditive is true if the captures cover disjoint periods and are summed. Otherwise each target's last is used.
	isAdditive bool
}

// recordedMeasures is in order of preference.
var recordedMeasures = []recordedMeasure{
	{name: "cpu", probe: event.CPU, isAdditive: true},
	{name: "goroutine", probe: event.Goroutines},
	{name: "inuse_space", probe: event.Heap},
	{name: "inuse_objects", probe: event.Heap},
	{name: "alloc_space", probe: event.Heap},
	{name: "alloc_objects", probe: event.Heap},
	{name: "retained_space", probe: event.Retention},
	{name: "retained_objects", probe: event.Retention},
	{name: "mutex", probe: event.Mutex, column: "delay"},
	{name: "block", probe: event.Block, column: "delay"},
	{name: "goroutineleak", probe: event.GoroutineLeak},
	{name: "wall", probe: event.Wall, column: "time", isAdditive: true},
	{name: "delay", probe: event.Trace, column: "service-delay", isAdditive: true},
	{name: "sync", probe: event.Trace, isAdditive: true},
	{name: "net", probe: event.Trace, isAdditive: true},
	{name: "syscall", probe: event.Trace, isAdditive: true},
	{name: "timer", probe: event.Trace, isAdditive: true},
	{name: "created", probe: event.Trace, isAdditive: true},
}

// equivalentProbes maps a probe to the one whose measures it shares.
var equivalentProbes = map[event.Probe]event.Probe{event.HeapAfterGC: event.Heap, event.GoroutineDump: event.Goroutines}

// listRecordingMeasures lists a recording's measures. Decoding is slow, so only the requested one gets a profile.
func listRecordingMeasures(r io.Reader, sample string, warn func(string)) ([]Measure, error) {
	reader, err := recording.NewReader(r)
	if err != nil {
		return nil, err
	}
	t := accumulator{warn: warn}
	latestCaptures := map[event.Probe]map[string]*event.Capture{}
	requestedIndex := slices.IndexFunc(recordedMeasures, func(r recordedMeasure) bool {
		return r.name == cmp.Or(sample, recordedMeasures[0].name)
	})
	for e := range reader.Events() {
		c := e.Capture
		if c == nil || c.Failure != nil {
			continue
		}
		probe := cmp.Or(equivalentProbes[c.Probe], c.Probe)
		if latestCaptures[probe] == nil {
			latestCaptures[probe] = map[string]*event.Capture{}
		}
		latestCaptures[probe][e.Target] = c
		if requestedIndex >= 0 && recordedMeasures[requestedIndex].isAdditive &&
			recordedMeasures[requestedIndex].probe == probe {
			t.addCapture(recordedMeasures[requestedIndex], c)
		}
	}
	for _, notice := range reader.Notices() {
		warn(notice)
	}
	return t.listMeasures(sample, latestCaptures)
}

// accumulator sums the captures of one measure.
type accumulator struct {
	parts []Measure
	warn  func(string)
}

func (t *accumulator) listMeasures(
	sample string, latestCaptures map[event.Probe]map[string]*event.Capture,
) ([]Measure, error) {
	var availableMeasures []Measure
	for _, r := range recordedMeasures {
		captures := latestCaptures[r.probe]
		if captures == nil {
			continue
		}
		m := Measure{Name: r.name}
		if r.name == sample || sample == "" && availableMeasures == nil {
			for _, target := range slices.Sorted(maps.Keys(captures)) {
				if !r.isAdditive {
					t.addCapture(r, captures[target])
				}
			}
			t.mergeParts()
			if t.parts != nil {
				m = t.parts[0]
			}
		}
		availableMeasures = append(availableMeasures, m)
	}
	if availableMeasures == nil {
		return nil, errors.New("recording contains no profile, dump or trace")
	}
	return availableMeasures, nil
}

func (t *accumulator) addCapture(r recordedMeasure, c *event.Capture) {
	measures, err := listCaptureMeasures(c)
	if err != nil {
		t.warn(fmt.Sprintf("skipped a %s capture: %v", c.Probe, err))
	}
	for _, m := range measures {
		if m.Name == cmp.Or(r.column, r.name) {
			t.parts = append(t.parts, Measure{Name: r.name, Profile: m.Profile.WithoutObservers(), Column: m.Column})
		}
	}
	// Merging in batches bounds memory without reprocessing the sum for each capture.
	const batchSize = 64
	if len(t.parts) >= batchSize {
		t.mergeParts()
	}
}

func (t *accumulator) mergeParts() {
	if t.parts == nil {
		return
	}
	total, err := sumMeasures(t.parts)
	if err != nil {
		t.warn("skipped captures that cannot be merged: " + err.Error())
		total = t.parts[0]
	}
	t.parts = []Measure{total}
}

func listCaptureMeasures(c *event.Capture) ([]Measure, error) {
	content, err := decode.ParseCapture(c)
	switch {
	case err != nil:
		return nil, err
	case content.Trace != nil:
		return listTraceMeasures(content.Trace), nil
	case content.Dump != nil:
		return listColumns(content.Dump.Profile()), nil
	}
	return listColumns(content.Profile), nil
}
