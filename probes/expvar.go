package probes

import (
	"context"
	"encoding/json"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// expvarProbe keeps only the numbers in "memstats". The rest of the page is the service's own, and may be secret.
var expvarProbe = &probe{
	name:       event.Expvar,
	stopsWorld: true, outsidePprof: true, value: 2,
	missingHint: `Add import _ "expvar" for heap and GC figures each second, at a fraction of the cost.`,
	interval: func(s targetState, _ requestLevel) time.Duration {
		switch {
		case s.hasAgent:
			return infiniteInterval
		case s.isNearMemoryLimit():
			return lowMemoryInterval
		}
		return time.Second
	},
	estimate: func(s targetState) Estimate {
		return Estimate{CPU: 600*time.Microsecond + multiplyDuration(int(s.lastResponseBytes), 20*time.Nanosecond),
			Pause: briefPause, Memory: 4 * float64(s.lastResponseBytes)}
	},
	guard: guardMemStats,
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		result, failure := c.get(ctx, request{url: c.buildSiblingURL("/debug/vars"), maxBytes: 16 * mebibyte})
		if failure != nil {
			return result, failure
		}
		var page struct {
			MemStats map[string]json.RawMessage `json:"memstats"`
		}
		if json.Unmarshal(result.body, &page) != nil || page.MemStats["Sys"] == nil {
			return result, result.newContentFailure("an expvar page with memstats")
		}
		for name, value := range page.MemStats {
			if isNumber := value[0] >= '0' && value[0] <= '9'; !isNumber && name != "PauseNs" {
				delete(page.MemStats, name)
			}
		}
		result.body, _ = json.Marshal(page) // It was just parsed from JSON.
		return result, nil
	},
}

// lowMemoryInterval is for pages that a target near its memory limit must still serve, so that we see it recover.
const lowMemoryInterval = 5 * time.Second
