package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var cpuWorkBounded = itemDefinition{
	ID: "cpu-work-bounded", Group: "Scheduler", Question: "Is CPU-heavy work kept to bounded workers?",
	Why:    "Each computing goroutine runs for 10 ms time slices, so twenty of them on two cores make every other wait 100 ms.",
	Advice: "Run hashing, compression and rendering behind a limit of about one for each core, and build constant things once.",
	screen: diagnosis.OnFlame,
	measure: func(s *history.Snapshot, _ *State) measurement {
		return measurement{Pass,
			joinSentences("No sustained queue for a processor, and no wasted work", formatMetrics(s, history.CPU,
				history.Runnable)), "warn when more than two goroutines compete for each core"}
	},
}
