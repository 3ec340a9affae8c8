package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var heapStable = itemDefinition{
	ID: "heap-stable", Group: "Memory", Question: "Is the heap stable, with headroom under its limit?",
	Why:    "Near GOMEMLIMIT GC runs continuously. At the container's limit the kernel kills the process.",
	Advice: "Keep the live heap under half of the limit, and set GOMEMLIMIT to about 90% of the container's.",
	screen: diagnosis.OnMemory,
	measure: func(s *history.Snapshot, _ *State) measurement {
		headroom := "The container's limit is unknown: give --memory-limit to check it"
		if usedReading, limit, ok := diagnosis.GetMemoryUse(s); ok {
			headroom = fmt.Sprintf("Using %s of the container's %s", units.Ratio.Format(usedReading.Value/limit.Value),
				limit)
		}
		return measurement{Pass,
			joinSentences(formatMetrics(s, history.HeapAlloc, history.HeapGoal, history.GOMEMLIMIT), headroom),
			"warn at " + diagnosis.MemoryWarn.FormatValue(s) + " of the container's limit"}
	},
}
