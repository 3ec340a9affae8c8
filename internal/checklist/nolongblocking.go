package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/stacks"
)

var noLongBlocking = itemDefinition{
	ID: "no-long-blocking", Group: "Scheduler", Question: "Are locks free of long waits and deadlocks?",
	Why:    "One slow holder of a lock turns a concurrent service into a queue, however many cores it has.",
	Advice: "Keep I/O and long loops outside locks, and take locks in one order.",
	screen: diagnosis.OnGoroutines,
	measure: func(s *history.Snapshot, _ *State) measurement {
		waiterText := formatGoroutineCount(s, func(s *stacks.Stack) bool { return s.State == stacks.Lock })
		return measurement{Pass, waiterText + " wait for a lock", formatWaiterThresholds(s, diagnosis.LockWaiters)}
	},
}
