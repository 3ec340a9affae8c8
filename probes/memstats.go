package probes

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/metrics"
)

// memStatsProbe reads stock pprof's only MemStats, which come after every record of the heap profile in text.
var memStatsProbe = &probe{
	name:        event.MemStats,
	isExpensive: true, isOptional: true, stopsWorld: true, value: 1.5,
	missingHint: "Serve pprof.Index there, or /metrics, to show heap and GC metrics.",
	interval: func(s targetState, level requestLevel) time.Duration {
		switch {
		case s.hasAgent || s.hasExpvar:
			return infiniteInterval
		case s.HeapInMetrics, s.isNearMemoryLimit():
			// Beside metrics it adds only the length of each pause.
			return 30 * time.Second
		case s.inStartup || level > notRequested:
			return time.Second
		}
		return 2 * time.Second
	},
	estimate: func(s targetState) Estimate {
		// The target symbolizes and prints every frame of every bucket.
		const bytesPerFrame = 140
		size := cmp.Or(int(s.lastResponseBytes), bytesPerFrame*s.meanStackDepth()*s.heapBucketCount())
		return Estimate{
			CPU:    time.Millisecond + multiplyDuration(size, 20*time.Nanosecond),
			Pause:  briefPause,
			Memory: 64*kibibyte + 8*kibibyte*float64(s.heapBucketCount()),
		}
	},
	guard: guardMemStats,
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		result, failure := c.get(ctx,
			request{url: c.buildPprofURL("heap?debug=1"), maxBytes: 256 * mebibyte, tailBytes: 32 * kibibyte})
		if failure != nil {
			return result, failure
		}
		start := bytes.LastIndex(result.body, []byte(metrics.MemStatsHeading))
		if start < 0 {
			return result, result.newContentFailure("a heap profile with MemStats")
		}
		var trailer []byte
		for line := range bytes.Lines(result.body[start:]) {
			// A line that was truncated may end in half a number.
			if bytes.HasSuffix(line, []byte("\n")) && !bytes.HasPrefix(line, []byte("# PauseEnd")) {
				trailer = append(trailer, line...)
			}
		}
		result.body = trailer
		return result, nil
	},
}
