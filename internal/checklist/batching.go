package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var batching = itemDefinition{
	ID: "batching", Group: "I/O", Question: "Are small reads, writes and queries batched?",
	Why:    "A system call or a round trip costs about the same for one byte or one row as for thousands.",
	Advice: "Buffer reads and writes, and fetch many items with one query or pipeline.",
	screen: diagnosis.OnFlame,
	measure: func(*history.Snapshot, *State) measurement {
		return measurement{Pass, "No single loop's reads and writes dominate the CPU profile",
			"warn when they are a third of the service's work"}
	},
}
