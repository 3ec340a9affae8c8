package probes

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/scrub"
)

// TraceMode says when execution traces are taken.
type TraceMode string

// The trace modes. TraceAuto, which the zero value also means, traces only Go versions with no known tracer crash.
const (
	TraceAuto TraceMode = "auto"
	TraceOn   TraceMode = "on"
	TraceOff  TraceMode = "off"
)

// traceProbe reads the whole trace before anything parses it: a slow reader makes the target buffer without limit.
var traceProbe = &probe{
	name:        event.Trace,
	isExpensive: true, isJittered: true, value: 2, byteRate: 128 * kibibyte,
	missingHint: "Serve pprof.Trace there to show every scheduler wait.",
	interval: func(s targetState, level requestLevel) time.Duration {
		switch {
		case level > notRequested:
			return max(time.Second, 2*chooseTraceWindow(s))
		case s.hasAgent && s.SamplingMode == InSlot:
			return infiniteInterval
		case s.hasAgent:
			return max(5*time.Second, 4*chooseTraceWindow(s))
		}
		return max(2*time.Second, 4*chooseTraceWindow(s))
	},
	duration: chooseTraceWindow,
	estimate: func(s targetState) Estimate {
		// Each second of a trace, and its end, restates every goroutine. Events cost 2% of what runs.
		window := chooseTraceWindow(s)
		generationCount := 1 + int(window/time.Second)
		eventCPU := time.Duration(0.02 * s.CPU * float64(window))
		generationCPU := s.scaleShape().estimateTraceGeneration(!s.version.isBefore("go1.23"))
		estimate := Estimate{
			CPU:    4*time.Millisecond + multiplyDuration(generationCount, generationCPU) + eventCPU,
			Pause:  briefPause,
			Memory: 2.3*mebibyte + float64(s.lastResponseBytes) + 200*float64(s.goroutineCount()),
		}
		if s.version.isBefore("go1.22") {
			estimate.Pause += multiplyDuration(s.goroutineCount(), 500*time.Nanosecond)
		}
		return estimate
	},
	guard: func(s targetState) *event.Failure {
		if s.traceMode == TraceOff {
			return newFailure(event.Skipped, "traces are off",
				"Press t, or pass --trace on, to see every scheduler wait.")
		}
		if risk := s.version.describeTraceRisk(); s.traceMode != TraceOn && risk != "" {
			return newFailure(event.Skipped, risk,
				"Press t, or pass --trace on, to accept that and see every scheduler wait.")
		}
		return nil
	},
	fetch: func(ctx context.Context, c *client, s targetState) (response, *event.Failure) {
		c.profilerCount.Add(1)
		defer c.profilerCount.Add(-1)
		url := c.buildPprofURL(fmt.Sprintf("trace?seconds=%.2f", chooseTraceWindow(s).Seconds()))
		result, failure := c.get(ctx, request{url: url, maxBytes: 64 * mebibyte, readImmediately: true})
		if failure != nil {
			return result, failure
		}
		if !bytes.HasPrefix(result.body, []byte("go 1.")) {
			return result, result.newContentFailure("an execution trace")
		}
		if err := scrub.Trace(result.body); err != nil {
			return result, newFailure(event.Malformed, "read "+result.location+": "+err.Error(), "")
		}
		return result, nil
	},
}

// chooseTraceWindow is several times the longest wait, since a wait that outlasts the window is seen only in part.
func chooseTraceWindow(s targetState) time.Duration {
	return min(2*time.Second, max(250*time.Millisecond, 4*s.MaxSchedulerWait, 4*s.RoundTrip))
}
