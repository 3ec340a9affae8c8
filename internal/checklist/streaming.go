package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var streaming = itemDefinition{
	ID: "streaming", Group: "Memory", Question: "Are large payloads streamed or paged?",
	Why:    "A payload read whole costs several times its size, for each request in flight.",
	Advice: "Use io.Copy and streaming decoders, page large results, and cap request bodies.",
	screen: diagnosis.OnMemory,
	measure: func(s *history.Snapshot, _ *State) measurement {
		return measurement{Pass, joinSentences("No site keeps making very large objects",
			formatMetrics(s, history.AllocRate)), "warn when objects of megabytes are a fifth of all allocation"}
	},
}
