package probes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

func TestOnlyFixedReleasesAreTraced(t *testing.T) {
	for release, expected := range map[string]bool{
		"": false, "devel +abc": false, "go1.19.13": false, "go1.24.13": false, "go1.25.12": false, "go1.25.13": true,
		"go1.26rc2": false, "go1.26.5": false, "go1.26.6": true, "go1.26.8 X:nodwarf5": true,
		"go1.26.8-X:nodwarf5": true, "go1.27.2": false, "go1.27.3": true, "go1.28.1": true,
	} {
		s := newSimulation(Options{}, 200, 100).reportVersion(release).runFor(5 * time.Second)
		if isTraced := len(s.listRequests(event.Trace, 0, 5)) > 0; isTraced != expected {
			t.Errorf("%q: traced = %v", release, isTraced)
		}
	}
}

func TestCrashGuardsWithholdProbes(t *testing.T) {
	memStats, goroutines := []event.Probe{event.MemStats, event.Expvar}, []event.Probe{event.Goroutines}
	for _, c := range []struct {
		reported       string
		bounds         versionEvidence
		withheldProbes []event.Probe
	}{
		{"go1.21.4", versionEvidence{}, memStats},
		{"go1.21.4 (Red Hat 1.21.4-1.el9)", versionEvidence{}, memStats},
		{"go1.23.1 X:boringcrypto", versionEvidence{}, goroutines},
		{"go1.23.3", versionEvidence{}, nil},
		{"", versionEvidence{}, slices.Concat(memStats, goroutines)},
		{"", versionEvidence{minimum: "go1.21", maximum: "go1.22"}, memStats},
		{"", versionEvidence{minimum: "go1.22", maximum: "go1.23"}, nil},
		{"", versionEvidence{minimum: "go1.23", maximum: "go1.24"}, goroutines},
		{"", versionEvidence{minimum: "go1.23", maximum: "go1.24", lacksCoroutines: true}, nil},
		{"go1.27.3", versionEvidence{minimum: "go1.23", maximum: "go1.24"}, goroutines},
	} {
		s := newSimulation(Options{}, 100, 50).reportVersion(c.reported)
		s.bounds = c.bounds
		s.runFor(20 * time.Second)
		// Neither failed scrapes nor a restart may lift a guard.
		s.failures[event.Metrics] = newFailure(event.TimedOut, "timeout", "")
		s.runFor(20 * time.Second)
		for _, name := range slices.Concat(memStats, goroutines) {
			if withheld := len(s.listRequests(name, 0, 40)) == 0; withheld != slices.Contains(c.withheldProbes, name) {
				t.Errorf("%q, %+v: %s withheld = %v", c.reported, c.bounds, name, withheld)
			}
		}
		s.conditions.Run++
		s.runFor(20 * time.Second)
		for _, name := range c.withheldProbes {
			s.expectCount(t, name, 40, 60, 0, 0)
		}
	}
}

func TestRestartRevokesTracePermission(t *testing.T) {
	s := newSimulation(Options{}, 100, 50).reportVersion("go1.27.3").runFor(10 * time.Second)
	s.failures[event.Metrics] = newFailure(event.Absent, "404", "")
	s.conditions.Run++
	s.runFor(20 * time.Second)
	s.expectCount(t, event.Trace, 0, 10, 1, 10)
	s.expectCount(t, event.Trace, 11, 30, 0, 0)
}

func TestLongGoroutineProfilePauseIsWithheld(t *testing.T) {
	for release, maxCount := range map[string]int{"go1.18.10": 0, "go1.19.13": 20} {
		s := newSimulation(Options{}, 20_000, 100).reportVersion(release).runFor(30 * time.Second)
		s.expectCount(t, event.Goroutines, 0, 30, min(1, maxCount), maxCount)
	}
}

func TestMetricsURLIsMatchedToProcess(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	counts := map[string]int{"goroutine": 200, "threadcreate": 9, "goroutineleak": 0}
	mux.Handle("/debug/pprof/{$}", respondWithText(string(formatIndexRows(counts))))
	pprofURL := startServer(t, mux)
	for _, c := range []struct {
		page, goVersion string
		expected        processMatch
	}{
		{"go_goroutines 205\ngo_threads 9", "go1.27.5", sameProcess},
		{"go_goroutines 205\ngo_threads 10", "go1.27.5", differentProcess},
		{"go_goroutines 20\ngo_threads 9", "go1.27.5", differentProcess},
		{"go_goroutines 205\ngo_threads 9", "go1.26.8", differentProcess},
		{"go_goroutines 205", "go1.27.5", unverifiableProcess},
	} {
		page := fmt.Sprintf("%s\ngo_info{version=%q} 1\n", c.page, c.goVersion)
		fixture := startProber(t, pprofURL, Options{Metrics: startServer(t, respondWithText(page)) + "/metrics"})
		if c.expected == differentProcess {
			fixture.waitForFailure(event.Metrics, event.Malformed, "another process")
		} else {
			fixture.waitForCapture(event.Metrics, "")
		}
		if isUnknown := strings.Contains(fixture.TraceRisk(), "unknown"); isUnknown == (c.expected == sameProcess) {
			t.Errorf("%q: TraceRisk = %q", page, fixture.TraceRisk())
		}
		fixture.stop()
	}
}
