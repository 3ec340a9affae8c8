package metrics

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// prometheusNames gives each Key's metric names: client_golang's first, then those of other exporters.
// OpenTelemetry's allocation counter is omitted: its exporter caches values for 15 s, which would distort the rate.
var prometheusNames = []struct {
	key   Key
	names []string
}{
	{Goroutines, []string{"go_goroutines", "go_goroutine_count", "process_runtime_go_goroutines"}},
	{RunnableGoroutines, []string{runnableMetric}},
	{SyscallGoroutines, []string{"go_sched_goroutines_not_in_go_goroutines"}},
	{GoroutinesCreatedTotal, []string{"go_sched_goroutines_created_goroutines_total"}},
	{Threads, []string{"go_threads"}},
	{GOMAXPROCS, []string{"go_sched_gomaxprocs_threads", "go_gomaxprocs", "go_maxprocs", "go_processor_limit"}},
	{NumCPU, []string{"go_cpu_count"}},
	{CPUSecondsTotal, []string{"process_cpu_seconds_total"}},
	{HeapAlloc, []string{"go_memstats_heap_alloc_bytes", "go_memstats_alloc_bytes"}},
	{HeapLive, []string{"go_gc_heap_live_bytes"}},
	{HeapGoal, []string{"go_memstats_next_gc_bytes", "go_memory_gc_goal_bytes", "go_memory_gc_goal"}},
	{HeapInUse, []string{"go_memstats_heap_inuse_bytes"}},
	{HeapIdle, []string{"go_memstats_heap_idle_bytes"}},
	{HeapReleased, []string{"go_memstats_heap_released_bytes"}},
	{StackBytes, []string{"go_memstats_stack_inuse_bytes"}},
	{SysBytes, []string{"go_memstats_sys_bytes"}},
	{RuntimeBytes, []string{reducedPrefix + "runtime_memory_bytes"}},
	{ResidentBytes, []string{"process_resident_memory_bytes"}},
	{AllocBytesTotal, []string{"go_memstats_alloc_bytes_total"}},
	{GCCyclesTotal, []string{"go_gc_duration_seconds_count"}},
	{ForcedGCCyclesTotal, []string{"go_gc_cycles_forced_gc_cycles_total", "go_gc_forced_count"}},
	{GCPauseSecondsTotal, []string{"go_gc_duration_seconds_sum"}},
	{LastGC, []string{"go_memstats_last_gc_time_seconds"}},
	{GCCPUFraction, []string{"go_memstats_gc_cpu_fraction"}},
	{ClassCPUSecondsTotal, []string{"go_cpu_classes_total_cpu_seconds_total"}},
	{ClassIdleSecondsTotal, []string{"go_cpu_classes_idle_cpu_seconds_total"}},
	{ClassGCSecondsTotal, []string{"go_cpu_classes_gc_total_cpu_seconds_total"}},
	{ClassGCIdleSecondsTotal, []string{"go_cpu_classes_gc_mark_idle_cpu_seconds_total"}},
	{GOGC, []string{"go_gc_gogc_percent", "go_config_gogc_percent", "go_config_gogc"}},
	{GOMEMLIMIT, []string{"go_gc_gomemlimit_bytes", "go_memlimit_bytes", "go_memory_limit_bytes", "go_memory_limit"}},
	{MutexWaitSecondsTotal, []string{"go_sync_mutex_wait_total_seconds_total", "go_mutex_wait_seconds_total"}},
	{OpenFDs, []string{"process_open_fds"}},
	{MaxFDs, []string{"process_max_fds"}},
	{StartTime, []string{"process_start_time_seconds"}},
}

var poolMetricNames = []struct {
	stat PoolStat
	name string
}{
	{PoolMax, "go_sql_max_open_connections"},
	{PoolInUse, "go_sql_in_use_connections"},
	{PoolIdle, "go_sql_idle_connections"},
	{PoolWaitsTotal, "go_sql_wait_count_total"},
	{PoolWaitSecondsTotal, "go_sql_wait_duration_seconds_total"},
	{PoolClosedTotal, "go_sql_max_idle_closed_total"},
}

const (
	runnableMetric     = "go_sched_goroutines_runnable_goroutines"
	runningMetric      = "go_sched_goroutines_running_goroutines"
	schedLatencyMetric = "go_sched_latencies_seconds"
	gcPausesMetric     = "go_gc_pauses_seconds"
	poolNameLabel      = "db_name"
)

// ParsePrometheus decodes a Prometheus page, in text or protobuf as contentType specifies.
func ParsePrometheus(body []byte, contentType string) (*MetricSet, error) {
	return new(Reducer).parsePage(body, contentType)
}

func (r *Reducer) parsePage(body []byte, contentType string) (*MetricSet, error) {
	page, err := readMetricsPage(body, contentType, r.RequestFamilies)
	if err != nil {
		return nil, err
	}
	set := &MetricSet{
		Values: page.readValues(),
		SchedLatency: page.readRuntimeHistogram(schedLatencyMetric, "go_schedule_duration_seconds",
			"go_schedule_duration"),
		GCPauses: page.readRuntimeHistogram("go_sched_pauses_total_gc_seconds", gcPausesMetric),
		Pools:    page.readPools(),
	}
	set.Requests, set.RequestSource = page.decodeRequests(r.previousFamilies)
	for _, info := range page.scalars["go_info"] {
		set.GoVersion = info.labels.getValue("version")
	}
	if len(set.Values) == 0 && set.Requests == nil && set.Pools == nil {
		return nil, errors.New("metrics page has no Go runtime, database or request metrics")
	}
	return set, nil
}

func (p *metricsPage) readValues() map[Key]float64 {
	values := map[Key]float64{}
	for _, m := range prometheusNames {
		for _, name := range slices.Backward(m.names) {
			if v, ok := p.readValue(name); ok {
				values[m.key] = v
			}
		}
	}
	if running, ok := p.readValue(runningMetric); ok {
		values[RunnableGoroutines] += running
	}
	p.addOpenTelemetryValues(values)
	if values[GOGC] > math.MaxInt32 {
		values[GOGC] = -1
	}
	if limit, ok := values[GOMEMLIMIT]; ok && (limit <= 0 || limit >= math.MaxInt64) {
		values[GOMEMLIMIT] = math.Inf(1)
	}
	// Some releases of client_golang export a constant 0 for the fraction.
	for _, key := range []Key{LastGC, GCCPUFraction} {
		if values[key] == 0 {
			delete(values, key)
		}
	}
	return values
}

// addOpenTelemetryValues adds the values that OpenTelemetry splits by label, unless values already has them.
func (p *metricsPage) addOpenTelemetryValues(values map[Key]float64) {
	sums := map[Key]float64{}
	for _, series := range slices.Concat(p.scalars["go_memory_used_bytes"], p.scalars["go_memory_used"]) {
		sums[RuntimeBytes] += series.value
		if series.labels.getValue("go_memory_type") == "stack" {
			sums[StackBytes] += series.value
		}
	}
	if _, found := values[SysBytes]; found {
		delete(sums, RuntimeBytes)
	}
	for _, series := range p.scalars["process_cpu_time_seconds_total"] {
		sums[CPUSecondsTotal] += series.value
	}
	for key, sum := range sums {
		if _, found := values[key]; !found {
			values[key] = sum
		}
	}
}

// readValue returns a metric that has exactly one series. Several series would be re-exported from other processes.
func (p *metricsPage) readValue(name string) (float64, bool) {
	series := p.scalars[name]
	if len(series) != 1 || math.IsNaN(series[0].value) {
		return 0, false
	}
	return series[0].value, true
}

func (p *metricsPage) readRuntimeHistogram(names ...string) Histogram {
	for _, name := range names {
		if series := p.histograms[name]; len(series) == 1 {
			return append(Histogram{}, series[0].buildHistogram()...)
		}
	}
	return nil
}

func (p *metricsPage) readPools() []PoolStats {
	byName := map[string]PoolStats{}
	var pools []PoolStats
	for _, m := range poolMetricNames {
		for _, series := range p.scalars[m.name] {
			name := series.labels.getValue(poolNameLabel)
			if _, found := byName[name]; !found {
				byName[name] = PoolStats{Name: name, Kind: profiles.SQLPool, Values: map[PoolStat]float64{}}
				pools = append(pools, byName[name])
			}
			byName[name].Values[m.stat] = series.value
		}
	}
	slices.SortFunc(pools, func(a, b PoolStats) int { return strings.Compare(a.Name, b.Name) })
	return pools
}
