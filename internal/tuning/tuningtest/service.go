// Package tuningtest simulates an agent's per-second reports, so that tests need neither a process nor a clock.
package tuningtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/probes/agent"
)

// Target is the name of the simulated service.
const Target = "shop:6060"

// MiB is a mebibyte.
const MiB = 1 << 20

// Load is a service's load during one second. Sizes are in bytes and times in seconds.
type Load struct {
	Requests, Errors float64
	// Latency is that of most requests, and Tail, which defaults to twice that, is that of the slowest.
	Latency, Tail float64
	CPU           float64
	// LiveBytes, Alloc and GOGC default to 16 MiB, 1 MiB and 100. Limit is GOMEMLIMIT, or 0 for none.
	LiveBytes, Alloc, GOGC, Limit, GCShare float64
	// PoolSize adds a database pool that is named "orders".
	PoolSize, InUse, WaiterCount float64
}

// Service is one run of a target.
type Service struct {
	// Report is the latest report. Tests may modify the fields that the simulation does not set.
	Report   agent.Report
	Now      time.Time
	Events   []event.Event
	history  *history.History
	buckets  map[int]uint64
	counters map[string]float64
}

// New returns a service on four cores that has done nothing yet.
func New() *Service {
	start := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	return &Service{
		Now: start, history: history.New(), buckets: map[int]uint64{}, counters: map[string]float64{},
		Report: agent.Report{
			Protocol: agent.Protocol, Instance: "a", Started: start, Writable: true,
			Build: agent.Build{GoVersion: "go1.26.8"},
			Runtime: agent.Runtime{Goroutines: 20, NumCPU: 4,
				Metrics: map[string]float64{"/sched/gomaxprocs:threads": 4}},
		},
	}
}

// SubmitEvent adds e at the current simulated time.
func (s *Service) SubmitEvent(e event.Event) {
	e.Time, e.Target = s.Now, Target
	s.Events = append(s.Events, e)
	s.history.Add(history.Decode(e))
}

// Snapshot returns the history at the current simulated time.
func (s *Service) Snapshot() *history.Snapshot { return s.history.Snapshot(Target, s.Now) }

// Simulate simulates a constant load for the given number of seconds.
func (s *Service) Simulate(seconds int, second Load) *Service {
	second.LiveBytes, second.Alloc, second.GOGC = cmp.Or(second.LiveBytes, 16*MiB), cmp.Or(second.Alloc, MiB),
		cmp.Or(second.GOGC, 100)
	for range seconds {
		s.Now, s.Report.Uptime = s.Now.Add(time.Second), s.Report.Uptime+1
		s.Report.Process.CPUSeconds += second.CPU
		s.simulateGC(second)
		s.simulateRequests(second)
		body, err := json.Marshal(s.Report)
		if err != nil {
			panic(err)
		}
		s.SubmitEvent(event.Event{Capture: &event.Capture{Probe: event.Agent, Body: body}})
	}
	return s
}

func (s *Service) addToCounter(name string, delta float64) float64 {
	s.counters[name] += delta
	return s.counters[name]
}

func (s *Service) simulateGC(second Load) {
	const overhead = 4 * MiB
	limit := cmp.Or(second.Limit, math.Inf(1))
	goal := min(second.LiveBytes*(1+second.GOGC/100), 0.97*(limit-overhead))
	maps.Copy(s.Report.Runtime.Metrics, map[string]float64{
		"/gc/heap/live:bytes": second.LiveBytes, "/gc/heap/goal:bytes": goal, "/gc/gogc:percent": second.GOGC,
		"/gc/gomemlimit:bytes":       cmp.Or(second.Limit, -1),
		"/gc/heap/allocs:bytes":      s.addToCounter("allocated", second.Alloc),
		"/gc/cycles/total:gc-cycles": 1 + s.addToCounter("cycles", second.Alloc/(goal-second.LiveBytes)),

		"/memory/classes/total:bytes": goal + overhead, "/memory/classes/heap/objects:bytes": goal,
		"/memory/classes/heap/unused:bytes": 0, "/memory/classes/heap/free:bytes": 0,
		"/memory/classes/heap/released:bytes": 0,

		"/cpu/classes/total:cpu-seconds": s.addToCounter("capacity", 4), "/cpu/classes/gc/mark/idle:cpu-seconds": 0,
		"/cpu/classes/gc/total:cpu-seconds": s.addToCounter("collecting", 4*second.GCShare),
	})
	if c := s.Report.Cgroup; c != nil && c.MemoryLimit > 0 {
		c.MemoryUsed = uint64(goal + overhead)
	}
	s.Report.Knobs = []agent.Knob{
		withKnobValue(agent.Knob{Name: agent.GOGC, Type: agent.Integer, AllowsOff: true, Original: "100", Min: "10",
			Max: "10000"}, second.GOGC),
		withKnobValue(agent.Knob{Name: agent.GOMEMLIMIT, Type: agent.Bytes, AllowsOff: true, Original: "off",
			Min: "8MiB", Max: "16GiB"}, limit),
		withKnobValue(agent.Knob{Name: agent.GOMAXPROCS, Type: agent.Integer, Original: "4", Min: "1", Max: "4"},
			s.Report.Runtime.Metrics["/sched/gomaxprocs:threads"]),
		withKnobValue(agent.Knob{Name: agent.MutexProfile, Type: agent.Integer, AllowsOff: true, Original: "off",
			Min: "1", Max: "1000", Risk: "it may crash"}, math.Inf(1)),
	}
}

func withKnobValue(k agent.Knob, value float64) agent.Knob {
	k.Value = k.Format(value)
	return k
}

func (s *Service) simulateRequests(second Load) {
	const bucketRatio = 1.05 // of a bucket, as a ratio
	count := math.Round(second.Requests)
	slowCount := math.Ceil(count / 50)
	for _, part := range [][2]float64{{count - slowCount, second.Latency},
		{slowCount, cmp.Or(second.Tail, 2*second.Latency)}} {
		if part[0] > 0 {
			s.buckets[int(math.Log(part[1]*1e9)/math.Log(bucketRatio))] += uint64(part[0])
			s.addToCounter("seconds", part[0]*part[1])
		}
	}
	s.Report.Requests = &agent.Requests{
		Seconds: s.counters["seconds"], Errors: uint64(s.addToCounter("errors", second.Errors)),
		InFlight: int64(max(count*second.Latency, second.WaiterCount)),
	}
	for _, i := range slices.Sorted(maps.Keys(s.buckets)) {
		lowerBound := math.Pow(bucketRatio, float64(i))
		s.Report.Requests.Latency = append(s.Report.Requests.Latency,
			[3]uint64{uint64(lowerBound), uint64(lowerBound * bucketRatio), s.buckets[i]})
	}
	if second.PoolSize == 0 {
		return
	}
	s.Report.Pools = []agent.Pool{{Name: "orders", Kind: agent.SQLPool, Stats: agent.Stats{
		agent.Max: second.PoolSize, agent.InUse: second.InUse, agent.Waiting: second.WaiterCount,
		agent.AcquiredTotal: s.addToCounter("acquired", count),
	}}}
	size := agent.Knob{Name: "orders.max-open", Type: agent.Integer, Pool: "orders", Role: agent.RoleSize,
		Original: "2", Min: "1", Max: "64"}
	idle := agent.Knob{Name: "orders.max-idle", Type: agent.Integer, Pool: "orders", Role: agent.RoleIdle,
		Original: "2", Min: "0", Max: "64"}
	s.Report.Knobs = append(s.Report.Knobs, withKnobValue(size, second.PoolSize), withKnobValue(idle, 2))
}
