package diagnosis

import (
	"cmp"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Deadlock is goroutines that wait for each other, or for a goroutine that is gone.
const Deadlock Kind = "deadlock"

var deadlockRule = &Rule{
	Kind:     Deadlock,
	Doc:      "Waiters on a lock or a channel that never move, in a cycle or with no holder at work",
	Items:    []string{"no-long-blocking"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Take locks in one order everywhere, never take a read lock twice, and never block while holding one."},
		{Text: "Release on every path.", Code: "mu.Lock()\ndefer mu.Unlock()"},
		{Text: "Tuning will not help. Save a recording, then restart."},
	},
	GrowthEffects: []Kind{GoroutineLeak, HeapLeak},
	Alternatives:  []Kind{LockContention, WorkerBacklog},
	Matches: func(r *resources.Resource) bool {
		return r.State == resources.Stalled && isInProcess(getFinalWait(r)) && !r.Ambiguous && !isLibraryCall(r)
	},
	Describe: describeDeadlock,
}

// isLibraryCall reports whether the waiters are in a dependency's select, with no goroutine seen to serve them. Clients
// of brokers and databases wait like that for a response.
func isLibraryCall(r *resources.Resource) bool {
	waiter := r.Waiters[0].Stack
	return len(r.Holders) == 0 && r.Type == resources.Channel && waiter.State == stacks.Select &&
		!waiter.InOwnCode() && waiter.Site().Origin() != profiles.Standard
}

func describeDeadlock(_ *Pass, f *Finding) {
	r := f.Resource
	f.Severity, f.weight, f.Summary = Fail, 1, "Likely deadlock: "
	f.startWithWaiters("waits", "wait")
	subject := " for a lock in " + r.Name
	if r.Type != resources.Mutex {
		subject = " on a " + string(r.Type) + " in " + r.Name
		f.Suggestions = []Suggestion{
			{Text: "Find the path on which the other side exits or returns early, and signal or close there too."},
			{Text: "Let the wait end with the request.",
				Code: "select {\ncase result := <-done:\n\treturn result, nil\n" +
					"case <-ctx.Done():\n\treturn nil, ctx.Err()\n}"},
			{Text: "Tuning will not help. Save a recording, then restart."},
		}
	}
	switch {
	case r.Cycle && len(r.Chain) == 2:
		f.appendSummary(subject + ", whose holder is waiting for it too")
	case r.Cycle:
		f.appendSummary(subject+", in a cycle of {cycle_members}", newCount("cycle_members", len(r.Chain)-1, "holder"))
	case len(r.Holders) > 0:
		f.appendSummary(subject + ", whose likely holder is " + describeActivity(r.Holders[0].Stack))
	case r.Type == resources.Mutex:
		f.appendSummary(subject + " that no goroutine is seen to hold")
		f.Caveat = cmp.Or(f.Caveat,
			"The lock was probably not released on some path, in this function or another that takes it.")
	default:
		f.appendSummary(subject + " that no goroutine is seen to serve")
	}
	f.Caveat = cmp.Or(f.Caveat, "Go records no lock owners, so the holders are inferred from their stacks.")
}
