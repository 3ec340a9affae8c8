package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var keepAlive = itemDefinition{
	ID: "keep-alive", Group: "Network", Question: "Are connections reused, with suitable idle timeouts and backlog?",
	Why:     "A new connection costs a round trip or three, a handshake's CPU and a port that stays taken for a minute.",
	Advice:  "Share one client with enough idle connections, close every body, and give servers an IdleTimeout longer than their clients'. Go turns on TCP keep-alive and TCP_NODELAY by itself.",
	screen:  diagnosis.OnPools,
	measure: measureKeepAlive,
}

func measureKeepAlive(s *history.Snapshot, _ *State) measurement {
	m := measurement{Pass, joinSentences("No churn or leak of connections", formatMetrics(s, history.ClientConns,
		history.IdleConns)), "warn on churn, a leak or a listen backlog that is 80% full"}
	report, ok := s.Agent()
	if !ok {
		return m
	}
	for _, server := range report.Servers {
		if b := server.Backlog; b != nil && b.Max > 0 && b.Queued*5 >= b.Max*4 {
			m.status, m.detail = Warn,
				fmt.Sprintf("%d connections wait in %s's listen backlog of %d", b.Queued, server.Name, b.Max)
			return m
		}
		if server.IdleTimeout == 0 && server.ReadTimeout == 0 {
			m.detail = joinSentences(m.detail, server.Name+" has no IdleTimeout, so it keeps idle connections for ever")
		}
	}
	return m
}
