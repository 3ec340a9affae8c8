package diagnosis

import (
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
)

// BlockingSyscall is many goroutines that each hold a thread in the kernel or in C code.
const BlockingSyscall Kind = "blocking-syscall"

var blockingSyscallRule = &Rule{
	Kind:     BlockingSyscall,
	Doc:      "Many goroutines in system calls or cgo, each holding a thread",
	Items:    []string{"non-blocking-io"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Bound them: the runtime starts a thread for each, and exits at 10,000.",
			Code: "var slots = semaphore.NewWeighted(8)\n\nif err := slots.Acquire(ctx, 1); err != nil {\n" +
				"\treturn err\n}\ndefer slots.Release(1)"},
		{Text: "Find what is slow below the call, such as a hung mount or a file lock. Do not start another call " +
			"while one is blocked."},
	},
	GrowthEffects: []Kind{GoroutineLeak},
	Matches:       func(r *resources.Resource) bool { return r.Type == resources.File },
	Describe:      describeBlockingSyscall,
}

func describeBlockingSyscall(p *Pass, f *Finding) {
	f.startWithWaiters("is", "are")
	if f.Resource.Waiters[0].Stack.State == stacks.Cgo {
		f.appendSummary(" blocked in C code, each holding a thread")
	} else {
		f.appendSummary(" blocked in system calls, each holding a thread")
	}
	if threads, isKnown := p.Current(history.Threads); isKnown {
		f.appendSummary("; the process has {threads}", newMetricMeasurement("threads", threads))
	}
	f.Evidence = append(f.Evidence, p.listMetricEvidence(OnScheduler, history.Threads)...)
}
