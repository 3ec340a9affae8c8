package tuning

import (
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

// poolLoad holds a pool's median load. Unmeasured values are NaN.
type poolLoad struct {
	Kind profiles.PoolKind
	// ReportedStats is nil unless the pool reports its own statistics.
	ReportedStats *history.PoolReading
	// size is the limit that the pool reports, where 0 is none.
	size, inUse, waiters float64
	// acquisitionRate and rejectionRate are per second.
	acquisitionRate, rejectionRate float64
	// waitRate is the callers per second that start to wait.
	waitRate float64
	// hasErrors is true if some of the service's requests fail.
	hasErrors bool
}

// queueDrainTime is how long a queue may persist after the change that fixed it.
const queueDrainTime = 5 * time.Second

// findPool measures the pool that f is about. It reports false if f is about none, or a knob has only just changed.
func findPool(s *history.Snapshot, f diagnosis.Finding) (poolLoad, bool) {
	if f.Resource == nil || f.Resource.Library == "" || getMeasurementWindow(s) < queueDrainTime {
		return poolLoad{}, false
	}
	return measurePool(s, f.Resource), true
}

// maxStackSamples bounds the work of reading pools out of goroutine samples each second.
const maxStackSamples = 7

func measurePool(s *history.Snapshot, pool *resources.Resource) poolLoad {
	load := poolLoad{Kind: pool.Library, ReportedStats: pool.ReportedStats, size: unknown, inUse: unknown,
		waiters:         unknown,
		acquisitionRate: unknown, rejectionRate: unknown, waitRate: unknown}
	load.hasErrors = getMean(s, history.ErrorRate) > 0
	if pool.ReportedStats != nil {
		// A finding can outlive the reading that it was raised with.
		readings := s.PoolReadings(pool.ReportedStats.Name, getMeasurementWindow(s))
		if len(readings) > 0 {
			load.ReportedStats = &readings[len(readings)-1]
		}
		load.addReadings(readings)
	}
	var inUse, waiterCounts []float64
	samples := s.GoroutineSamples(getMeasurementWindow(s))
	samples = samples[max(0, len(samples)-maxStackSamples):]
	for _, sample := range samples {
		inUse = append(inUse, float64(max(sample.CountIf(pool.IsHolder), pool.Usage.Transactions)))
		waiterCounts = append(waiterCounts, float64(sample.CountIf(pool.IsWaiter)))
	}
	load.inUse = getValueOrDefault(load.inUse, stats.Median(inUse))
	// A queue reports the jobs in it, and stacks show the producers blocked behind it.
	load.waiters = max(getValueOrDefault(load.waiters, 0), getValueOrDefault(stats.Median(waiterCounts), 0))
	queueGrowth := 0.0
	if last := len(samples) - 1; last > 0 && samples[last].At.After(samples[0].At) {
		queueGrowth = max(0, waiterCounts[last]-waiterCounts[0]) / samples[last].At.Sub(samples[0].At).Seconds()
	}
	load.acquisitionRate = getValueOrDefault(load.acquisitionRate, inferServedRate(s, load.waitRate, queueGrowth))
	return load
}

// inferServedRate returns the acquisitions per second of a pool that counts only the callers that wait, as
// database/sql does, or NaN. In an exhausted pool every caller waits, but callers that time out or are still queued
// are counted too. So the rate holds only while most requests are known to succeed, less the queue's growth per second.
func inferServedRate(s *history.Snapshot, waitRate, queueGrowth float64) float64 {
	const maxErrorRatio = 0.5
	if getMean(s, history.ErrorRate) < maxErrorRatio*getMean(s, history.Throughput) {
		return max(0, waitRate-queueGrowth)
	}
	return unknown
}

func (p *poolLoad) addReadings(readings []history.PoolReading) {
	calculateMedian := func(extractValue func(history.PoolReading) (float64, bool)) float64 {
		var values []float64
		for _, reading := range readings {
			if v, ok := extractValue(reading); ok {
				values = append(values, v)
			}
		}
		return stats.Median(values)
	}
	getRate := func(stat metrics.PoolStat) float64 {
		return calculateMedian(func(r history.PoolReading) (float64, bool) { v, ok := r.Rates[stat]; return v, ok })
	}
	if size, ok := p.ReportedStats.Values[metrics.PoolMax]; ok {
		p.size = size
	}
	p.inUse = calculateMedian(func(r history.PoolReading) (float64, bool) {
		v, ok := r.Values[metrics.PoolInUse]
		return v, ok
	})
	p.waiters = calculateMedian(history.PoolReading.Waiting)
	p.acquisitionRate, p.rejectionRate = getRate(metrics.PoolAcquiredTotal), getRate(metrics.PoolRejectedTotal)
	p.waitRate = getRate(metrics.PoolWaitsTotal)
}

// holdTime returns the mean hold time in seconds, by Little's law: slots in use divided by the acquisition rate.
func (p poolLoad) holdTime() float64 { return p.inUse / p.acquisitionRate }

// poolTerms holds the nouns and agent knob names for a kind of pool.
type poolTerms struct {
	name, slotNoun, backend string
	knobSuffixes            map[agent.Role]string
}

var termsByKind = map[profiles.PoolKind]poolTerms{
	profiles.SQLPool: {"db", "connection", "the database",
		map[agent.Role]string{agent.RoleSize: "max-open", agent.RoleIdle: "max-idle"}},
	profiles.PgxPool: {"pgxpool", "connection", "the database",
		map[agent.Role]string{agent.RoleSize: "max-conns"}},
	profiles.RedisPool: {"redis", "connection", "Redis", map[agent.Role]string{agent.RoleSize: "pool-size"}},
	profiles.HTTPPool: {"http", "connection", "the upstream",
		map[agent.Role]string{agent.RoleSize: "max-conns-per-host", agent.RoleIdle: "max-idle-per-host"}},
	profiles.WorkerPool:    {"pool", "worker", "what they call", map[agent.Role]string{agent.RoleSize: "workers"}},
	profiles.SemaphorePool: {"semaphore", "slot", "what it guards", map[agent.Role]string{agent.RoleSize: "weight"}},
	profiles.ErrgroupPool: {"errgroup", "slot", "what they call",
		map[agent.Role]string{agent.RoleSize: "group-limit"}},
	profiles.Limiter: {"requests", "slot", "what it guards", map[agent.Role]string{agent.RoleSize: "limit"}},
	profiles.RateLimiter: {"limiter", "", "",
		map[agent.Role]string{agent.RoleRate: "rate", agent.RoleBurst: "burst"}},
}

// findKnob returns the agent's knob for a role in the pool, or else one named as the agent would name it.
func (p poolLoad) findKnob(s *history.Snapshot, role agent.Role) (agent.Knob, bool) {
	name := termsByKind[p.Kind].name
	if p.ReportedStats != nil {
		name = p.ReportedStats.Name
		if report, ok := s.Agent(); ok {
			if knob, ok := report.PoolKnob(name, role); ok {
				return knob, true
			}
		}
	}
	suffix, ok := termsByKind[p.Kind].knobSuffixes[role]
	return agent.Knob{Name: name + "." + suffix, Type: agent.Integer}, ok
}

// parseKnobValue returns the knob's reported value, or NaN.
func parseKnobValue(knob agent.Knob) float64 {
	if v, err := knob.Parse(knob.Value); err == nil {
		return v
	}
	return unknown
}
