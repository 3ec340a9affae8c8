package diagnosis

import (
	"cmp"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
)

// PoolDeadlock is a pool whose slots are held by code that is not using them.
const PoolDeadlock Kind = "pool-deadlock"

var poolDeadlockRule = &Rule{
	Kind:     PoolDeadlock,
	Doc:      "Waiters on a pool or a semaphore whose slots are leaked, or held by goroutines that wait for another",
	Items:    []string{"connection-pools"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Release on every path, including errors and early returns.",
			Code: "defer rows.Close()\ndefer tx.Rollback()"},
		{Text: "Do not acquire a second slot while holding one: inside a transaction, query through the transaction.",
			Code: "row := tx.QueryRowContext(ctx, query, id) // not db.QueryRowContext"},
		{Text: "A bigger pool only postpones it."},
	},
	GrowthEffects: []Kind{GoroutineLeak, HeapLeak},
	Alternatives:  []Kind{PoolExhausted, WorkerBacklog},
	Matches: func(r *resources.Resource) bool {
		isPool := r.Type == resources.Pool || r.Type == resources.Semaphore
		return isPool && (r.State == resources.Stalled && isInProcess(getFinalWait(r)) || hasLeakedTransactions(r))
	},
	Describe: describePoolDeadlock,
}

// hasLeakedTransactions reports whether idle transactions hold more of a pool than working goroutines do.
func hasLeakedTransactions(r *resources.Resource) bool {
	return r.Usage.IdleTransactions >= 2 && r.Usage.IdleTransactions > r.HolderCounts.Max() && len(r.Holders) > 0
}

func describePoolDeadlock(_ *Pass, f *Finding) {
	r := f.Resource
	f.Severity, f.weight = Fail, 1
	f.startWithWaiters("waits", "wait")
	f.appendSummary(" for a free " + cmp.Or(stacks.GetSlotName(r.Library), "slot"))
	switch {
	case r.Cycle:
		f.appendSummary(" while its holders wait for a second one")
	case len(r.Holders) > 0 && r.State == resources.Stalled:
		f.appendSummary(" while its holders are " + describeActivity(r.Holders[0].Stack))
	case r.Usage.IdleTransactions > 0:
		idleDuration := newCount("idle_transactions", r.Usage.IdleTransactions, "idle transaction")
		f.appendSummary(" held by {idle_transactions} or result sets", idleDuration)
	case r.Usage.UnreadBodies > 0:
		f.appendSummary(" held by {unclosed_bodies}",
			newCount("unclosed_bodies", r.Usage.UnreadBodies, "unclosed response"))
		f.Suggestions = []Suggestion{closeBodyAdvice, {Text: "A bigger pool only postpones it."}}
	default:
		f.appendSummary(" that no goroutine is using")
	}
	if len(r.Holders) == 0 {
		f.Caveat = cmp.Or(f.Caveat, "A leaked slot has no goroutine, so the culprit is the most frequent caller that "+
			"acquires one. For a database, its list of sessions shows their last statements.")
	}
}
