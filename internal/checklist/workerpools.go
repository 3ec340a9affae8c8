package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

var workerPools = itemDefinition{
	ID: "worker-pools", Group: "I/O", Question: "Do workers and queues keep up?",
	Why:    "A queue that does not drain adds its whole length to every job, and then blocks the producers.",
	Advice: "Size workers as jobs a second times seconds a job. Move what can wait into a durable queue.",
	screen: diagnosis.OnPools,
	measure: func(s *history.Snapshot, _ *State) measurement {
		waiterText := formatWaiterCount(s, profiles.WorkerPool, profiles.SemaphorePool, profiles.ErrgroupPool,
			profiles.Limiter)
		return measurement{Pass,
			"No sustained queue behind busy workers. " + waiterText + " wait to send or for a slot",
			formatWaiterThresholds(s, diagnosis.PoolWaiters)}
	},
}
