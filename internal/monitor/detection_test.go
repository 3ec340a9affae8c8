package monitor

import (
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

// BenchmarkLateFault starts a fault some time after attaching to a service with many distinct, labelled stacks. It
// reports the time to the finding, and the target's extra CPU as a percentage of two cores.
// A case takes up to 260 s.
//
//	go test ./internal/monitor -run '^$' -bench LateFault -benchtime 1x -timeout 40m
func BenchmarkLateFault(b *testing.B) {
	const production = "stacks=5000,labels=5000,heap=30000,series=100000"
	for _, shape := range []struct {
		name, background string
		faultDelay       time.Duration
	}{
		{"stacks=500", "stacks=500,labels=500,heap=500", time.Minute},
		{"stacks=5000", "stacks=5000,labels=5000,heap=5000", time.Minute},
		{"production-1m", production, time.Minute},
		{"production-3m", production, 3 * time.Minute},
	} {
		for _, fault := range [][2]string{
			{"deadlock", "deadlock"}, {"pool", "pool-exhausted"}, {"leak", "goroutine-leak"},
		} {
			b.Run(shape.name+"/"+fault[0], func(b *testing.B) {
				service := testenv.StartService(b, testenv.Service{
					Scenario: "triggered-" + fault[0], Env: []string{"GOMAXPROCS=2"},
					Background: shape.background,
				})
				measureLateFault(b, service, fault[1], shape.faultDelay)
			})
		}
	}
}

func measureLateFault(b *testing.B, service *testenv.Process, findingKind string, faultDelay time.Duration) {
	const coreCount, baselineDuration, startupDuration = 2, 20 * time.Second, 10 * time.Second
	initialCPU := service.FetchRuntimeStats(b).CPU
	time.Sleep(baselineDuration)
	lastCPU, lastAt := service.FetchRuntimeStats(b).CPU, time.Now()
	baselineCores := (lastCPU - initialCPU).Seconds() / baselineDuration.Seconds()
	reportCPU := func(unit string) {
		cpu, elapsed := service.FetchRuntimeStats(b).CPU, time.Since(lastAt)
		b.ReportMetric(100*((cpu-lastCPU).Seconds()/elapsed.Seconds()-baselineCores)/coreCount, unit)
		lastCPU, lastAt = cpu, time.Now()
	}

	s := startMonitor(b, probes.Options{}, nil, service.URL)
	time.Sleep(startupDuration)
	reportCPU("startup-cpu-%")
	time.Sleep(faultDelay - startupDuration)
	response, err := http.Get(service.URL + "/trigger")
	if err != nil {
		b.Fatal(err)
	}
	response.Body.Close()
	faultAt := time.Now()
	if waitForFinding(s, findingKind, time.Minute) {
		b.ReportMetric(time.Since(faultAt).Seconds(), "finding-s")
	} else {
		// A failed benchmark prints no metrics, so this one is reported as infinite.
		b.ReportMetric(math.Inf(1), "finding-s")
	}
	reportCPU("later-cpu-%")
	b.ReportMetric(0, "ns/op")

	var profileOffsets []time.Duration
	for _, e := range s.listEvents() {
		if e.Capture != nil && e.Capture.Probe == event.Goroutines && e.Capture.Failure == nil {
			profileOffsets = append(profileOffsets, e.Time.Sub(faultAt).Round(100*time.Millisecond))
		}
	}
	b.Log("goroutine profiles, relative to the fault:", profileOffsets)
}

func waitForFinding(s *monitorFixture, kind string, timeout time.Duration) (found bool) {
	hasFinding := func(current *incident.Incident) bool {
		return slices.ContainsFunc(current.Findings, func(f diagnosis.Finding) bool { return string(f.Kind) == kind })
	}
	for deadline := time.After(timeout); ; {
		select {
		case current := <-s.Updates():
			if hasFinding(current) {
				return true
			}
		case <-deadline:
			return false
		}
	}
}
