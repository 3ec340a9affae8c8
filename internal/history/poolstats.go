package history

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/metrics"
)

// PoolReading holds a pool's reported statistics, from the agent or from /metrics.
type PoolReading struct {
	Stamp
	metrics.PoolStats
	Source Source
	// Rates holds each total's increase per second since the previous sample. It is nil for the first.
	Rates map[metrics.PoolStat]float64
}

type poolStatsSample struct {
	Stamp
	pools []PoolReading
}

var poolTotals = []metrics.PoolStat{
	metrics.PoolWaitsTotal, metrics.PoolWaitSecondsTotal, metrics.PoolAcquiredTotal, metrics.PoolRejectedTotal,
	metrics.PoolClosedTotal,
}

func (t *target) addPoolStats(source Source, pools []metrics.PoolStats, period interval) {
	if len(pools) == 0 {
		return
	}
	// The agent and /metrics would alternately report the same pools, possibly under different names.
	agent := t.baselines[event.Agent]
	if agent != nil && source != Source(event.Agent) && len(agent.Pools) > 0 && t.now.At.Sub(agent.at) < cheapMaxAge {
		return
	}
	sample := poolStatsSample{Stamp: t.now}
	for _, pool := range pools {
		sample.pools = append(sample.pools, PoolReading{t.now, pool, source, computePoolRates(pool, period)})
	}
	t.poolStats = timeseries.Append(t.poolStats, sample, t.scaleRetention(150, 150), timeseries.KeepLater)
}

func computePoolRates(pool metrics.PoolStats, period interval) map[metrics.PoolStat]float64 {
	if period.elapsed <= 0 {
		return nil
	}
	i := slices.IndexFunc(period.before.Pools, func(p metrics.PoolStats) bool {
		return p.Name == pool.Name && p.Kind == pool.Kind
	})
	if i < 0 {
		return nil
	}
	rates := map[metrics.PoolStat]float64{}
	for _, total := range poolTotals {
		from, hasBefore := period.before.Pools[i].Values[total]
		if to, found := pool.Values[total]; hasBefore && found && to >= from {
			rates[total] = (to - from) / period.elapsed.Seconds()
		}
	}
	return rates
}

// Waiting returns the pool's queue length: the reported count, or else the wait time per second, which by Little's
// law is the mean length.
func (p PoolReading) Waiting() (float64, bool) {
	if n, ok := p.Values[metrics.PoolWaiting]; ok {
		return n, true
	}
	n, ok := p.Rates[metrics.PoolWaitSecondsTotal]
	return n, ok
}

// ReportedPools returns the newest statistics of each pool that reports them.
func (s *Snapshot) ReportedPools() []PoolReading {
	sample, _ := timeseries.GetLast(timeseries.SliceUntil(s.poolStats, s.At))
	return sample.pools
}

// PoolReadings lists the named pool's statistics from the last window of this run.
func (s *Snapshot) PoolReadings(name string, window time.Duration) []PoolReading {
	var readings []PoolReading
	for _, sample := range selectWindow(s, s.poolStats, window) {
		if i := slices.IndexFunc(sample.pools, func(p PoolReading) bool { return p.Name == name }); i >= 0 {
			readings = append(readings, sample.pools[i])
		}
	}
	return readings
}
