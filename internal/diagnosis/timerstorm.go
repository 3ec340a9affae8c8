package diagnosis

import (
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/stacks"
)

// TimerStorm is CPU that is spent on timers and wake-ups.
const TimerStorm Kind = "timer-storm"

var timerStormRule = &Rule{
	Kind:        TimerStorm,
	Doc:         "Most of the CPU spent on timers and wake-ups, with little work after each",
	Items:       []string{"timers"},
	Requires:    []*Requirement{cpuProfile},
	CostEffects: []Kind{CPUSaturation, GCThrash},
	Evaluate:    evaluateTimerStorm,
}

var (
	isTimerWork = stacks.MatchCalls("runtime.(*timers).run", "runtime.(*timers).adjust", "runtime.(*timers).addHeap",
		"runtime.(*timers).sift", "runtime.(*timer).", "runtime.runtimer", "runtime.adjusttimers", "runtime.modtimer",
		"runtime.addtimer", "runtime.resetForSleep", "time.Sleep", "time.After", "time.NewTimer", "time.NewTicker",
		"time.(*Timer).", "time.(*Ticker).", "time.sendTime", "time.goFunc")
	isScheduling = stacks.MatchCalls("runtime.schedule", "runtime.mcall", "runtime.park_m", "runtime.sysmon",
		"runtime.selectgo", "runtime.chanrecv", "runtime.goexit0", "runtime.ready", "runtime._System")
)

// Both are well above what thousands of one-second tickers cost.
const (
	minStormCores   = 0.03
	minStormWakeups = 8000
)

func evaluateTimerStorm(p *Pass) []Finding {
	timers := p.cpu.Where(isTimerWork)
	overhead := p.cpu.Where(func(s *stacks.Stack) bool { return isTimerWork(s) || isScheduling(s) })
	wakeups := p.sumTraceEvents(func(trace *exectrace.Summary) *profiles.Profile { return trace.TimerWait })
	// Short timers in few goroutines cost little besides the scheduler's sleeping and waking, which any lightly loaded
	// server shows too. Only a trace distinguishes those.
	timerShare := timers.ShareOf(p.cpu)
	isCostly := countTicks(timers) >= 3 && timerShare >= 0.08 && overhead.Rate() >= minStormCores &&
		(overhead.Rate() >= 2*minStormCores || timerShare >= 0.25)
	if !isCostly && wakeups.Rate() < minStormWakeups || overhead.ShareOf(p.cpu) < 0.5 && timerShare < 0.25 {
		return nil
	}
	owner := p.findTimerOwner(wakeups, overhead)
	f := Finding{
		Severity: Warn, Subject: Subject{Type: resources.Timer}, Culprit: owner.Frame(),
		weight: overhead.ShareOf(p.cpu),
		Evidence: []Evidence{newCPUEvidence(timers.TopStack(),
			"Timer maintenance alone takes "+formatPercent(timerShare)+" of the CPU used")},
		Suggestions: []Suggestion{
			{Text: "Wait for the event itself, or lengthen the period."},
			{Text: "Serve all items from one ticker.",
				Code: "for range time.Tick(time.Second) {\n\tfor _, s := range sessions.Due() {\n\t\ts.Check()\n\t}\n}"},
		},
	}
	f.appendSummary("Timers and wake-ups take {cpu_cores}, {cpu_share} of the CPU used",
		newMeasurement("cpu_cores", units.Cores, overhead.Rate()), newMeasurement("cpu_share", units.Ratio, f.weight))
	isOwner := stacks.MatchFunction(f.Culprit)
	if stack := p.Graph.SelectStacks(isOwner).TopStack(); stack != nil {
		f.Evidence = append(f.Evidence,
			p.newCountEvidence(p.Graph.CountGoroutines(isOwner), stack, "in "+f.Culprit.ShortName()))
	}
	if wakeups.Total() > 0 {
		text := "Timers wake goroutines " + units.PerSecond.Format(wakeups.Rate())
		f.Evidence = append(f.Evidence, Evidence{Text: text, Source: history.Source(event.Trace), Screen: OnScheduler})
	}
	if p.GoVersion() == "" || p.IsGoBefore("go1.23") {
		f.Suggestions = append(f.Suggestions, Suggestion{
			Text: "Stop each ticker after use: before Go 1.23 an unreferenced one runs for ever.",
		})
	}
	return []Finding{f}
}

// findTimerOwner goes from the strongest evidence to the weakest. Unreferenced tickers wake no goroutine and run no
// application code, so only the heap profile shows where they were created.
func (p *Pass) findTimerOwner(wakeups, overhead stacks.Weights) stacks.Function {
	if top := stacks.FindTopFunction(wakeups); top.Rate() >= minStormWakeups/8 {
		return top
	}
	if top := stacks.FindTopFunction(overhead); countTicks(top.Weights) >= 3 {
		return top
	}
	heap, _ := p.Heap()
	// Goroutines that wake often are sometimes sampled running, unlike those that are parked for good.
	activeFunction := stacks.FindTopFunction(p.Graph.SelectStacks(matchStates(stacks.Running)))
	return stacks.FindTopFunction(p.allocations.Where(isTimerWork), sumInUse(heap.Sites).Where(isTimerWork),
		p.cpu.Where(isTimerWork), overhead, activeFunction.Weights, p.Graph.SelectStacks(matchStates(stacks.Sleep)),
		p.Graph.SelectStacks(matchStates(stacks.Select, stacks.ChanReceive)))
}
