package probes

import (
	"bytes"
	"context"
	"math"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/scrub"
)

// dumpProbe fetches the full text dump, which has wait times and addresses. The pause limit restricts automatic dumps
// to targets with a few dozen goroutines.
var dumpProbe = &probe{
	name:        event.GoroutineDump,
	isExpensive: true, onDemand: true, stopsWorld: true,
	interval: newFixedInterval(infiniteInterval, 15*time.Second),
	estimate: estimateDump,
	automaticGuard: func(s targetState) *event.Failure {
		if s.shape.goroutines == 0 {
			return newFailure(event.Skipped, "the dump's pause cannot be predicted without a goroutine profile", "")
		}
		return guardAutomaticDump(s)
	},
	fetch: fetchDump,
}

// estimateDump models the runtime, which prints every stack with the world stopped. It starts again with twice the
// buffer whenever that one, of 1 MiB at first and 64 MiB at most, is too small.
func estimateDump(s targetState) Estimate {
	const bytesPerFrame, pausePerFrame, maxDoublings = 100, 1500 * time.Nanosecond, 6
	frameCount := s.scaleShape().frameCount
	size := bytesPerFrame * float64(frameCount)
	doublings := min(maxDoublings, math.Ceil(math.Log2(max(1, size/mebibyte))))
	pause := briefPause + multiplyDuration(frameCount, pausePerFrame)
	estimate := Estimate{
		CPU:    time.Millisecond + multiplyDuration(int(doublings)+1, pause),
		Pause:  pause,
		Memory: math.Exp2(doublings+1) * mebibyte,
	}
	if size > 64*mebibyte {
		estimate.Warning = "The runtime truncates a dump at 64 MiB, so this one will be incomplete."
	}
	return estimate
}

func fetchDump(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
	result, failure := c.get(ctx, request{url: c.buildPprofURL("goroutine?debug=2"), maxBytes: 65 * mebibyte})
	if failure != nil {
		return result, failure
	}
	dump, err := goroutinedump.Parse(result.body)
	if err != nil || !bytes.HasPrefix(result.body, []byte("goroutine ")) {
		return result, result.newContentFailure("a goroutine dump")
	}
	result.body, _ = scrub.Labels(dump.Profile(), result.body)
	return result, nil
}
