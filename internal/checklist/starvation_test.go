package checklist

import (
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning/tuningtest"
	"github.com/workbench/workbench/probes/agent"
)

func TestLowValuesThatWarnNameHostStarvation(t *testing.T) {
	saturation := diagnosis.Result{Findings: []diagnosis.Finding{{Kind: diagnosis.CPUSaturation,
		Severity: diagnosis.Warn, Subject: diagnosis.Subject{Name: "run queue"}}}}
	for cores, expected := range map[float64]bool{1.36: true, 3.9: false} {
		service := tuningtest.New()
		service.Report.Runtime.Metrics["/sched/goroutines/runnable:goroutines"] = 20
		service.Report.Runtime.Metrics["/sched/goroutines/running:goroutines"] = 4
		item := cpuHeadroom.evaluateItem(service.Simulate(10, tuningtest.Load{CPU: cores}).Snapshot(), saturation,
			&State{})
		if item.Status != Warn || item.Starved != expected ||
			strings.Contains(item.Detail, "host is starving") != expected {
			t.Errorf("at %v of 4 cores: status %s, starved %t, detail %q", cores, item.Status, item.Starved,
				item.Detail)
		}
	}
}

func TestLowSchedulerLatencyThatWarnsNamesHostStarvation(t *testing.T) {
	saturation := diagnosis.Result{Findings: []diagnosis.Finding{{Kind: diagnosis.CPUSaturation,
		Severity: diagnosis.Warn, Subject: diagnosis.Subject{Name: "run queue"}}}}
	for latency, expected := range map[time.Duration]bool{160 * time.Microsecond: true, 80 * time.Millisecond: false} {
		service := tuningtest.New()
		service.Report.Runtime.Metrics["/sched/goroutines/runnable:goroutines"] = 20
		service.Report.Runtime.Metrics["/sched/goroutines/running:goroutines"] = 4
		for second := range uint64(10) {
			service.Report.Runtime.SchedLatency = agent.Histogram{{uint64(latency), uint64(latency) + 1000,
				500 * (second + 1)}}
			service.Simulate(1, tuningtest.Load{CPU: 1.36})
		}
		item := schedLatency.evaluateItem(service.Snapshot(), saturation, &State{})
		if item.Status != Warn || item.Starved != expected ||
			strings.Contains(item.Detail, "host is starving") != expected {
			t.Errorf("at a p99 of %v: status %s, starved %t, detail %q", latency, item.Status, item.Starved,
				item.Detail)
		}
	}
}
