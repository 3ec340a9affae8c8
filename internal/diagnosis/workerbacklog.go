package diagnosis

import (
	"cmp"

	"github.com/workbench/workbench/internal/resources"
)

// WorkerBacklog is a sustained queue in front of busy workers or a full semaphore.
const WorkerBacklog Kind = "worker-backlog"

var workerBacklogRule = &Rule{
	Kind:     WorkerBacklog,
	Doc:      "Producers blocked on a send, a semaphore or a full queue while all workers are busy",
	Items:    []string{"worker-pools"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Add workers if they wait on I/O. If they compute, they need more cores."},
		{Text: "Move the work off the request path, into a durable queue such as Kafka."},
		{Text: "Shed the load that cannot be served in time.", Code: "select {\ncase jobs <- job:\ndefault:\n" +
			"\thttp.Error(w, \"busy\", http.StatusServiceUnavailable)\n}"},
	},
	GrowthEffects: []Kind{GoroutineLeak, HeapLeak},
	Alternatives:  []Kind{GoroutineLeak},
	Matches:       func(r *resources.Resource) bool { return isInProcess(r.Type) },
	Describe:      describeWorkerBacklog,
}

func describeWorkerBacklog(_ *Pass, f *Finding) {
	r := f.Resource
	f.startWithWaiters("waits", "wait")
	f.appendSummary(" for a worker or slot in " + r.Name)
	if busyWorkerCount := roundToInt(r.Capacity.Value); len(r.Holders) > 0 {
		activity := describeActivity(r.Holders[0].Stack)
		f.appendSummary(" while {busy_workers} "+selectVerb(busyWorkerCount, "is ", "are ")+activity,
			newCount("busy_workers", busyWorkerCount, "worker"))
		if r.Holders[0].Evidence == resources.ByCooccurrence {
			f.Caveat = cmp.Or(f.Caveat, "A stack does not show which channel it waits on, so the workers are a guess.")
		}
	}
	f.lowerIfByDesign()
}
