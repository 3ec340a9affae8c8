package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// describeResource builds what the findings about all resources share, and lets the rule complete it.
func (p *Pass) describeResource(rule *Rule, r *resources.Resource) Finding {
	waiterCount := max(r.WaiterCounts.Typical(), r.WaiterCounts.Last())
	if r.Recurrence != nil {
		waiterCount = r.Peak
	}
	f := Finding{
		Severity: Warn, Subject: Subject{r.Type, r.Name}, Resource: r, Chain: r.Chain, Culprit: r.Culprit,
		Caveat: p.getSingleSampleDoubt(), Evidence: p.listChainEvidence(r), weight: getBlockedWeight(waiterCount),
	}
	for _, waiter := range r.Waiters {
		f.Stacks = append(f.Stacks, waiter.Stack)
	}
	// Severity follows impact: blocked requests outrank blocked background work.
	if !r.Requests {
		f.weight /= 2
	} else if float64(waiterCount) >= WaitersFail.GetValue(p.Snapshot) {
		f.Severity = Fail
	}
	if r.Growing {
		f.growthRate = divideOrZero(float64(r.WaiterCounts.Last()-r.WaiterCounts[0]), r.Span.Seconds())
	}
	rule.Describe(p, &f)
	f.appendRecurrence()
	return f
}

// getBlockedWeight approaches 1 as more goroutines are blocked.
func getBlockedWeight(count int) float64 { return float64(count) / float64(count+10) }

// startWithWaiters begins the summary with the number of waiters, such as "34 requests wait". That is the newest
// count, which charts show, unless the queue has drained for the moment.
func (f *Finding) startWithWaiters(singularVerb, pluralVerb string) {
	r := f.Resource
	noun := "request"
	if len(r.Waiters) == 0 {
		noun = "job"
	} else if slices.ContainsFunc(r.Waiters, func(w resources.StackCount) bool { return !w.Stack.Serving }) {
		noun = "goroutine"
	}
	count, name, prefix := r.WaiterCounts.Last(), "waiters", ""
	if r.Recurrence != nil || 2*count < r.WaiterCounts.Typical() || count == 0 {
		count, name, prefix = r.Peak, "peak_waiters", "Up to "
	}
	f.appendSummary(prefix+"{"+name+"} "+selectVerb(count, singularVerb, pluralVerb), newCount(name, count, noun))
}

func (f *Finding) appendRecurrence() {
	recurrence := f.Resource.Recurrence
	if recurrence == nil {
		return
	}
	if recurrence.Period > 0 {
		f.appendSummary(", every {period}", newEstimate("period", units.Seconds, recurrence.Period.Seconds()))
	} else {
		f.appendSummary(", in {episodes}", newCount("episodes", recurrence.Count, "episode"))
	}
	f.appendSummary(" and {time_share} of the time", newEstimate("time_share", units.Ratio, recurrence.Share))
}

// lowerIfByDesign makes a note of a fixed set of background goroutines that a limit slows down, as limits are meant to.
func (f *Finding) lowerIfByDesign() {
	if r := f.Resource; !r.Requests && !r.Growing {
		f.Severity = Info
		f.Caveat = "No request waits and the queue is not growing, so this may be back-pressure by design."
	}
}

func (p *Pass) listChainEvidence(r *resources.Resource) []Evidence {
	if len(r.Waiters) == 0 {
		text := fmt.Sprintf("Its queue held %d to %d in the last %d reports", slices.Min(r.WaiterCounts),
			r.WaiterCounts.Max(),
			len(r.WaiterCounts))
		return []Evidence{{Text: text, Source: r.ReportedStats.Source, Screen: OnPools}}
	}
	var evidence []Evidence
	for _, holder := range r.Chain[1:] {
		text := fmt.Sprintf("%s is the likely holder, because %s. It is %s", holder.Frame.ShortName(), holder.Evidence,
			describeActivity(holder.Stack))
		if holder.Frame.Function != holder.Stack.Subject().Function {
			text += " in " + formatFrame(holder.Stack.Subject())
		} else {
			text += " at " + holder.Stack.Subject().Location()
		}
		evidence = append(evidence, p.newGoroutineEvidence(holder.Stack, text))
	}
	waiter := r.Waiters[0].Stack
	waiters := p.newCountEvidence(r.WaiterCounts, waiter, "blocked, most in "+formatFrame(waiter.Owner()))
	if r.Library != "" {
		waiters.Screen = OnPools
	}
	return append(evidence, waiters)
}

var activityByWaitType = map[resources.Type]string{
	resources.Mutex: "waiting for a lock", resources.Pool: "waiting for a connection",
	resources.Semaphore: "waiting for a semaphore", resources.WaitGroup: "waiting for a WaitGroup",
	resources.Cond: "waiting on a condition variable", resources.RateLimiter: "waiting on a rate limiter",
	resources.Peer: "waiting for a peer", resources.Client: "waiting for its client",
	resources.Resolver: "resolving a name", resources.File: "blocked on a file or system call",
	resources.Timer: "sleeping", resources.CPU: "computing",
}

var activityByState = map[stacks.State]string{
	stacks.ChanSend: "blocked on a channel send", stacks.ChanReceive: "blocked on a channel receive",
	stacks.Select: "blocked in a select", stacks.Forever: "blocked on a nil channel or an empty select",
}

// describeActivity returns what a goroutine is doing, to follow "is".
func describeActivity(s *stacks.Stack) string {
	if s.Role.Part == stacks.Holder && s.Wait == stacks.OnPeer {
		return "waiting for a response over " + string(s.Role.Pool)
	}
	return cmp.Or(activityByWaitType[resources.GetWaitType(s)], activityByState[s.State], "blocked on a channel")
}

// getFinalWait returns what the last goroutine of a resource's chain waits for.
func getFinalWait(r *resources.Resource) resources.Type {
	if len(r.Chain) == 0 {
		return r.Type
	}
	return r.Chain[len(r.Chain)-1].WaitsFor
}

// isInProcess reports whether only another goroutine can end a wait of this type.
func isInProcess(t resources.Type) bool {
	return slices.Contains([]resources.Type{
		resources.Mutex, resources.Pool, resources.Semaphore, resources.Channel, resources.WaitGroup, resources.Cond,
	}, t)
}
