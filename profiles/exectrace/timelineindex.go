package exectrace

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/profiles"
)

// maxLongestSpans bounds the result of Timeline.Longest.
const maxLongestSpans = 100

// buildTimeline names the goroutines and builds the query indexes.
func (b *timelineBuilder) buildTimeline() *Timeline {
	// A copy lets the walker's state be collected.
	t := b.Timeline
	t.frames = b.walker.stacks.Frames
	origins := make([]profiles.Origin, len(t.frames))
	for id, f := range t.frames {
		origins[id] = f.Origin()
	}
	for _, stack := range b.walker.stacks.stacks {
		t.stacks = append(t.stacks, t.classifyStack(stack.frames, origins))
	}
	for i := range t.Goroutines {
		t.indexGoroutine(&t.Goroutines[i])
	}
	for i := range t.Processors {
		t.Processors[i].buildIndex()
	}
	t.MarkLane.buildIndex()
	t.Pauses.buildIndex()
	for _, s := range t.Pauses.Spans {
		t.updateLongest(s)
	}
	for a := range ActivityCount {
		t.concurrency[a].buildIndex()
	}
	return &t
}

func (t *Timeline) classifyStack(frames []profiles.FrameID, origins []profiles.Origin) timelineStack {
	stack := timelineStack{frames: frames, keyFrame: frames[len(frames)-1]}
	for _, id := range frames {
		if origins[id] > stack.origin {
			stack.keyFrame, stack.origin = id, origins[id]
		}
		stack.isNetworkPoll = stack.isNetworkPoll || t.frames[id].Function == "internal/poll.runtime_pollWait"
	}
	return stack
}

func (t *Timeline) indexGoroutine(g *GoroutineLane) {
	g.RepresentativeFrame = t.selectMajorityFrame(g.Spans)
	for i := range g.Spans {
		s := &g.Spans[i]
		// The trace gives no reason for a wait that began before it.
		if s.Activity == Blocked && s.reason == 0 && s.stack >= 0 && t.stacks[s.stack].isNetworkPoll {
			s.Activity = OnNetwork
		}
		if g.IsApplication() {
			t.concurrency[s.Activity].addSpan(*s)
		}
		// In an older trace, a system call that began before the trace has no stack, so its role is unknown.
		if g.IsApplication() && (s.stack >= 0 || s.Activity != InSyscall) {
			t.updateLongest(*s)
		}
	}
	g.buildIndex()
}

// selectMajorityFrame holds a majority vote, in one pass, among the spans whose code is nearest to the application.
func (t *Timeline) selectMajorityFrame(spans []Span) profiles.Frame {
	candidate, origin, voteCount := profiles.Frame{Function: profiles.UnknownFunction}, profiles.Standard, 0
	for _, s := range spans {
		if s.stack < 0 || t.stacks[s.stack].origin < origin {
			continue
		}
		switch stack := t.stacks[s.stack]; {
		case voteCount == 0 || stack.origin > origin:
			candidate, origin, voteCount = t.frames[stack.keyFrame], stack.origin, 1
		case t.frames[stack.keyFrame].Function == candidate.Function:
			voteCount++
		default:
			voteCount--
		}
	}
	return candidate
}

// updateLongest keeps a span if it is among the longest of its activity.
func (t *Timeline) updateLongest(s Span) {
	longestSpans := t.longestSpans[s.Activity]
	if len(longestSpans) == maxLongestSpans {
		if s.Duration() <= longestSpans[maxLongestSpans-1].Duration() {
			return
		}
		longestSpans = longestSpans[:maxLongestSpans-1]
	}
	index, _ := slices.BinarySearchFunc(longestSpans, s, func(a, b Span) int {
		return cmp.Compare(b.Duration(), a.Duration())
	})
	t.longestSpans[s.Activity] = slices.Insert(longestSpans, index, s)
}
