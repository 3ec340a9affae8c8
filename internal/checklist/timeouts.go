package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var timeouts = itemDefinition{
	ID: "timeouts", Group: "Network", Question: "Does every call have a timeout?",
	Why:    "Go's clients and servers wait for ever by default, so one unresponsive peer accumulates goroutines, connections and memory.",
	Advice: "Put a deadline on every outgoing call, and a ReadHeaderTimeout on every server.",
	screen: diagnosis.OnGoroutines,
	measure: func(s *history.Snapshot, _ *State) measurement {
		m := measurement{Pass, "No callers accumulate on a peer or the resolver", "warn when callers accumulate"}
		if report, ok := s.Agent(); ok {
			for _, server := range report.Servers {
				if server.ReadHeaderTimeout == 0 && server.ReadTimeout == 0 {
					m.detail = joinSentences(m.detail,
						server.Name+" has no ReadHeaderTimeout, so an unresponsive client can hold a connection")
				}
			}
		}
		return m
	},
}
