//go:build integration

package cli

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"testing"
	"time"
)

func TestConfigSelectsRequestFamily(t *testing.T) {
	start := time.Now()
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		elapsed := time.Since(start).Seconds()
		fmt.Fprintf(w, "http_requests_total %f\norders_total %f\n", 1000*elapsed, 100*elapsed)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	configPath := writeTestFile(t, "config.yaml", "flags:\n  request-metric: [orders_total]\n")
	result := runCommand(t, "check", server.URL, "--config", configPath, "--for", "4s", "--format",
		"json").parseReport(t)
	throughput := result.Targets[0].Metrics["requests_per_second"].Value
	if math.Abs(throughput-100) > 50 {
		t.Errorf("throughput is %v, expected about 100", throughput)
	}
}
