package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var boundedConcurrency = itemDefinition{
	ID: "bounded-concurrency", Group: "Network", Question: "Is fan-out limited?",
	Why:    "A goroutine for each item lets the input decide how many connections, threads and megabytes the service uses.",
	Advice: "Use errgroup.SetLimit or a fixed set of workers.",
	screen: diagnosis.OnGoroutines,
	measure: func(s *history.Snapshot, _ *State) measurement {
		return measurement{Pass,
			joinSentences("No large group of short-lived goroutines", formatMetrics(s, history.Goroutines,
				history.SpawnRate)), "warn at " + diagnosis.FanoutWarn.FormatValue(s) + " with one entry function"}
	},
}
