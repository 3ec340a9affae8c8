package checklist

import (
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var noLeaks = itemDefinition{
	ID: "no-leaks", Group: "Memory", Question: "Do the heap and goroutines stop growing?",
	Why:    "A leak ends in an out-of-memory kill, at a time that depends on the traffic. A cache that fills and levels off is not a leak.",
	Advice: "Find what keeps the growing site or stack alive. Tuning will not help.",
	screen: diagnosis.OnMemory,
	measure: func(s *history.Snapshot, _ *State) measurement {
		detail := "No steady growth in the " + units.FormatDuration(s.At.Sub(s.StartTime()).Round(time.Second)) +
			" observed"
		return measurement{Pass, joinSentences(detail, formatMetrics(s, history.HeapLive, history.Goroutines)),
			"warn after " + diagnosis.LeakAfter.FormatValue(s) +
				" without levelling off, or sooner if nothing healthy explains it"}
	},
}
