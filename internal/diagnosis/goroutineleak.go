package diagnosis

import (
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// GoroutineLeak is goroutines that accumulate at one line, or that can never wake.
const GoroutineLeak Kind = "goroutine-leak"

var goroutineLeakRule = &Rule{
	Kind: GoroutineLeak,
	Doc: "Goroutines at one line growing faster than open connections and never draining, blocked on a send " +
		"that has no receiver, or proved by the runtime to be blocked for ever",
	Items:         []string{"no-leaks"},
	Requires:      []*Requirement{goroutineTrend},
	GrowthEffects: []Kind{HeapLeak, MemoryLimit},
	Alternatives:  []Kind{UnboundedFanout},
	Matches:       func(r *resources.Resource) bool { return r.State == resources.Leaking },
	Describe:      describeGoroutineLeak,
}

func describeGoroutineLeak(p *Pass, f *Finding) {
	r := f.Resource
	leak, stack := r.Leak, r.Waiters[0].Stack
	f.Severity, f.Suggestions = Warn, []Suggestion{getLeakAdvice(stack), noTuningAdvice}
	f.startWithWaiters("is", "are")
	f.appendSummary(" " + describeActivity(stack) + " in " + r.Name)
	if trend := leak.Trend; trend != nil {
		newestSample, _ := p.Goroutines()
		f.growthRate = trend.Slope()
		f.appendSummary(", up {growth} in {duration}",
			newMeasurement("growth", units.Count, float64(r.WaiterCounts.Last())-trend.From.Value),
			newDuration("duration", newestSample.At.Sub(trend.From.At)))
	}
	switch {
	case leak.Proven > 0:
		f.Caveat = ""
		f.appendSummary("; the runtime has proved that {proven} can never wake",
			newMeasurement("proven", units.Count, float64(leak.Proven)))
	case leak.Abandoned:
		f.appendSummary(", with no receiver")
	case !leak.Trend.Confirmed:
		f.markUnconfirmed()
	}
}

func getLeakAdvice(s *stacks.Stack) Suggestion {
	switch {
	case s.State == stacks.ChanSend:
		return Suggestion{
			Text: "The receiver has returned, perhaps on a timeout. Give the channel a buffer for the result.",
			Code: "result := make(chan Reply, 1)",
		}
	case !s.HasCaller():
		return Suggestion{Text: "A library starts these goroutines. Close or cancel the value that owns them, " +
			"or create it once and share it."}
	}
	return Suggestion{
		Text: "Give each goroutine an exit, and take it on every path: cancel the context, or call Close or Stop.",
		Code: "ctx, cancel := context.WithCancel(ctx)\ndefer cancel()",
	}
}
