package probes

import (
	"bytes"
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// roundTripProbe times a request that does no work, which shows how long new work waits on any target.
var roundTripProbe = &probe{
	name:  event.RoundTrip,
	value: 4, isJittered: true,
	missingHint: "Serve pprof.Symbol there to show how long new work waits.",
	interval: func(s targetState, _ requestLevel) time.Duration {
		if s.isNearMemoryLimit() || s.SamplingMode != Continuous {
			return time.Second
		}
		return 250 * time.Millisecond
	},
	estimate: func(targetState) Estimate { return Estimate{CPU: trivialRequestCPU, Memory: 8 * kibibyte} },
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		result, failure := c.get(ctx, request{url: c.buildPprofURL("symbol"), maxBytes: 64 * kibibyte})
		if failure == nil && !bytes.HasPrefix(result.body, []byte("num_symbols:")) {
			return result, result.newContentFailure("pprof's symbol endpoint")
		}
		result.body = nil
		return result, failure
	},
}
