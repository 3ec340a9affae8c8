package diagnosis

import (
	"cmp"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
)

// LockContention is a sustained or recurring queue at a lock whose holder is at work.
const LockContention Kind = "lock-contention"

var lockContentionRule = &Rule{
	Kind:     LockContention,
	Doc:      "Many goroutines waiting at one lock, including a logger's, while its likely holder works",
	Items:    []string{"no-long-blocking"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Do the slow part outside the lock.", Code: "fresh := load(key) // no lock held\nmu.Lock()\n" +
			"cache[key] = fresh\nmu.Unlock()"},
		{Text: "Shard the lock by key, or let readers load an immutable copy through an atomic.Pointer."},
		{Text: "More cores or workers will not help: they only lengthen the queue."},
	},
	GrowthEffects: []Kind{GoroutineLeak, HeapLeak},
	Matches:       func(r *resources.Resource) bool { return r.Type == resources.Mutex },
	Describe:      describeLockContention,
}

var isWritingLog = stacks.MatchCalls("log.", "log/slog.", "os.(*File).Write", "go.uber.org/zap",
	"github.com/sirupsen/logrus", "github.com/go-kit/log", "github.com/rs/zerolog", "k8s.io/klog")

// likelyHolderConfidence is the confidence below which a holder is called a guess.
const likelyHolderConfidence = 0.4

func describeLockContention(_ *Pass, f *Finding) {
	r := f.Resource
	f.startWithWaiters("waits", "wait")
	if waiter := r.Waiters[0].Stack; !waiter.InOwnCode() && isWritingLog(waiter) {
		f.appendSummary(" to write to one log or file")
		f.Suggestions = []Suggestion{
			{Text: "Check that whatever reads the output keeps up: a full pipe blocks every writer."},
			{Text: "Log less on this path, or pass lines to one goroutine that writes through a buffer."},
		}
	} else {
		f.appendSummary(" for a lock in " + r.Name)
	}
	if len(r.Holders) == 0 {
		f.Caveat = cmp.Or(f.Caveat,
			"No holder was sampled, so each holds the lock briefly. A mutex profile would name them.")
		return
	}
	f.appendSummary(" while its likely holder is " + describeActivity(r.Holders[0].Stack))
	if r.Holders[0].Confidence < likelyHolderConfidence {
		f.Caveat = "Go records no lock owners, so the holder is a guess. A mutex profile would name it."
	}
}
