package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/stacks"
)

var nonBlockingIO = itemDefinition{
	ID: "non-blocking-io", Group: "I/O", Question: "Are few threads blocked in system calls or cgo?",
	Why:    "Network waits hold no thread, but each goroutine in a file call or in C holds a thread. The runtime exits at 10,000.",
	Advice: "Put a limit in front of file, process and cgo calls.",
	screen: diagnosis.OnGoroutines,
	measure: func(s *history.Snapshot, _ *State) measurement {
		return measurement{Pass,
			joinSentences(formatGoroutineCount(s, (*stacks.Stack).HoldsThread)+" are in system calls or cgo",
				formatMetrics(s, history.Threads)), "warn at " + diagnosis.SyscallWarn.FormatValue(s) + " sustained"}
	},
}
