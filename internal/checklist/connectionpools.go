package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

var connectionPools = itemDefinition{
	ID: "connection-pools", Group: "I/O", Question: "Are connection pools sized correctly?",
	Why:    "A pool caps throughput at its size divided by the time that each call holds a connection. The rest queue.",
	Advice: "Size it by Little's law, within what the server allows for all replicas. Fix slow holders first.",
	screen: diagnosis.OnPools,
	measure: func(s *history.Snapshot, _ *State) measurement {
		waiterText := formatWaiterCount(s, profiles.SQLPool, profiles.PgxPool, profiles.RedisPool, profiles.HTTPPool,
			profiles.HTTP2Pool, profiles.GRPCPool)
		return measurement{Pass, waiterText + " wait for a connection",
			formatWaiterThresholds(s, diagnosis.PoolWaiters)}
	},
}
