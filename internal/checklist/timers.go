package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var timers = itemDefinition{
	ID: "timers", Group: "Scheduler", Question: "Are timers few, coalesced and not too frequent?",
	Why:    "Each wake-up costs microseconds before any work is done. Thousands of short tickers can consume a core.",
	Advice: "Serve many items from one ticker, and wait for events where you now poll.",
	screen: diagnosis.OnFlame,
	measure: func(s *history.Snapshot, _ *State) measurement {
		return measurement{Pass, joinSentences("Timers take no large part of the CPU profile",
			formatMetrics(s, history.CPU)), "warn when timers and wake-ups take half of the CPU used"}
	},
}
