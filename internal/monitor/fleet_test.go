package monitor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

// waitForFaultyReplica returns the incident once its first finding names the faulty replica and its fault.
func waitForFaultyReplica(tb testing.TB, options demo.Options) *incident.Incident {
	fleet := testenv.StartDemoFleet(tb, options)
	defer fleet.Stop()
	s := startMonitor(tb, probes.Options{}, nil, fleet.URLs()...)
	defer s.stop()
	faulty := strings.TrimPrefix(fleet.Faulty[0].URL, "http://")
	deadline := time.After(2 * time.Minute)
	for {
		select {
		case now := <-s.Updates():
			if f := now.Findings; len(f) > 0 && f[0].Target == faulty && string(f[0].Kind) == options.Scenario &&
				f[0].Severity != diagnosis.Info {
				return now
			}
		case <-deadline:
			tb.Fatalf("%s on %s never came first: %+v", options.Scenario, faulty, s.Now().Findings)
		}
	}
}

func TestFaultyReplicaIsFoundInScheduledFleet(t *testing.T) {
	now := waitForFaultyReplica(t,
		demo.Options{Scenario: "deadlock", Replicas: maxUnscheduledFleetSize + 2, Stock: true})
	if otherTargets := now.Findings[0].OtherTargets; len(otherTargets) > 0 {
		t.Errorf("healthy replicas share the finding: %v", otherTargets)
	}
}

// BenchmarkFaultyReplica times, from attaching, how long one faulty process among 20 takes to be named.
//
//	go test ./internal/monitor -run '^$' -bench Replica -benchtime 1x
func BenchmarkFaultyReplica(b *testing.B) {
	for _, scenario := range []string{"pool-exhausted", "lock-contention", "stalled-call", "gc-thrash", "wasted-cpu"} {
		b.Run(scenario, func(b *testing.B) {
			now := waitForFaultyReplica(b, demo.Options{Scenario: scenario, Replicas: 20, Stock: true})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(now.End.Sub(now.Start).Seconds(), "s")
		})
	}
}

// BenchmarkHealthyReplicas counts the warnings and failures that 20 healthy processes raise in three minutes.
func BenchmarkHealthyReplicas(b *testing.B) {
	s := startMonitor(b, probes.Options{}, nil,
		testenv.StartDemoFleet(b, demo.Options{Scenario: "healthy", Replicas: 20}).URLs()...)
	time.Sleep(3 * time.Minute)
	raisedEntries := slices.DeleteFunc(slices.Clone(s.Now().Timeline), func(e incident.Entry) bool {
		return e.Kind != incident.Raised || e.Finding.Severity == diagnosis.Info
	})
	for _, entry := range raisedEntries {
		b.Log(entry.Target, entry.Text)
	}
	b.Log("verdict:", s.Now().Verdict)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(raisedEntries)), "raised")
}
