package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var schedLatency = itemDefinition{
	ID: "sched-latency", Group: "Scheduler", Question: "Is scheduler p99 low?",
	Why:              "It is how long a goroutine that is ready waits for a processor. A request waits that long again after each read, lock and channel.",
	Advice:           "Find what occupies the processors, on the Flame screen. Bound it, or add cores.",
	screen:           diagnosis.OnScheduler,
	isSelfSufficient: true,
	accepts:          diagnosis.Finding.HasRunQueue,
	measure:          measureSchedLatency,
}

// minWaits is the fewest samples that support a 99th percentile.
const minWaits = 100

func measureSchedLatency(s *history.Snapshot, _ *State) measurement {
	warn, fail := diagnosis.SchedWarn.GetValue(s), diagnosis.SchedFail.GetValue(s)
	m := measurement{threshold: fmt.Sprintf("aim for %s; pass under %s; fail over %s",
		diagnosis.SchedTarget.FormatValue(s), diagnosis.SchedWarn.FormatValue(s), diagnosis.SchedFail.FormatValue(s))}
	getStatus := func(delay float64) Status {
		if delay > fail {
			return Fail
		}
		return Warn
	}
	p99, isMeasured := s.AggregateWindow(history.SchedP99, window)
	_, high, hasRoundTrips := diagnosis.MeasureRoundTrips(s)
	q := diagnosis.MeasureRunQueue(s)
	roundTrips := "Round trips took up to " + units.Seconds.Format(high)
	if isMeasured {
		m.detail = fmt.Sprintf("Scheduler p99 is %s (%s, %s)", p99, p99.Source,
			units.FormatCount(int(p99.Samples), "wait"))
	}
	switch {
	case isMeasured && p99.LowerBound() >= warn && (p99.Samples >= minWaits || q.IsLong()):
		m.status = getStatus(p99.LowerBound())
	case hasRoundTrips && high >= warn && q.IsLong():
		m.status, m.detail = getStatus(high), joinSentences(m.detail, roundTrips+" while goroutines queue to run")
	case isMeasured && p99.Value < warn && p99.Certainty != history.AtLeast:
		m.status = Pass
	case hasRoundTrips && high < warn:
		m.status, m.detail = Pass, joinSentences(m.detail, roundTrips+", so new work waits less than that")
	case hasRoundTrips:
		m.status = Unknown
		m.detail = joinSentences(m.detail, roundTrips+", but no goroutines queue, so it may be the link",
			"A trace or the agent would tell")
	default:
		m.status, m.detail = Unknown, joinSentences(m.detail, "Needs round trips, a trace or the agent")
	}
	return m
}
