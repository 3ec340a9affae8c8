// Package goroutinedump parses the text that the runtime prints for debug=2, a panic or SIGQUIT.
package goroutinedump

import (
	"time"

	"github.com/workbench/workbench/profiles"
)

// Dump is a full goroutine dump: debug=2, a panic or SIGQUIT.
type Dump struct {
	// Groups is ordered by count, largest first.
	Groups []Group
	// Panic is the message that came before the goroutines, if there was one.
	Panic string
	// PanicStack is the stack of the goroutine that followed that message, leaf first.
	PanicStack []profiles.Frame
	// Warnings describes the skipped input, with line numbers.
	Warnings []string
}

// Group is the goroutines of a dump that share a stack, a state, a creator and labels.
type Group struct {
	// Stack is leaf first.
	Stack []profiles.Frame
	// State is as the runtime prints it, such as "chan receive", without suffixes or minutes.
	State     string
	Count     int
	CreatedBy profiles.Frame
	Labels    []profiles.Label
	// LongestWait counts from the first GC cycle that observed the wait, so it is approximate.
	LongestWait time.Duration
	// Leaked is true if the runtime proved that the goroutines can never be unblocked.
	Leaked bool
	// Receivers holds the first argument word of each frame in Stack, from the first goroutine with that stack. An
	// element is 0 where the runtime printed none, or printed it in braces or as inexact.
	Receivers []uint64
	// WaitersByLock counts the goroutines in (*Mutex).lockSlow by mutex address. It is nil if no address is known.
	WaitersByLock map[uint64]int
}

func (g *Group) addGoroutine(wait time.Duration, lockAddress uint64) {
	g.Count++
	g.LongestWait = max(g.LongestWait, wait)
	if lockAddress == 0 {
		return
	}
	if g.WaitersByLock == nil {
		g.WaitersByLock = map[uint64]int{}
	}
	g.WaitersByLock[lockAddress]++
}

// Profile counts the dump's goroutines by stack and labels.
func (d *Dump) Profile() *profiles.Profile {
	var table profiles.FrameTable
	samples := make([]profiles.Sample, len(d.Groups))
	for i, g := range d.Groups {
		stack := make([]profiles.FrameID, len(g.Stack))
		for depth, f := range g.Stack {
			stack[depth] = table.Intern(f)
		}
		samples[i] = profiles.Sample{Stack: stack, Values: []int64{int64(g.Count)}, Labels: g.Labels}
	}
	return &profiles.Profile{Types: []profiles.SampleType{{Name: "goroutine", Unit: "count"}}, Frames: table.Frames,
		Samples: samples, Warnings: d.Warnings}
}
