package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

var connectionLimits = itemDefinition{
	ID: "connection-limits", Group: "Network", Question: "Are connections bounded?",
	Why:    "At the descriptor limit every accept, dial and file open fails at once.",
	Advice: "Cap connections with netutil.LimitListener and MaxConnsPerHost, close idle ones, and raise the limit if the load is real.",
	screen: diagnosis.OnPools,
	measure: func(s *history.Snapshot, _ *State) measurement {
		m := measurement{status: Pass,
			threshold: "warn at " + diagnosis.FDWarn.FormatValue(s) + " of the descriptor limit"}
		open, isCounted := s.Current(history.OpenFDs)
		limit, isLimited := s.Current(history.MaxFDs)
		if !isCounted || !isLimited || limit.Value == 0 {
			m.status, m.detail = Unknown, joinSentences(formatMetrics(s, history.IdleConns, history.ActiveConns,
				history.ClientConns), "The descriptor limit needs /metrics or the agent")
			return m
		}
		m.detail = fmt.Sprintf("%s of %s descriptors are open", open, limit)
		utilization := open.Value / limit.Value
		if utilization >= diagnosis.ExhaustedDescriptors {
			m.status = Fail
		} else if utilization >= diagnosis.FDWarn.GetValue(s) {
			m.status = Warn
		}
		return m
	},
}
