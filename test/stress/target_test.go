//go:build integration && linux

package stress_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/test/testenv"
)

func TestRestartLoop(t *testing.T) {
	t.Parallel()
	const runCount = 5
	address := testenv.FindFreeAddress(t)
	service := startParkedService(t, 500, address)
	r := startRecorder(t, address)
	for range runCount - 1 {
		// Counters must have risen for their fall to be seen.
		for range 2 {
			r.waitForCaptures(hasSucceeded, time.Now(), event.Index, event.MemStats, event.Goroutines)
		}
		service.Stop()
		r.waitForCaptures(hasFailed, time.Now(), event.Index)
		service = startParkedService(t, 500, address)
	}
	r.waitForCaptures(hasSucceeded, time.Now(), event.Index, event.MemStats, event.Goroutines)
	fileCount := testenv.CountOpenFiles(r.cmd.Process.Pid)
	result := r.stopAndReplay()
	if restartCount := len(result.Restarts()); restartCount == 0 || restartCount >= runCount {
		t.Errorf("%d restarts in %d runs", restartCount, runCount)
	}
	if !slices.ContainsFunc(result.Findings,
		func(f diagnosis.Finding) bool { return f.Kind == diagnosis.RestartLoop }) {
		t.Errorf("findings: %+v", result.Findings)
	}
	for _, p := range result.Series(history.AllocRate).Points {
		if p.Value < 0 {
			t.Errorf("a rate spans a restart: %+v", p)
		}
	}
	if fileCount > 30 {
		t.Errorf("workbench holds %d files", fileCount)
	}
}

func TestMillionGoroutines(t *testing.T) {
	const million, requiredMemory = 1_000_000, 7 << 30
	host := agent.New(agent.Options{}).Report()
	if limit := host.Cgroup; host.Process.MachineMemory < requiredMemory ||
		limit != nil && limit.MemoryLimit > 0 && limit.MemoryLimit < requiredMemory {
		t.Skipf("the test needs %d GiB of memory", requiredMemory>>30)
	}
	service := startParkedService(t, million, "")
	r := startRecorder(t, service.URL)
	r.waitForCaptures(hasSucceeded, time.Time{}, event.Index, event.Goroutines, event.Heap)
	profiledAt := time.Now()
	for range 5 {
		r.waitForCaptures(hasSucceeded, time.Now(), event.Index)
	}
	checkGoroutines(t, r.stopAndReplay(), million)
	for _, e := range r.readCaptures() {
		if probe := e.Capture.Probe; hasSucceeded(e.Capture) &&
			(probe == event.GoroutineDump || probe == event.Goroutines && e.Time.After(profiledAt)) {
			t.Errorf("the budget cannot have paid for this %s", probe)
		}
	}
	t.Logf("the target's longest pause was under %v", service.FetchRuntimeStats(t).OtherPauses.Quantile(1))
}

func TestReplicasWithMetricsPagesOf50MB(t *testing.T) {
	var page strings.Builder
	page.WriteString("go_goroutines 505\nprocess_open_fds 7\n")
	for i := 0; page.Len() < 50<<20; i++ {
		fmt.Fprintf(&page, "http_request_duration_seconds_bucket{route=\"/orders/%d\",code=\"200\",le=\"%d\"} 1\n",
			i/10, i%10+1)
	}
	body, service := []byte(page.String()), startParkedService(t, 500, "")
	var replicas []string
	for range 6 {
		link := startProxy(t, service.URL, func(x exchange) { x.writeAndFlush(body) }, func(r *http.Request) bool {
			return r.URL.Path == "/metrics"
		})
		replicas = append(replicas, link.url)
	}
	r := startRecorder(t, replicas...)
	var pages map[string]*event.Capture
	r.waitUntil("every replica's page", func() bool {
		pages = map[string]*event.Capture{}
		for _, e := range r.readCaptures() {
			if e.Capture.Probe == event.Metrics && (pages[e.Target] == nil || hasSucceeded(e.Capture)) {
				pages[e.Target] = e.Capture
			}
		}
		return len(pages) == len(replicas) && slices.ContainsFunc(slices.Collect(maps.Values(pages)), hasSucceeded)
	})
	r.stopAndReplay()
	for _, page := range pages {
		if hasSucceeded(page) && !strings.Contains(string(page.Body), "process_open_fds 7\n") {
			t.Errorf("the page was read as %q", page.Body)
		}
	}
}

func TestCPUSaturatedTarget(t *testing.T) {
	service := testenv.StartService(t,
		testenv.Service{Scenario: "spinners", Args: []string{"64"}, Env: []string{"GOMAXPROCS=2"}})
	r := startRecorder(t, service.URL)
	r.waitForCaptures(hasSucceeded, time.Time{}, event.Index, event.MemStats, event.Goroutines, event.CPU, event.Heap)
	result := r.stopAndReplay()
	checkGoroutines(t, result, 64)
	for _, p := range result.Series(history.CPU).Points {
		if p.Value > 3 {
			t.Errorf("%v cores, with GOMAXPROCS at 2", p.Value)
		}
	}
	if len(result.Restarts()) > 0 || !service.Running() {
		t.Errorf("restarts: %v\n%s", result.Restarts(), service.Log())
	}
}

func TestTwoWorkbenchesAndAnotherProfiler(t *testing.T) {
	t.Parallel()
	service := startParkedService(t, 500, "")
	recorders := []*recorder{startRecorder(t, service.URL, "--trace", "on"),
		startRecorder(t, service.URL, "--trace", "on")}
	recorders[0].waitForCaptures(func(*event.Capture) bool { return true }, time.Time{}, event.CPU)
	for _, endpoint := range []string{"profile", "trace"} {
		recorders[0].waitUntil("the other profiler's turn at "+endpoint, func() bool {
			response, err := http.Get(service.URL + "/debug/pprof/" + endpoint + "?seconds=3")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			_, err = io.Copy(io.Discard, response.Body)
			return err == nil && response.StatusCode == http.StatusOK
		})
	}
	// Each collision doubles the backoff, so repeated collisions could exceed any deadline. The first to succeed is
	// stopped first.
	isProfiled := func(r *recorder) bool {
		return r.hasCaptures(hasSucceeded, time.Time{}, event.CPU, event.Trace, event.Goroutines)
	}
	recorders[0].waitUntil("either's profiles", func() bool { return slices.ContainsFunc(recorders, isProfiled) })
	if !isProfiled(recorders[0]) {
		slices.Reverse(recorders)
	}
	for _, r := range recorders {
		r.waitUntil("its profiles", func() bool { return isProfiled(r) })
		result := r.stopAndReplay()
		checkGoroutines(t, result, 500)
		checkNoFindings(t, result)
	}
}
