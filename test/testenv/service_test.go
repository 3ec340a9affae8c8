package testenv

import (
	"testing"
	"time"
)

func TestServiceReportsRuntimeStatsAndStops(t *testing.T) {
	service := StartService(t, Service{Scenario: "parked", Args: []string{"2000"}})
	if stats := service.FetchRuntimeStats(t); stats.Goroutines < 2000 || stats.Goroutines > 2020 ||
		stats.HeapObjects == 0 {
		t.Errorf("runtime statistics = %+v, expected about 2000 goroutines and a heap", stats)
	}
	service.Stop()
	if service.Running() {
		t.Error("the test service outlived Stop")
	}
}

func TestHistogramOfAnInterval(t *testing.T) {
	earlier := Histogram{{time.Millisecond, 10}, {time.Minute, 1}}
	later := Histogram{{time.Millisecond, 109}, {time.Second, 1}, {time.Minute, 1}}
	interval := later.Since(earlier)
	for q, expected := range map[float64]time.Duration{0.5: time.Millisecond, 0.99: time.Millisecond, 1: time.Second} {
		if actual := interval.Quantile(q); actual != expected {
			t.Errorf("Quantile(%v) = %v, expected %v", q, actual, expected)
		}
	}
}
