package agent

import "time"

// Protocol is the version of the JSON that the agent speaks. Fields may be added without raising it.
const Protocol = 1

// Path is where a service mounts the agent, after any prefix that it also gives pprof.
const Path = "/debug/workbench/"

// StackMarker is part of a function name on the stack of every goroutine that works for the agent,
// whatever import path the package has, except fgprof's sampler. The service's own requests never carry it.
const StackMarker = ".workbenchAgent"

// Report is the response to a GET of Path. Quantities are in seconds, bytes and counts. What the platform
// cannot measure is absent.
type Report struct {
	Protocol int `json:"protocol"`
	// Instance is random and lasts as long as the agent, so it tells restarts and replicas apart.
	Instance string    `json:"instance"`
	Started  time.Time `json:"started"`
	// Uptime is the time since Started, on the target's monotonic clock.
	Uptime float64 `json:"uptime"`
	// Writable means that the service has given the agent a write token.
	Writable bool      `json:"writable"`
	Build    Build     `json:"build"`
	Runtime  Runtime   `json:"runtime"`
	Process  Process   `json:"process"`
	Cgroup   *Cgroup   `json:"cgroup,omitempty"`
	Requests *Requests `json:"requests,omitempty"`
	Servers  []Server  `json:"servers,omitempty"`
	Pools    []Pool    `json:"pools,omitempty"`
	Gauges   []Gauge   `json:"gauges,omitempty"`
	Knobs    []Knob    `json:"knobs,omitempty"`
	// Changes holds every change on trial and the last few that ended, oldest first.
	Changes []Change `json:"changes,omitempty"`
	// Problems says why something that the service registered is missing from this report.
	Problems []string `json:"problems,omitempty"`
}

// Build describes the target's binary.
type Build struct {
	GoVersion string `json:"go_version"` // as runtime.Version returns it
	OS        string `json:"os"`
	Arch      string `json:"arch"`
	Module    string `json:"module,omitempty"`
	Version   string `json:"version,omitempty"`
	Revision  string `json:"revision,omitempty"`
	Modified  bool   `json:"modified,omitempty"`
	PGO       bool   `json:"pgo,omitempty"`
	Race      bool   `json:"race,omitempty"`
}

// FormatVersion returns the short revision, or else the module's version. It may be empty.
func (b Build) FormatVersion() string {
	const shortRevisionLength = 7
	if b.Revision != "" || b.Version == "(devel)" {
		return b.Revision[:min(len(b.Revision), shortRevisionLength)]
	}
	return b.Version
}

// Runtime holds the Go runtime's metrics.
type Runtime struct {
	// Goroutines excludes the runtime's own, as pprof does.
	Goroutines int `json:"goroutines"`
	Threads    int `json:"threads"`
	NumCPU     int `json:"num_cpu"`
	// LastGC is a Unix time, or 0 before the first GC cycle.
	LastGC         float64 `json:"last_gc,omitempty"`
	GCPauseSeconds float64 `json:"gc_pause_seconds"`
	// Metrics holds values from runtime/metrics under their own names. GOGC and GOMEMLIMIT read -1 when off.
	Metrics      map[string]float64 `json:"metrics"`
	SchedLatency Histogram          `json:"sched_latency"`
	GCPauses     Histogram          `json:"gc_pauses"`
}

// Histogram counts durations since the process started. It holds the buckets that are not empty, in rising
// order, each as its lower bound, upper bound and count. Bounds are nanoseconds; an upper bound of 0 is infinite.
type Histogram [][3]uint64

// Process holds the operating system's metrics for the target. Zero means unknown.
type Process struct {
	CPUSeconds    float64 `json:"cpu_seconds,omitempty"`
	ResidentBytes uint64  `json:"resident_bytes,omitempty"`
	OpenFDs       uint64  `json:"open_fds,omitempty"`
	MaxFDs        uint64  `json:"max_fds,omitempty"`
	// MachineMemory is the host's memory, whatever the cgroup allows.
	MachineMemory uint64 `json:"machine_memory,omitempty"`
}

// Cgroup holds the tightest limits among the target's cgroup and its ancestors. A limit of 0 means none.
type Cgroup struct {
	Version  int     `json:"version"`
	CPUQuota float64 `json:"cpu_quota,omitempty"` // cores
	// Throttling is nil without a quota.
	Throttling  *Throttling `json:"throttling,omitempty"`
	MemoryLimit uint64      `json:"memory_limit,omitempty"`
	// MemoryUsed is the working set of the cgroup that has the limit: its use less inactive file cache.
	MemoryUsed uint64 `json:"memory_used,omitempty"`
}

// Throttling counts the scheduling periods of the cgroup that has the CPU quota.
type Throttling struct {
	Periods          uint64  `json:"periods"`
	ThrottledPeriods uint64  `json:"throttled_periods"`
	ThrottledSeconds float64 `json:"throttled_seconds"`
}

// Requests is what has passed through the middleware.
type Requests struct {
	// Latency counts finished requests, in buckets at most 1/16 as wide as their lower bound.
	Latency Histogram `json:"latency"`
	Seconds float64   `json:"seconds"`
	// Errors counts 5xx responses and panics.
	Errors   uint64 `json:"errors"`
	InFlight int64  `json:"in_flight"`
	// Routes has the requests that matched a route, in order of name.
	Routes []Route `json:"routes,omitempty"`
}

// Route is the finished requests of one route. Its InFlight is 0, since a request's route is known only at its end.
type Route struct {
	// Name is the route's pattern, after its method if it is an HTTP route.
	Name string `json:"name"`
	Requests
	// Stack names the functions, leaf first, that wrote one successful response. It shows the route's handler.
	Stack []string `json:"stack,omitempty"`
}

// Server describes an http.Server. Timeouts are its fields' own values, so 0 means not set.
type Server struct {
	Name              string  `json:"name"`
	ReadTimeout       float64 `json:"read_timeout"`
	ReadHeaderTimeout float64 `json:"read_header_timeout"`
	WriteTimeout      float64 `json:"write_timeout"`
	IdleTimeout       float64 `json:"idle_timeout"`
	// Open counts connections, of which Active are in the middle of a request.
	Open          int64  `json:"open"`
	Active        int64  `json:"active"`
	AcceptedTotal uint64 `json:"accepted_total"`
	// Backlog is nil where the listener cannot be asked.
	Backlog *Backlog `json:"backlog,omitempty"`
}

// Backlog is the kernel's queue of connections that the server has yet to accept.
type Backlog struct {
	Queued int `json:"queued"`
	Max    int `json:"max"`
}

// Gauge is a level that the service watches, such as the space used on a disk.
type Gauge struct {
	Name string `json:"name"`
	// Unit is "bytes", "seconds", "count" or a word of the service's own.
	Unit  string  `json:"unit"`
	Value float64 `json:"value"`
	// Capacity is the value at which it is full, or 0 if there is none.
	Capacity float64 `json:"capacity,omitempty"`
}

// Pool is a limited resource: connections, workers behind a queue, or a limiter's slots.
type Pool struct {
	Name  string   `json:"name"`
	Kind  PoolKind `json:"kind"`
	Stats Stats    `json:"stats"`
}

// PoolKind names a kind of pool.
type PoolKind string

// The kinds of pool.
const (
	SQLPool     PoolKind = "database/sql"
	PgxPool     PoolKind = "pgxpool"
	RedisPool   PoolKind = "go-redis"
	HTTPPool    PoolKind = "http"
	WorkerPool  PoolKind = "workers" // a channel or queue with workers behind it
	RatePool    PoolKind = "rate limiter"
	LimiterPool PoolKind = "limiter"
)

// Stats holds the statistics that a pool exposes. The others are absent.
type Stats map[Stat]float64

// Stat names a value in Stats. Those that end in Total only rise.
type Stat string

// The pool statistics.
const (
	Max              Stat = "max" // connections, workers, slots or events a second; 0 for no limit
	InUse            Stat = "in_use"
	Idle             Stat = "idle"
	Waiting          Stat = "waiting"   // callers or queued jobs
	QueueMax         Stat = "queue_max" // how many may wait
	WaitsTotal       Stat = "waits_total"
	WaitSecondsTotal Stat = "wait_seconds_total"
	AcquiredTotal    Stat = "acquired_total"
	RejectedTotal    Stat = "rejected_total"
	OpenedTotal      Stat = "opened_total"
	ClosedTotal      Stat = "closed_total" // connections closed because the idle limit was reached
)

// Knob finds a knob by name.
func (r *Report) Knob(name string) (Knob, bool) {
	for _, k := range r.Knobs {
		if k.Name == name {
			return k, true
		}
	}
	return Knob{}, false
}

// PoolKnob finds the knob that plays a role in a pool.
func (r *Report) PoolKnob(pool string, role Role) (Knob, bool) {
	for _, k := range r.Knobs {
		if k.Pool == pool && k.Role == role {
			return k, true
		}
	}
	return Knob{}, false
}
