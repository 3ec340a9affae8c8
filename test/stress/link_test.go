//go:build integration && linux

package stress_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
)

func hasFailed(c *event.Capture) bool { return c.Failure != nil && c.Failure.Kind != event.Skipped }

// checkNoFindings excludes the findings that a busy machine could make true.
func checkNoFindings(t *testing.T, result incident.Target) {
	t.Helper()
	for _, finding := range result.Findings {
		if slices.Contains([]diagnosis.Kind{diagnosis.GoroutineLeak, diagnosis.Deadlock, diagnosis.MemoryLimit,
			diagnosis.PoolExhausted}, finding.Kind) {
			t.Errorf("a healthy target was diagnosed with %s: %s", finding.Kind, finding.Summary)
		}
	}
	if restarts := result.Restarts(); len(restarts) > 0 {
		t.Errorf("false restarts: %v", restarts)
	}
}

// Each fault first affects the profiles and pages, then the heartbeats too, and is then removed.
func TestFaultyLinkIsReportedAndRecovers(t *testing.T) {
	t.Parallel()
	var redirectedCount atomic.Int32
	otherServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		redirectedCount.Add(1)
	}))
	defer otherServer.Close()
	runConcurrently(t, map[string]fault{
		"reset": resetConnection, "stall": stallResponse, "stall half way": stallHalfWay, "drip": sendSlowly,
		"half a body": truncateBody, "half a body as if whole": sendHalfAsComplete, "endless body": sendEndlessBody,
		"login page": sendLoginPage, "noise": sendRandomBytes, "gzip bomb": sendGzipBomb,
		"redirect elsewhere": redirectTo(otherServer.URL), "redirect loop": redirectTo(""),
	}, func(t *testing.T, injectFault fault) {
		service := startParkedService(t, 500, "")
		link := startProxy(t, service.URL, injectFault, matchNone)
		r := startRecorder(t, link.url, "--trace", "on", "--budget", "20%", "--header",
			"X-Api-Key: for the target only")
		r.waitForCaptures(hasSucceeded, time.Time{}, event.Index, event.Goroutines, event.MemStats, event.Heap)

		r.waitForCaptures(hasFailed, link.selectFaultyRequests(matchAllButHeartbeats), event.Goroutines, event.Heap)
		r.waitForCaptures(hasFailed, link.selectFaultyRequests(matchAll), event.RoundTrip)
		r.waitForCaptures(hasSucceeded, link.selectFaultyRequests(matchNone), event.Index, event.RoundTrip,
			event.Goroutines)

		result := r.stopAndReplay()
		checkGoroutines(t, result, 500)
		checkNoFindings(t, result)
		mapped := float64(service.FetchRuntimeStats(t).Mapped)
		for _, p := range result.Series(history.HeapAlloc).Points {
			if p.Value < 100<<10 || p.Value > 4*mapped {
				t.Errorf("a heap of %v, in a process of %v", p.Value, mapped)
			}
		}
	})
	if n := redirectedCount.Load(); n > 0 {
		t.Errorf("%d requests followed a redirect to another server", n)
	}
}

// Peak memory is highest when every probe gets a faulty response from startup.
func TestOversizedResponsesStayUnderMemoryCap(t *testing.T) {
	t.Parallel()
	for name, injectFault := range map[string]fault{"endless body": sendEndlessBody, "gzip bomb": sendGzipBomb} {
		t.Run(name, func(t *testing.T) {
			r := startRecorder(t, startProxy(t, startParkedService(t, 500, "").URL, injectFault,
				matchAllButHeartbeats).url, "--trace", "on")
			r.waitForCaptures(hasFailed, time.Time{}, event.Agent, event.Metrics, event.Expvar, event.MemStats,
				event.Goroutines, event.Heap, event.CPU, event.Trace)
			if result := r.stopAndReplay(); result.Verdict == incident.OK {
				t.Errorf("the verdict is %s, with no profile read", result.Verdict)
			}
		})
	}
}

func TestUnevenDelayMakesNoWrongRate(t *testing.T) {
	t.Parallel()
	// The counter is the proxy's clock, so its true rate is 1 however busy the machine is.
	startedAt := time.Now()
	var scrapes atomic.Int32
	link := startProxy(t, startParkedService(t, 500, "").URL, func(x exchange) {
		page := fmt.Appendf(nil, "go_goroutines 505\nprocess_cpu_seconds_total %f\n", time.Since(startedAt).Seconds())
		if scrapes.Add(1)%3 == 0 {
			time.Sleep(3 * time.Second)
		}
		x.writeAndFlush(page)
	}, func(r *http.Request) bool { return r.URL.Path == "/metrics" })
	r := startRecorder(t, link.url, "--cpus", "16")
	r.waitUntil("ten scrapes", func() bool { return scrapes.Load() > 10 })
	result := r.stopAndReplay()
	rateCount := 0
	for _, p := range result.Series(history.CPU).Points {
		// By arrival times alone, the rate after each delay would be in the thousands.
		rateCount++
		if p.Value > 10 {
			t.Errorf("%v cores over %v, of 1", p.Value, p.Span)
		}
	}
	if rateCount == 0 {
		t.Error("no CPU rate was computed")
	}
}
