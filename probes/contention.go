package probes

import (
	"bytes"
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
)

var mutexProbe = &probe{
	name:        event.Mutex,
	isExpensive: true, value: 1,
	missingHint: "Serve pprof.Index there to show who holds contended locks.",
	interval:    newFixedInterval(10*time.Second, 2*time.Second),
	estimate:    func(s targetState) Estimate { return estimateBucketProfile(s.profileCounts["mutex"]) },
	fetch: func(ctx context.Context, c *client, s targetState) (response, *event.Failure) {
		// Only the text format distinguishes a disabled profile from an empty one. With no records it has two
		// lines.
		if count, isListed := s.profileCounts["mutex"]; isListed && count == 0 {
			result, failure := c.get(ctx, request{url: c.buildPprofURL("mutex?debug=1"), maxBytes: mebibyte})
			if failure == nil && bytes.Contains(result.body, []byte("sampling period=0\n")) {
				failure = newFailure(event.Disabled, "mutex profiling is off in the target",
					"runtime.SetMutexProfileFraction(100) would show who holds contended locks.")
			}
			if failure != nil {
				return result, failure
			}
		}
		return c.fetchProfile(ctx, c.buildPprofURL("mutex"))
	},
}

var blockProbe = &probe{
	name:        event.Block,
	isExpensive: true, value: 0.5,
	missingHint: "Serve pprof.Index there to show how long goroutines wait.",
	interval:    newFixedInterval(10*time.Second, 2*time.Second),
	estimate:    func(s targetState) Estimate { return estimateBucketProfile(s.profileCounts["block"]) },
	guard: func(s targetState) *event.Failure {
		if count, isListed := s.profileCounts["block"]; isListed && count == 0 {
			return newFailure(event.Disabled, "block profiling is off in the target, or nothing has blocked",
				"runtime.SetBlockProfileRate(10000) would show how long goroutines wait on channels and locks.")
		}
		return nil
	},
	fetch: newProfileFetcher("block"),
}
