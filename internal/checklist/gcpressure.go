package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var gcPressure = itemDefinition{
	ID: "gc-pressure", Group: "Memory", Question: "Is GC overhead low?",
	Why:    "A small heap with fast allocation is collected many times a second, and requests do GC assist work.",
	Advice: "Trade memory for CPU: raise GOGC together with a GOMEMLIMIT. Then allocate less at the top site.",
	screen: diagnosis.OnMemory,
	measure: func(s *history.Snapshot, _ *State) measurement {
		share := history.GCShare
		if _, isKnown := s.Current(share); !isKnown {
			share = history.GCCores
		}
		return measurement{Pass, formatMetrics(s, share, history.GCRate, history.GCPauseShare),
			fmt.Sprintf("warn at %s of CPU capacity, fail at %s, or at twice those of the CPU used; pauses %s and %s",
				diagnosis.GCWarn.FormatValue(s), diagnosis.GCFail.FormatValue(s), diagnosis.GCPauseWarn.FormatValue(s),
				diagnosis.GCPauseFail.FormatValue(s))}
	},
}
