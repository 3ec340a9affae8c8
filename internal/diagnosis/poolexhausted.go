package diagnosis

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
)

// PoolExhausted is a sustained queue for a connection pool whose holders are at work.
const PoolExhausted Kind = "pool-exhausted"

var poolExhaustedRule = &Rule{
	Kind:     PoolExhausted,
	Doc:      "Sustained waiters on a SQL, Redis, HTTP, gRPC, listener or custom connection pool whose holders are at work",
	Items:    []string{"connection-pools"},
	Requires: []*Requirement{goroutineProfiles},
	Advice:   []Suggestion{sizePoolAdvice, fixHoldersAdvice},
	Matches: func(r *resources.Resource) bool {
		return r.Type == resources.Pool || isCustomPool(r)
	},
	Describe: describePoolExhausted,
}

var (
	sizePoolAdvice = Suggestion{Text: "Size the pool by Little's law: calls per second times the mean hold time. " +
		"Check that the other side accepts that many."}
	fixHoldersAdvice = Suggestion{Text: "If the holders are slow, fix them: more connections only move the queue. " +
		"Hold no connection across other calls."}
)

// isCustomPool reports whether goroutines that received from a channel go on to use a connection of no known library.
func isCustomPool(r *resources.Resource) bool {
	return r.Type == resources.Channel && len(r.Holders) > 0 && r.Holders[0].Evidence == resources.ByPosition &&
		r.Holders[0].Stack.Wait == stacks.OnSocket
}

func describePoolExhausted(_ *Pass, f *Finding) {
	r := f.Resource
	if r.Library == stacks.ListenerPool {
		f.appendSummary("The listener is at its connection limit and accepts no more")
		f.Suggestions = []Suggestion{{Text: "Close idle connections sooner with an IdleTimeout, or raise the limit."}}
		return
	}
	slot := cmp.Or(stacks.GetSlotName(r.Library), "connection")
	f.startWithWaiters("waits", "wait")
	switch size := roundToInt(r.Capacity.Value); {
	case size == 0:
		f.appendSummary(" for a free " + slot)
	case size == 1:
		f.appendSummary(" for {capacity}", newCount("capacity", size, slot))
	case r.Capacity.Exact:
		f.appendSummary(" for one of {capacity}", newCount("capacity", size, slot))
	default:
		capacity := newCount("capacity", size, slot)
		capacity.Estimated = true
		f.appendSummary(" for one of ~{capacity}", capacity)
	}
	if isStarvingOthers(r) {
		f.appendSummary(" that " + r.Culprit.ShortName() + " holds")
		f.Suggestions, f.CodeFirst = []Suggestion{fixHoldersAdvice, sizePoolAdvice}, true
	}
	if r.StallDuration > 0 {
		f.Caveat = cmp.Or(f.Caveat, "No call has been seen to complete, so the peer may be stalled. Check it first.")
	}
}

// isStarvingOthers reports whether the culprit holds the pool while others do most of the waiting.
func isStarvingOthers(r *resources.Resource) bool {
	const maxWaitingShare = 0.3
	var poolWaiters, total float64
	for _, waiter := range r.Waiters {
		total += waiter.Mean
		if waiter.Stack.FindFunction(r.Culprit.Function) >= 0 {
			poolWaiters += waiter.Mean
		}
	}
	isSatisfied := slices.ContainsFunc(r.Holders, func(h resources.Holder) bool {
		return h.Stack.Line(r.Culprit.Function) > 0
	})
	return r.Type == resources.Pool && isSatisfied && poolWaiters < maxWaitingShare*total
}
