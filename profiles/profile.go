// Package profiles decodes and analyzes pprof data and folded stacks, and builds call trees. Its subpackages decode
// goroutine dumps, execution traces and metrics. None of them opens a file or reads the clock.
package profiles

import (
	"slices"
	"time"
)

// Profile is an immutable set of weighted stacks.
type Profile struct {
	Types []SampleType
	// Default indexes Types.
	Default int
	// Frames holds each distinct frame once, with inlined calls expanded.
	Frames   []Frame
	Samples  []Sample
	Start    time.Time
	Duration time.Duration
	// Warnings describes the skipped input of a text format, with line numbers.
	Warnings []string
}

// SampleType names one column of values, such as cpu in nanoseconds.
type SampleType struct{ Name, Unit string }

// FrameID indexes Profile.Frames.
type FrameID int32

// Sample is one stack, leaf first, with a value for each sample type.
type Sample struct {
	Stack  []FrameID
	Values []int64
	// Labels holds the string labels, sorted by key.
	Labels []Label
}

// Label is a pprof label.
type Label struct{ Key, Value string }

// TypeIndex returns the column of the named sample type, or -1.
func (p *Profile) TypeIndex(name string) int {
	return slices.IndexFunc(p.Types, func(t SampleType) bool { return t.Name == name })
}

// Stack returns a sample's frames, leaf first.
func (p *Profile) Stack(s Sample) []Frame {
	frames := make([]Frame, len(s.Stack))
	for i, id := range s.Stack {
		frames[i] = p.Frames[id]
	}
	return frames
}

// Total sums the absolute values of a column, as pprof does.
func (p *Profile) Total(column int) int64 {
	var total int64
	for _, s := range p.Samples {
		total += abs(s.Values[column])
	}
	return total
}

func abs(v int64) int64 { return max(v, -v) }
