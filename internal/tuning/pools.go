package tuning

import (
	"fmt"
	"math"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/profiles/stacks"
)

const (
	// maxHoldSeconds is the hold time above which the slow calls must be fixed, and a larger pool does not help.
	maxHoldSeconds = 1.0
	// maxGrowthFactor bounds the load that one change can add to the pool's backend.
	maxGrowthFactor = 8
	// maxDatabaseConnections is most of PostgreSQL's default max_connections, which replicas share.
	maxDatabaseConnections = 64
)

// growPool sizes a pool by Little's law: one slot for each caller that is served, waiting or rejected during one
// hold time.
func growPool(s *history.Snapshot, f diagnosis.Finding) (diagnosis.Suggestion, bool) {
	pool, ok := findPool(s, f)
	if !ok || f.CausedBy != "" || getCPUUtilization(s) > maxCPUUtilization {
		return diagnosis.Suggestion{}, false
	}
	knob, ok := pool.findKnob(s, agent.RoleSize)
	size, terms := getValueOrDefault(pool.size, pool.inUse), termsByKind[pool.Kind]
	if !ok || !(size >= 1 && pool.waiters >= 1) || pool.acquisitionRate == 0 ||
		terms.slotNoun == "connection" && pool.holdTime() > maxHoldSeconds {
		return diagnosis.Suggestion{}, false
	}
	if missing := listMissingInputs(s, pool); missing != "" {
		return diagnosis.Suggestion{
			Text: "Measure " + missing + " before resizing the pool; the agent or /metrics can report it",
			Effect: "a larger pool helps only if calls complete quickly and CPU is spare; otherwise it adds load to " +
				terms.backend,
		}, true
	}
	demand := size + pool.waiters + getValueOrDefault(pool.rejectionRate*pool.holdTime(), 0)
	next := clampToKnobRange(knob, min(roundUpToPowerOfTwo(demand), maxGrowthFactor*size))
	if pool.Kind == profiles.SQLPool || pool.Kind == profiles.PgxPool {
		next = min(next, max(maxDatabaseConnections, 2*size))
	}
	if next <= size {
		return diagnosis.Suggestion{}, false
	}
	settings := []diagnosis.Setting{newSetting(s, knob, pool.size, next)}
	// Connections beyond the idle limit are closed after each use. Knobs change atomically, so including an idle
	// limit that the agent lacks would prevent trying the size.
	if idleKnob, ok := pool.findKnob(s, agent.RoleIdle); ok && (parseKnobValue(idleKnob) < next || !settings[0].Live) {
		settings = append(settings, newSetting(s, idleKnob, unknown, next))
	}
	return diagnosis.Suggestion{
		Text:     "Raise the pool to " + units.FormatCount(int(next), terms.slotNoun),
		Effect:   describePoolGrowth(pool, size, next, demand),
		Settings: settings,
	}, true
}

// listMissingInputs names the unknown inputs to growPool's safety conditions, or returns "".
func listMissingInputs(s *history.Snapshot, pool poolLoad) string {
	var missing []string
	if !isKnown(pool.holdTime()) {
		missing = append(missing, "the hold time")
	}
	if !isKnown(pool.size) {
		missing = append(missing, "the pool's limit")
	}
	if !isKnown(getCPUUtilization(s)) {
		missing = append(missing, "CPU headroom")
	}
	return strings.Join(missing, " and ")
}

func describePoolGrowth(pool poolLoad, size, next, demand float64) string {
	terms := termsByKind[pool.Kind]
	effect := fmt.Sprintf("up to %sx the throughput, if %s can take it",
		units.FormatNumber(roundToTwoDigits(min(next, demand)/size)), terms.backend)
	// Callers that time out inflate the acquisition rate, so with errors both times would be underestimates.
	if holdTime := pool.holdTime(); holdTime > 0 && !pool.hasErrors {
		effect += fmt.Sprintf("; each %s is held for about %s, and the wait for one is about %s", terms.slotNoun,
			units.Seconds.Format(roundToTwoDigits(holdTime)),
			units.Seconds.Format(roundToTwoDigits(pool.waiters/pool.acquisitionRate)))
	}
	return effect
}

// raiseIdleLimit suggests an idle connection limit of twice the peak usage.
func raiseIdleLimit(s *history.Snapshot, f diagnosis.Finding) (diagnosis.Suggestion, bool) {
	var pools []poolLoad
	for _, reading := range s.ReportedPools() {
		if reading.Rates[metrics.PoolClosedTotal] >= 1 || f.Kind != "" && reading.Kind == profiles.HTTPPool {
			pools = append(pools, poolLoad{Kind: reading.Kind, ReportedStats: &reading})
		}
	}
	if unreportedLoad := (poolLoad{Kind: profiles.HTTPPool}); f.Kind != "" && len(pools) == 0 &&
		getPeakUsage(s, unreportedLoad) > 0 {
		pools = append(pools, unreportedLoad)
	}
	for _, pool := range pools {
		knob, ok := pool.findKnob(s, agent.RoleIdle)
		next := roundUpToPowerOfTwo(max(2*getPeakUsage(s, pool), 16))
		if size, ok := pool.findKnob(s, agent.RoleSize); ok && parseKnobValue(size) > 0 {
			next = min(next, parseKnobValue(size))
		}
		if !ok || parseKnobValue(knob) >= next {
			continue
		}
		suggestion := diagnosis.Suggestion{
			Text:     "Keep up to " + units.FormatCount(int(next), "idle connection"),
			Effect:   "calls reuse a connection and skip the dial and handshake, as long as each response is read and closed",
			Settings: []diagnosis.Setting{newSetting(s, knob, unknown, next)},
		}
		if !isKnown(parseKnobValue(knob)) {
			// The setting could replace a higher limit.
			suggestion.Text = fmt.Sprintf("If the idle connection limit is below %.0f, raise it to that", next)
			suggestion.Code, suggestion.Settings = formatGoStatements(suggestion.Settings), nil
		}
		return suggestion, true
	}
	return diagnosis.Suggestion{}, false
}

func getPeakUsage(s *history.Snapshot, p poolLoad) float64 {
	sample, _ := s.Goroutines()
	countPart := func(part stacks.Part) int {
		return sample.CountIf(func(s *stacks.Stack) bool { return s.Role == stacks.Role{Pool: p.Kind, Part: part} })
	}
	peak := float64(max(countPart(stacks.Holder)+countPart(stacks.Dialer), countPart(stacks.Connection)))
	if p.ReportedStats != nil {
		for _, reading := range s.PoolReadings(p.ReportedStats.Name, getMeasurementWindow(s)) {
			peak = max(peak, reading.Values[metrics.PoolInUse])
		}
	}
	return peak
}

// limitDatabasePool suggests a limit for an unlimited SQL pool, which is the default in database/sql.
func limitDatabasePool(s *history.Snapshot, _ diagnosis.Finding) (diagnosis.Suggestion, bool) {
	for _, reading := range s.ReportedPools() {
		size, hasSize := reading.Values[metrics.PoolMax]
		_, hasUsage := reading.Values[metrics.PoolInUse]
		if !hasSize || !hasUsage || size > 0 || reading.Kind != profiles.SQLPool {
			continue
		}
		pool := poolLoad{Kind: reading.Kind, ReportedStats: &reading}
		knob, _ := pool.findKnob(s, agent.RoleSize)
		peak := getPeakUsage(s, pool)
		next := roundUpToPowerOfTwo(max(2*peak, 16))
		return diagnosis.Suggestion{
			Text: "Bound the pool at " + units.FormatCount(int(next), "connection") +
				", at least twice its peak use",
			Effect:   "no cost at this load; a burst waits here and cannot use up the database's connections",
			Settings: []diagnosis.Setting{newSetting(s, knob, math.Inf(1), next)},
		}, true
	}
	return diagnosis.Suggestion{}, false
}
