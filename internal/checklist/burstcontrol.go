package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

var burstControl = itemDefinition{
	ID: "burst-control", Group: "Load",
	Question: "Are bursts rate-limited, and is work that must not be dropped queued?",
	Why:      "net/http starts a goroutine for every request, so without a limit a burst slows all of them and then exhausts memory.",
	Advice:   "Put a concurrency or rate limit with a short queue at the entry point, return 429 or 503 beyond it, and write what must survive to a durable queue.",
	screen:   diagnosis.OnPools,
	measure: func(s *history.Snapshot, _ *State) measurement {
		inFlight := formatMetrics(s, history.InFlight)
		for _, pool := range s.ReportedPools() {
			if limit := pool.Values[metrics.PoolMax]; pool.Kind == profiles.Limiter && limit > 0 {
				return measurement{status: Pass, detail: joinSentences(fmt.Sprintf("%s admits %s at once", pool.Name,
					units.FormatNumber(limit)), inFlight)}
			}
		}
		return measurement{status: Manual,
			detail: joinSentences("No limiter is registered with the agent; one may run in front of the service",
				inFlight)}
	},
}
