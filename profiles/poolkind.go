package profiles

// PoolKind names a kind of limited resource.
type PoolKind string

// The kinds of pool.
const (
	SQLPool       PoolKind = "database/sql"
	PgxPool       PoolKind = "pgxpool"
	RedisPool     PoolKind = "go-redis"
	HTTPPool      PoolKind = "http"
	HTTP2Pool     PoolKind = "http/2"
	GRPCPool      PoolKind = "grpc"
	SemaphorePool PoolKind = "semaphore"
	ErrgroupPool  PoolKind = "errgroup"
	RateLimiter   PoolKind = "rate limiter"
	WorkerPool    PoolKind = "workers" // a channel or queue with workers behind it
	Limiter       PoolKind = "limiter" // the agent's concurrency limiter
)
