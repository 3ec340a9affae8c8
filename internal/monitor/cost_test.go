package monitor

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

// BenchmarkCostToTarget measures, from an idle target's own runtime, the cost of probing it: as a percentage of its
// two cores during startup and in the following minute, beside our estimate, and as stop-the-world pauses.
//
//	go test ./internal/monitor -run '^$' -bench CostToTarget -benchtime 1x
func BenchmarkCostToTarget(b *testing.B) {
	const coreCount, startup, steadyDuration = 2, 10 * time.Second, time.Minute
	for _, goroutineCount := range []int{1000, 10_000, 100_000} {
		for _, trace := range []probes.TraceMode{probes.TraceOff, probes.TraceOn} {
			b.Run(fmt.Sprintf("goroutines=%d/trace=%s", goroutineCount, trace), func(b *testing.B) {
				service := startParkedService(b, goroutineCount, "")
				before := service.FetchRuntimeStats(b)
				s := startMonitor(b, probes.Options{Trace: trace}, nil, service.URL)
				time.Sleep(startup)
				afterStartup, startupEnd := service.FetchRuntimeStats(b), time.Now()
				time.Sleep(steadyDuration)
				after := service.FetchRuntimeStats(b)
				var estimatedDuration time.Duration
				for _, e := range s.listEvents() {
					if e.Capture != nil && e.Time.After(startupEnd) {
						estimatedDuration += e.Capture.Cost
					}
				}
				toPercent := func(cpu, elapsed time.Duration) float64 {
					return 100 * cpu.Seconds() / elapsed.Seconds() / coreCount
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(toPercent(afterStartup.CPU-before.CPU, startup), "startup-%")
				b.ReportMetric(toPercent(after.CPU-afterStartup.CPU, steadyDuration), "steady-%")
				b.ReportMetric(toPercent(estimatedDuration, steadyDuration), "estimated-%")
				pauses := after.OtherPauses.Since(before.OtherPauses)
				b.ReportMetric(pauses.Quantile(0.5).Seconds()*1000, "median-pause-ms")
				b.ReportMetric(pauses.Quantile(1).Seconds()*1000, "longest-pause-ms")
				b.ReportMetric(float64(s.countCaptures(event.Goroutines)), "goroutine-profiles")
			})
		}
	}
}

// BenchmarkThroughputLost compares the work that a saturated service does for each second of its CPU, in
// alternating periods with and without probes. Our own process's CPU, on the same machine, is so omitted.
//
//	go test ./internal/monitor -run '^$' -bench ThroughputLost -benchtime 8x
func BenchmarkThroughputLost(b *testing.B) {
	const period = 10 * time.Second
	for _, trace := range []probes.TraceMode{probes.TraceOff, probes.TraceOn} {
		b.Run("trace="+string(trace), func(b *testing.B) {
			service := testenv.StartService(b, testenv.Service{Scenario: "saturated"})
			measureEfficiency := func() float64 {
				before := service.FetchRuntimeStats(b)
				time.Sleep(period)
				after := service.FetchRuntimeStats(b)
				return float64(after.Jobs-before.Jobs) / (after.CPU - before.CPU).Seconds()
			}
			s := startMonitor(b, probes.Options{Trace: trace}, nil, service.URL)
			time.Sleep(period) // The startup phase has a larger budget.
			var sum, squares float64
			for b.Loop() {
				s.Pause()
				baseline := measureEfficiency()
				s.Resume()
				lostShare := 100 * (1 - measureEfficiency()/baseline)
				sum, squares = sum+lostShare, squares+lostShare*lostShare
			}
			pairs := float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(sum/pairs, "lost-%")
			b.ReportMetric(math.Sqrt((squares-sum*sum/pairs)/pairs/max(1, pairs-1)), "standard-error-%")
		})
	}
}
