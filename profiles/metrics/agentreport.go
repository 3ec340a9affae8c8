package metrics

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
)

// ParseAgentReport decodes the agent's response. It rejects a protocol version newer than agent.Protocol.
func ParseAgentReport(body []byte) (*agent.Report, error) {
	var report agent.Report
	// A field of the wrong type does not stop decoding, so a newer protocol is still seen.
	err := json.Unmarshal(body, &report)
	switch {
	case report.Protocol > agent.Protocol:
		return nil, fmt.Errorf("agent uses protocol %d, but the newest supported is %d: upgrade workbench",
			report.Protocol, agent.Protocol)
	case err != nil:
		return nil, fmt.Errorf("invalid agent report: %w", err)
	case report.Protocol < 1 || report.Instance == "":
		return nil, errors.New("invalid agent report: protocol or instance is missing")
	}
	return &report, nil
}

// runtimeMetricNames defines each Key as a sum of runtime metrics. The memory classes sum as they do in MemStats.
var runtimeMetricNames = map[Key][]string{
	RunnableGoroutines:      {"/sched/goroutines/runnable:goroutines"},
	SyscallGoroutines:       {"/sched/goroutines/not-in-go:goroutines"},
	GoroutinesCreatedTotal:  {"/sched/goroutines-created:goroutines"},
	GOMAXPROCS:              {"/sched/gomaxprocs:threads"},
	HeapAlloc:               {"/memory/classes/heap/objects:bytes"},
	HeapLive:                {"/gc/heap/live:bytes"},
	HeapGoal:                {"/gc/heap/goal:bytes"},
	HeapInUse:               {"/memory/classes/heap/objects:bytes", "/memory/classes/heap/unused:bytes"},
	HeapIdle:                {"/memory/classes/heap/free:bytes", "/memory/classes/heap/released:bytes"},
	HeapReleased:            {"/memory/classes/heap/released:bytes"},
	StackBytes:              {"/memory/classes/heap/stacks:bytes"},
	GCRootBytes:             {"/gc/scan/stack:bytes", "/gc/scan/globals:bytes"},
	SysBytes:                {"/memory/classes/total:bytes"},
	AllocBytesTotal:         {"/gc/heap/allocs:bytes"},
	GCCyclesTotal:           {"/gc/cycles/total:gc-cycles"},
	ForcedGCCyclesTotal:     {"/gc/cycles/forced:gc-cycles"},
	ClassCPUSecondsTotal:    {"/cpu/classes/total:cpu-seconds"},
	ClassIdleSecondsTotal:   {"/cpu/classes/idle:cpu-seconds"},
	ClassGCSecondsTotal:     {"/cpu/classes/gc/total:cpu-seconds"},
	ClassGCIdleSecondsTotal: {"/cpu/classes/gc/mark/idle:cpu-seconds"},
	GOGC:                    {"/gc/gogc:percent"},
	GOMEMLIMIT:              {"/gc/gomemlimit:bytes"},
	MutexWaitSecondsTotal:   {"/sync/mutex/wait/total:seconds"},
}

var agentPoolStats = map[agent.Stat]PoolStat{
	agent.Max:              PoolMax,
	agent.InUse:            PoolInUse,
	agent.Idle:             PoolIdle,
	agent.Waiting:          PoolWaiting,
	agent.WaitsTotal:       PoolWaitsTotal,
	agent.WaitSecondsTotal: PoolWaitSecondsTotal,
	agent.AcquiredTotal:    PoolAcquiredTotal,
	agent.RejectedTotal:    PoolRejectedTotal,
	agent.ClosedTotal:      PoolClosedTotal,
}

// ConvertAgentReport returns every value in the report.
func ConvertAgentReport(report *agent.Report) *MetricSet {
	set := &MetricSet{
		Values:       convertRuntimeMetrics(report.Runtime),
		Instance:     report.Instance,
		GoVersion:    report.Build.GoVersion,
		SchedLatency: convertAgentHistogram(report.Runtime.SchedLatency),
		GCPauses:     convertAgentHistogram(report.Runtime.GCPauses),
	}
	set.Values[ReadAt] = report.Uptime
	set.setIfPositive(StartTime, float64(report.Started.UnixMilli())/1e3)
	set.setIfPositive(Goroutines, float64(report.Runtime.Goroutines))
	set.setIfPositive(Threads, float64(report.Runtime.Threads))
	set.setIfPositive(NumCPU, float64(report.Runtime.NumCPU))
	set.setIfPositive(LastGC, report.Runtime.LastGC)
	set.setSystemValues(report.Process, report.Cgroup)
	if r := report.Requests; r != nil {
		set.RequestSource.Families = "agent"
		set.Requests = convertAgentRequests(r)
	}
	for _, pool := range report.Pools {
		set.Pools = append(set.Pools, convertAgentPool(pool))
	}
	return set
}

func convertAgentRequests(r *agent.Requests) *Requests {
	latency := convertAgentHistogram(r.Latency)
	count := float64(latency.Total())
	requests := &Requests{
		Count: count, Latency: latency, SecondsTotal: r.Seconds, TimedCount: count,
		Errors: new(float64(r.Errors)), InFlight: new(float64(r.InFlight)),
	}
	for _, route := range r.Routes {
		requests.Routes = append(requests.Routes,
			Route{route.Name, *convertAgentRequests(&route.Requests), route.Stack})
	}
	slices.SortFunc(requests.Routes, compareNames)
	return requests
}

func convertRuntimeMetrics(r agent.Runtime) map[Key]float64 {
	values := map[Key]float64{GCPauseSecondsTotal: r.GCPauseSeconds}
	for key, names := range runtimeMetricNames {
		sum, isComplete := 0.0, true
		for _, name := range names {
			value, found := r.Metrics[name]
			sum, isComplete = sum+value, isComplete && found
		}
		if isComplete {
			values[key] = sum
		}
	}
	if values[GOMEMLIMIT] < 0 {
		values[GOMEMLIMIT] = math.Inf(1)
	}
	// With GOGC off and no limit the runtime reports a goal near the top of the address space.
	if values[GOGC] < 0 && math.IsInf(values[GOMEMLIMIT], 1) {
		delete(values, HeapGoal)
	}
	// Only a GC cycle measures these.
	if values[GCCyclesTotal] == 0 {
		delete(values, HeapLive)
		delete(values, GCRootBytes)
	}
	if total := values[ClassCPUSecondsTotal]; total > 0 {
		values[GCCPUFraction] = (values[ClassGCSecondsTotal] - values[ClassGCIdleSecondsTotal]) / total
	}
	return values
}

func convertAgentHistogram(buckets agent.Histogram) Histogram {
	h := make(Histogram, len(buckets))
	for i, b := range buckets {
		h[i] = Bucket{Low: float64(b[0]) / 1e9, High: float64(b[1]) / 1e9, Count: b[2]}
		if b[1] == 0 {
			h[i].High = math.Inf(1)
		}
	}
	return h
}

func convertAgentPool(pool agent.Pool) PoolStats {
	stats := PoolStats{Name: pool.Name, Kind: profiles.PoolKind(pool.Kind), Values: map[PoolStat]float64{}}
	for name, value := range pool.Stats {
		if stat, found := agentPoolStats[name]; found {
			stats.Values[stat] = value
		}
	}
	return stats
}
