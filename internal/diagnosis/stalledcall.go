package diagnosis

import (
	"cmp"

	"github.com/workbench/workbench/internal/resources"
)

// StalledCall is callers that wait for a peer that does not respond.
const StalledCall Kind = "stalled-call"

var stalledCallRule = &Rule{
	Kind:     StalledCall,
	Doc:      "Callers accumulating on a peer that does not respond, or behind one shared call that does not return",
	Items:    []string{"timeouts"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Give the call a deadline, so that it ends.",
			Code: "ctx, cancel := context.WithTimeout(ctx, 2*time.Second)\ndefer cancel()"},
		{Text: "Investigate the peer: this service is waiting for it, not leaking. Fail fast while it is down."},
	},
	GrowthEffects: []Kind{GoroutineLeak, HeapLeak, ConnectionLeak, ConnectionChurn},
	Alternatives:  []Kind{PoolExhausted, WorkerBacklog},
	Matches: func(r *resources.Resource) bool {
		return r.State == resources.Stalled || r.Type == resources.Peer
	},
	Describe: describeStalledCall,
}

func describeStalledCall(_ *Pass, f *Finding) {
	r := f.Resource
	f.startWithWaiters("waits", "wait")
	switch {
	case r.Ambiguous:
		f.appendSummary(" in " + r.Name + ", and none has been seen to return")
		f.Severity = Info
		f.Caveat = "Long polls and event streams look the same. If these are neither, nothing is waking them."
		if r.Type != resources.Peer {
			f.Suggestions = []Suggestion{{Text: "Check what signals the channel that they wait on, and give the wait a deadline."}}
		}
		return
	case len(r.Holders) > 0:
		f.appendSummary(" for a shared call that is " + describeActivity(r.Holders[0].Stack))
	case r.Type == resources.Client:
		f.appendSummary(" for clients that are not sending or receiving")
		f.Suggestions = []Suggestion{{Text: "Set ReadTimeout and WriteTimeout on the server, or a deadline on each request.",
			Code: "http.NewResponseController(w).SetWriteDeadline(time.Now().Add(10 * time.Second))"}}
	case r.Recurrence != nil:
		f.appendSummary(" for a peer that stops responding")
	default:
		f.appendSummary(" for a peer that does not respond")
	}
	if r.Growing {
		f.appendSummary(", up {growth} in {duration}",
			newCount("growth", r.WaiterCounts.Last()-r.WaiterCounts[0], "caller"),
			newDuration("duration", r.Span))
		return
	}
	f.Caveat = cmp.Or(f.Caveat,
		"A very slow peer or a long poll looks the same. Request metrics or a trace would show "+
			"whether calls complete.")
}
