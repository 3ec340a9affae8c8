package probes

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

const (
	// requestsInterval gives a route with one request in flight up to 200 samples in 30 s. Half as many put a share
	// within ten points 19 times in 20.
	requestsInterval = 150 * time.Millisecond
	// maxRequestsCPU is the cost above which the budget could add too few samples to matter.
	maxRequestsCPU = 10 * time.Millisecond
)

// requestsProbe takes further goroutine profiles for the time shares of endpoints, with the budget that the other
// probes leave. It runs for the first minute, for a minute after latency rises, and while a screen shows its results.
var requestsProbe = &probe{
	name:        event.Requests,
	isExpensive: true, isJittered: true, stopsWorld: true, routineOnly: true, byteRate: 64 * kibibyte,
	interval: func(s targetState, level requestLevel) time.Duration {
		isNeeded := s.inFirstMinute || level > notRequested
		if !isNeeded || !s.hasRequests || s.SamplingMode != Continuous ||
			estimateGoroutineProfile(s).CPU > maxRequestsCPU {
			return infiniteInterval
		}
		return requestsInterval
	},
	estimate: estimateGoroutineProfile,
	guard:    guardGoroutineProfile,
	fetch:    fetchGoroutineProfile,
}

// containsRequest reports whether a goroutine profile shows a request other than an observer's.
func containsRequest(profile *profiles.Profile) bool {
	isObserver := profile.MatchObservers()
	isDispatch := make([]bool, len(profile.Frames))
	for id, frame := range profile.Frames {
		isDispatch[id] = stacks.IsDispatch(frame)
	}
	return slices.ContainsFunc(profile.Samples, func(s profiles.Sample) bool {
		return slices.ContainsFunc(s.Stack, func(id profiles.FrameID) bool { return isDispatch[id] }) && !isObserver(s)
	})
}
