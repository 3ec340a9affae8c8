package metrics_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

func TestAgentReportMatchesRuntime(t *testing.T) {
	a := agent.New(agent.Options{})
	a.AddLimiter("api", agent.NewLimiter(3, 5))
	a.Middleware(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(),
		httptest.NewRequest(http.MethodGet, "/", nil))
	runtime.GC()
	var before, after runtime.MemStats
	response := httptest.NewRecorder()
	runtime.ReadMemStats(&before)
	a.ServeHTTP(response, httptest.NewRequest(http.MethodGet, agent.Path, nil))
	runtime.ReadMemStats(&after)

	report, err := metrics.ParseAgentReport(response.Body.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	v := metrics.ConvertAgentReport(report)
	for key, bounds := range map[metrics.Key][2]uint64{
		metrics.AllocBytesTotal: {before.TotalAlloc, after.TotalAlloc},
		metrics.SysBytes:        {before.Sys, after.Sys},
		metrics.GCCyclesTotal:   {uint64(before.NumGC), uint64(after.NumGC)},
	} {
		if actual := uint64(v.Values[key]); actual < bounds[0] || actual > bounds[1] {
			t.Errorf("key %d is %d, outside MemStats' %v", key, actual, bounds)
		}
	}
	// The rest come from a cgroup, the operating system or the index page.
	for key := metrics.Goroutines; key <= metrics.ReadAt; key++ {
		switch key {
		case metrics.HeapStacksTotal, metrics.RuntimeBytes, metrics.CPUQuota, metrics.ThrottlePeriodsTotal,
			metrics.ThrottledPeriodsTotal,
			metrics.ContainerMemoryLimit, metrics.ContainerMemoryUsed, metrics.ResidentBytes, metrics.OpenFDs,
			metrics.MaxFDs:
		default:
			if _, found := v.Values[key]; !found {
				t.Errorf("key %d is missing", key)
			}
		}
	}
	if v.GCPauses.Total() == 0 || v.Requests.Latency.Total() != 1 || *v.Requests.Errors != 0 {
		t.Errorf("pauses %v, requests %+v", v.GCPauses, v.Requests)
	}
	if pool := v.Pools[0]; pool.Kind != profiles.Limiter || pool.Values[metrics.PoolMax] != 3 {
		t.Errorf("pool: %+v", pool)
	}
}

func TestAgentReportOmitsUnmeasuredValues(t *testing.T) {
	report, err := metrics.ParseAgentReport([]byte(`{"protocol": 1, "instance": "a", "added_later": 1,
		"runtime": {"sched_latency": [[1000, 2000, 3], [2000, 0, 1]], "metrics": {"/gc/gogc:percent": -1, "/gc/gomemlimit:bytes": -1,
			"/gc/heap/goal:bytes": 8e18, "/gc/heap/live:bytes": 0, "/gc/cycles/total:gc-cycles": 0, "/memory/classes/heap/objects:bytes": 9}},
		"cgroup": {"version": 2, "cpu_quota": 0.5, "throttling": {"periods": 10, "throttled_periods": 0}}}`))
	if err != nil {
		t.Fatal(err)
	}
	v := metrics.ConvertAgentReport(report)
	for key, expected := range map[metrics.Key]float64{
		metrics.GOGC: -1, metrics.GOMEMLIMIT: math.Inf(1), metrics.CPUQuota: 0.5, metrics.ThrottledPeriodsTotal: 0,
	} {
		if actual, found := v.Values[key]; !found || actual != expected {
			t.Errorf("key %d is %v (found: %t), expected %v", key, actual, found, expected)
		}
	}
	for _, key := range []metrics.Key{
		metrics.HeapGoal, metrics.HeapLive, metrics.HeapInUse, metrics.RunnableGoroutines, metrics.ContainerMemoryLimit,
		metrics.OpenFDs, metrics.StartTime, metrics.GCCPUFraction,
	} {
		if actual, found := v.Values[key]; found {
			t.Errorf("key %d is %v, expected it absent", key, actual)
		}
	}
	if v.SchedLatency[0] != (metrics.Bucket{Low: 1e-6, High: 2e-6, Count: 3}) ||
		!math.IsInf(v.SchedLatency[1].High, 1) || v.Requests != nil {
		t.Errorf("latency %v, requests %v", v.SchedLatency, v.Requests)
	}
}

func TestParseAgentReportRejectsInvalidInput(t *testing.T) {
	for body, expected := range map[string]string{
		`{"runtime": "reshaped", "protocol": 2}`: "protocol 2",
		`{"status": "ok"}`:                       "invalid agent report",
		`<html>`:                                 "invalid agent report",
		`{"protocol": 1, "instance": "a", "runt`: "invalid agent report",
	} {
		if _, err := metrics.ParseAgentReport([]byte(body)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", body, err, expected)
		}
	}
}
