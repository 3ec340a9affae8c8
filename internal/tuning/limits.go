package tuning

import (
	"fmt"
	"math"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
)

// raiseRate suggests a limiter rate that drains its queue within a second, up to twice the current rate.
func raiseRate(s *history.Snapshot, f diagnosis.Finding) (diagnosis.Suggestion, bool) {
	pool, ok := findPool(s, f)
	if !ok || !(pool.size > 0 && pool.waiters >= 1) {
		return diagnosis.Suggestion{}, false
	}
	knob, ok := pool.findKnob(s, agent.RoleRate)
	next := clampToKnobRange(knob, min(roundUpRate(pool.size+pool.waiters), 2*pool.size))
	return diagnosis.Suggestion{
		Text: "If the quota downstream allows, raise the limit to " + units.PerSecond.Format(next),
		Effect: fmt.Sprintf("up to %sx the calls downstream; each now waits about %s",
			units.FormatNumber(next/pool.size), units.Seconds.Format(roundToTwoDigits(pool.waiters/pool.size))),
		Settings: []diagnosis.Setting{newSetting(s, knob, pool.size, next)},
	}, ok && next > pool.size
}

// limitHeadroomFactor is the ratio of a suggested limit to the measured peak.
const limitHeadroomFactor = 2

// limitConcurrency sizes a limit on requests in flight by Little's law, at the peak rate and the p99.
func limitConcurrency(s *history.Snapshot, _ diagnosis.Finding) (diagnosis.Suggestion, bool) {
	rate, p99 := getPeakThroughput(s), getMean(s, history.RequestP99)
	// A p99 beyond the histogram's last bucket is only a lower bound.
	if reading, _ := s.AggregateWindow(history.RequestP99,
		getMeasurementWindow(s)); reading.Certainty == history.AtLeast {
		p99 = unknown
	}
	if !(rate > 0 && p99 > 0) || hasReportedPool(s, profiles.Limiter) {
		return diagnosis.Suggestion{}, false
	}
	knob, _ := poolLoad{Kind: profiles.Limiter}.findKnob(s, agent.RoleSize)
	next := roundUpToPowerOfTwo(max(limitHeadroomFactor*rate*p99,
		limitHeadroomFactor*getPeakValue(s, history.InFlight, peakWindow), 64))
	return diagnosis.Suggestion{
		Text:     "Admit at most " + units.FormatCount(int(next), "request") + " at once",
		Effect:   "no cost at this load, which needs under half of that; an overload is shed before it slows every request",
		Settings: []diagnosis.Setting{{Knob: knob.Name, To: knob.Format(next)}},
	}, true
}

// limitRequestRate sizes a rate limit from the peak observed throughput.
func limitRequestRate(s *history.Snapshot, _ diagnosis.Finding) (diagnosis.Suggestion, bool) {
	peak := getPeakThroughput(s)
	if !(peak > 0) || hasReportedPool(s, profiles.RateLimiter) || hasReportedPool(s, profiles.Limiter) {
		return diagnosis.Suggestion{}, false
	}
	pool := poolLoad{Kind: profiles.RateLimiter}
	rate, _ := pool.findKnob(s, agent.RoleRate)
	burst, _ := pool.findKnob(s, agent.RoleBurst)
	next := roundUpRate(limitHeadroomFactor * peak)
	return diagnosis.Suggestion{
		Text:   "Limit requests to " + units.PerSecond.Format(next) + ", at least twice the peak rate observed",
		Effect: "no cost at this load; check it against the day's peak, which may be higher",
		Settings: []diagnosis.Setting{
			{Knob: rate.Name, To: rate.Format(next)}, {Knob: burst.Name, To: burst.Format(math.Ceil(next / 5))},
		},
	}, true
}

func getPeakThroughput(s *history.Snapshot) (peak float64) {
	for _, p := range s.Series(history.Throughput).Points {
		peak = max(peak, p.Value)
	}
	return peak
}

func hasReportedPool(s *history.Snapshot, kind profiles.PoolKind) bool {
	for _, pool := range s.ReportedPools() {
		if pool.Kind == kind {
			return true
		}
	}
	return false
}
