// Package pools registers the pools that the agent has no helper for. docs/agent.md shows these functions.
package pools

import (
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/workbench/workbench/probes/agent"
)

// AddPgx reports a pgx pool, whose size is fixed.
func AddPgx(a *agent.Agent, pool *pgxpool.Pool) {
	a.AddPool("orders", agent.PgxPool, func() agent.Stats {
		s := pool.Stat()
		return agent.Stats{
			agent.Max: float64(s.MaxConns()), agent.InUse: float64(s.AcquiredConns()), agent.Idle: float64(s.IdleConns()),
			agent.AcquiredTotal: float64(s.AcquireCount()), agent.WaitsTotal: float64(s.EmptyAcquireCount()),
			agent.WaitSecondsTotal: s.EmptyAcquireWaitTime().Seconds(),
		}
	})
}

// AddRedis reports a go-redis pool, whose size is fixed.
func AddRedis(a *agent.Agent, client *redis.Client) {
	a.AddPool("cache", agent.RedisPool, func() agent.Stats {
		s := client.PoolStats()
		return agent.Stats{
			agent.Max: float64(client.Options().PoolSize), agent.InUse: float64(s.TotalConns) - float64(s.IdleConns),
			agent.Idle: float64(s.IdleConns), agent.AcquiredTotal: float64(s.Hits) + float64(s.Misses),
			agent.WaitsTotal: float64(s.WaitCount), agent.WaitSecondsTotal: time.Duration(s.WaitDurationNs).Seconds(),
			agent.RejectedTotal: float64(s.Timeouts),
		}
	})
}
