package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

var downstreamBudget = itemDefinition{
	ID: "downstream-budget", Group: "Load", Question: "Are hot downstream reads cached, and kept under their quota?",
	Why:    "A downstream's quota limits your throughput, and its latency adds to yours.",
	Advice: "Cache hot reads, share identical calls with singleflight, and keep your limiter just under the quota.",
	screen: diagnosis.OnPools,
	measure: func(s *history.Snapshot, _ *State) measurement {
		m := measurement{Manual, "Caches and quotas cannot be seen from outside",
			"warn at " + diagnosis.PoolWaiters.FormatValue(s) + " sustained waiters on a rate limiter"}
		if _, ok := s.Goroutines(); ok {
			m.detail = joinSentences(formatWaiterCount(s, profiles.RateLimiter)+" wait on a rate limiter", m.detail)
		}
		return m
	},
}
