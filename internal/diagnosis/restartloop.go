package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// RestartLoop is a process that keeps exiting, or the crash in a log.
const RestartLoop Kind = "restart-loop"

var readExitReasonAdvice = Suggestion{
	Text: "Find why it exited: the previous run's log has the panic, and the supervisor reports an out-of-memory kill.",
	Code: "kubectl logs --previous POD\nkubectl describe pod POD",
}

var restartLoopRule = &Rule{
	Kind:   RestartLoop,
	Doc:    "Counters resetting repeatedly as each new process starts, a pod's record of recent exits, or a panic in a log",
	Items:  []string{"supervision"},
	Advice: []Suggestion{readExitReasonAdvice, {Text: "Rewind to just before a restart to see the last state."}},
	Evaluate: func(p *Pass) []Finding {
		if p.FromFiles() {
			return evaluateCrash(p)
		}
		return evaluateRestarts(p)
	},
}

// restartWindow is twice the longest back-off that Kubernetes puts between restarts.
const restartWindow = 10 * time.Minute

// evaluateSupervisorRecord reports exits that happened before workbench attached.
func evaluateSupervisorRecord(p *Pass) []Finding {
	getAge := func(setting event.SettingName) (time.Duration, bool) {
		seconds, isKnown := p.NumericSetting(setting)
		return max(0, p.At.Sub(time.Unix(int64(seconds), 0))).Round(time.Second), isKnown
	}
	restarts, _ := p.NumericSetting(event.Restarts)
	startAge, _ := getAge(event.LastRunStart)
	exitAge, isKnown := getAge(event.LastRunEnd)
	if !isKnown || exitAge > restartWindow {
		return nil
	}
	text := fmt.Sprintf("Its supervisor counts %s. The last run took %s and ended %s ago",
		units.FormatCount(int(restarts), "restart"), units.FormatDuration(startAge-exitAge),
		units.FormatDuration(exitAge))
	f := Finding{
		Subject: Subject{Type: resources.Process}, weight: 1, Suggestions: []Suggestion{readExitReasonAdvice},
		Evidence: []Evidence{{Text: text, Source: "pod", Screen: OnOverview}},
	}
	switch reason := p.Setting(event.LastExit); {
	// The last run itself began with a restart, which makes two within the window.
	case restarts >= 2 && startAge <= restartWindow:
		f.Severity, f.Summary = Fail, "The process keeps restarting; it last ended with "+reason
	case reason == "OOMKilled":
		f.Severity = Warn
		f.appendSummary("The process was killed for memory (OOMKilled) {exit_age} ago",
			newDuration("exit_age", exitAge))
	default:
		return nil
	}
	return []Finding{f}
}

func evaluateRestarts(p *Pass) []Finding {
	recentRestarts := slices.DeleteFunc(slices.Clone(p.Restarts()), func(r history.Restart) bool {
		return p.At.Sub(r.At) > restartWindow
	})
	recordedFindings := evaluateSupervisorRecord(p)
	if len(recentRestarts) == 0 || len(recentRestarts) == 1 && recordedFindings != nil {
		return recordedFindings
	}
	f := Finding{Severity: Fail, Subject: Subject{Type: resources.Process}, weight: 1}
	if len(recentRestarts) == 1 {
		f.Severity, f.Summary, f.Caveat = Info, "The process has restarted once", "A deploy looks the same."
	} else {
		f.appendSummary("The process has restarted {restarts} in {duration}",
			newCount("restarts", len(recentRestarts), "time"),
			newDuration("duration", min(restartWindow, p.At.Sub(p.StartTime())).Round(time.Second)))
	}
	if reason := p.Setting(event.LastExit); reason != "" {
		f.Summary += "; it last ended with " + reason
	}
	for _, restart := range slices.Backward(recentRestarts[max(0, len(recentRestarts)-3):]) {
		evidence, culprit := describeFinalState(p.Rewind(restart.At.Add(-time.Nanosecond)), restart)
		f.Evidence, f.Culprit = append(f.Evidence, evidence), cmp.Or(f.Culprit, culprit)
	}
	return []Finding{f}
}

// describeFinalState summarizes the run before a restart. It names the largest site if that held most of a large heap.
func describeFinalState(before *history.Snapshot, restart history.Restart) (Evidence, profiles.Frame) {
	var facts []string
	for _, metric := range []history.Metric{history.HeapAlloc, history.Goroutines, history.Threads} {
		if sample, found := before.Last(metric); found && int(sample.Run) == restart.Run-1 {
			facts = append(facts, strings.ToLower(metric.Label())+" "+sample.String())
		}
	}
	var culprit profiles.Frame
	if heap, found := before.Heap(); found && heap.Run == restart.Run-1 {
		largestFunction := stacks.FindTopFunction(sumInUse(heap.Lines))
		if largestFunction.Total() >= max(minConfirmedGrowth, heap.InUse/2) {
			culprit = largestFunction.Frame()
			facts = append(facts, "~"+formatBytes(largestFunction.Total())+" held by "+formatFrame(culprit))
		}
	}
	text := fmt.Sprintf("Run %d was last seen %s before the next: %s", restart.Run-1,
		units.FormatDuration(restart.At.Sub(restart.LastSeen)),
		cmp.Or(strings.Join(facts, ", "), "nothing was measured"))
	return Evidence{Text: text, Source: history.Source(event.Index), Screen: OnOverview}, culprit
}

// evaluateCrash reports the panic or fatal error that precedes a dump. SIGQUIT is how people request a dump, and the
// runtime's own report of a deadlock belongs to that rule.
func evaluateCrash(p *Pass) []Finding {
	dump, found := p.Dump()
	if !found || dump.Panic == "" || strings.HasPrefix(dump.Panic, "SIGQUIT") ||
		strings.HasSuffix(dump.Panic, "asleep - deadlock!") {
		return nil
	}
	stack := stacks.New(dump.PanicStack, "running")
	// Deferred calls run on top of the panic, and are not where it began.
	origin := dump.PanicStack
	for i, frame := range dump.PanicStack {
		if frame.Function == "panic" || frame.Function == "runtime.gopanic" {
			origin = dump.PanicStack[i+1:]
		}
	}
	culprit := stacks.New(origin, "running").Subject()
	f := Finding{
		Severity: Fail, Subject: Subject{Type: resources.Process}, weight: 1, Culprit: culprit,
		Summary: "The process exited with " + dump.Panic,
		Evidence: []Evidence{p.newGoroutineEvidence(stack,
			"The goroutine that failed was in "+formatFrame(culprit))},
		Suggestions: []Suggestion{{Text: "Start from that line. No setting will prevent this."}},
	}
	switch {
	case stack.FindFunction("runtime/debug.Stack") >= 0, strings.HasPrefix(dump.Panic, "panic serving "):
		f.Severity, f.Summary = Warn, "The process recovered from "+dump.Panic
	case strings.Contains(dump.Panic, "test timed out"):
		// The goroutine that panicked is the test's alarm. Whatever is blocked ranks first.
		f.Severity, f.Culprit, f.weight = Warn, profiles.Frame{}, 0
		f.Suggestions = []Suggestion{{Text: "Look at the goroutines that the test was waiting for."}}
	case strings.Contains(dump.Panic, "concurrent map"):
		f.Suggestions = []Suggestion{{Text: "Guard the map with a mutex. The race detector names its other user.",
			Code: "go test -race ./..."}}
	case strings.Contains(dump.Panic, "out of memory"):
		f.Caveat = "That line made the last allocation, which need not be the largest."
		f.Suggestions = []Suggestion{{Text: "Attach to the next run, to see what holds the memory."}}
	}
	return []Finding{f}
}
