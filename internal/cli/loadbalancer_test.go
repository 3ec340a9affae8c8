//go:build integration

package cli

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/test/testenv"
)

// startRoundRobinProxy returns the URL of a proxy that sends each request to the next of backendURLs.
func startRoundRobinProxy(t *testing.T, backendURLs []string) string {
	var requestCount atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			backend, _ := url.Parse(backendURLs[int(requestCount.Add(1))%len(backendURLs)]) // the URLs are valid
			request.SetURL(backend)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestCheckRecognizesLoadBalancer(t *testing.T) {
	for name, startBackend := range map[string]func(*testing.T) string{
		"pprof only": func(t *testing.T) string {
			return testenv.StartService(t, testenv.Service{Scenario: "idle-workers"}).URL
		},
		"agent": func(t *testing.T) string { return testenv.StartDemo(t, demo.Options{Scenario: "healthy"}).URL },
	} {
		t.Run(name, func(t *testing.T) {
			proxyURL := startRoundRobinProxy(t, []string{startBackend(t), startBackend(t), startBackend(t)})
			output := runCommand(t, "check", proxyURL, "--for", "12s", "--format", "json")
			result := output.parseReport(t)
			if result.Verdict != "inconclusive" || !strings.Contains(output.stdout, history.LoadBalancedMessage) ||
				strings.Contains(output.stdout, `"kind": "restart-loop"`) {
				t.Errorf("verdict %s, findings %+v", result.Verdict, result.Findings)
			}
			for _, metric := range []history.Metric{history.AllocRate, history.GCRate, history.Throughput} {
				if value, found := result.Targets[0].Metrics[string(metric)]; found {
					t.Errorf("%s is %+v across processes", metric, value)
				}
			}
		})
	}
}

func TestCheckReportsCrashLoop(t *testing.T) {
	process := testenv.StartService(t, testenv.Service{Scenario: "idle-workers"})
	targetURL := process.URL
	outputs := make(chan commandResult)
	go func() { outputs <- runCommand(t, "check", targetURL, "--for", "16s", "--format", "json") }()
	for range 3 {
		time.Sleep(3 * time.Second)
		process.Stop()
		process = testenv.StartService(t,
			testenv.Service{Scenario: "idle-workers", Listen: strings.TrimPrefix(targetURL, "http://")})
	}
	output := <-outputs
	result := output.parseReport(t)
	if result.Verdict != "fail" || len(result.Findings) == 0 || result.Findings[0].Kind != "restart-loop" ||
		strings.Contains(output.stdout, history.LoadBalancedMessage) {
		t.Errorf("verdict %s, findings %+v", result.Verdict, result.Findings)
	}
}

func TestTuneRefusesLoadBalancer(t *testing.T) {
	firstURL, firstWorkers := startTunableService(t)
	secondURL, secondWorkers := startTunableService(t)
	proxyURL := startRoundRobinProxy(t, []string{firstURL, secondURL})
	output := runCommand(t, "tune", "set", proxyURL, "workers=8", "--yes")
	if output.code == 0 || !strings.Contains(output.stderr, "several processes") ||
		firstWorkers.Load() != 2 || secondWorkers.Load() != 2 {
		t.Errorf("%+v, workers %d and %d", output, firstWorkers.Load(), secondWorkers.Load())
	}
}
