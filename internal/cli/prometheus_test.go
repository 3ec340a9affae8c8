//go:build integration && linux

package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/test/testenv"
)

// startPprofProxy returns the URL of a second port of the process at address, which serves only pprof.
func startPprofProxy(t *testing.T, address string) string {
	backend, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/debug/pprof/", httputil.NewSingleHostReverseProxy(backend))
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestPrometheusDiscoveryTracksReplicas(t *testing.T) {
	getHost := func(url string) string { return strings.TrimPrefix(url, "http://") }
	first := getHost(testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true}).URL)
	second := getHost(testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true}).URL)
	etcd := getHost(testenv.StartEtcd(t).URL)
	list := filepath.Join(t.TempDir(), "targets.json")
	setTargets := func(target string) {
		// The job label differs from the scrape pool, as it does under the Prometheus operator.
		if err := os.WriteFile(list, fmt.Appendf(nil, `[{"targets": [%q], "labels": {"job": "shop"}}]`, target),
			0o644); err != nil {
			t.Fatal(err)
		}
	}
	setTargets(first)
	prometheus := testenv.StartPrometheusWithJobs(t,
		fmt.Sprintf(`{job_name: pool, file_sd_configs: [{files: [%q], refresh_interval: 1s}]}`, list),
		fmt.Sprintf(`{job_name: apart, static_configs: [{targets: [%q]}]}`, etcd))
	source := "prom://" + getHost(prometheus.URL)
	testenv.WaitUntil(t, "Prometheus's targets", func() bool {
		shop, _ := listOnce(t, source+"?job=shop")
		separate, _ := listOnce(t, source+"?job=apart")
		return len(shop.Replicas) == 1 && len(separate.Replicas) == 1
	})

	// This port has no /metrics, so any metrics come from the scrape URL.
	pprofHost := getHost(startPprofProxy(t, "http://"+etcd))
	_, port, _ := net.SplitHostPort(pprofHost)
	path := filepath.Join(t.TempDir(), "apart.tar.gz")
	recorder, _ := startRecording(t, path, source+"?job=apart&port="+port)
	awaitCaptures(t, path, event.Index, event.Metrics)
	awaitResponse(t, path, pprofHost)
	_ = recorder.Process.Kill()
	_ = recorder.Wait()

	path = filepath.Join(t.TempDir(), "shop.tar.gz")
	recorder, _ = startRecording(t, path, source+"?job=shop", source+"?job=prometheus")
	defer func() { _ = recorder.Process.Kill(); _ = recorder.Wait() }()
	awaitResponse(t, path, first)
	setTargets(second)
	awaitResponse(t, path, getHost(prometheus.URL))
	awaitResponse(t, path, second)
	awaitDeparture(t, path, first)

	_ = syscall.Kill(prometheus.PID, syscall.SIGKILL)
	awaitEvent(t, path, "a failed listing", func(e event.Event) bool {
		return e.Listing != nil && e.Listing.Failure != nil
	})
	awaitResponse(t, path, second)
	if actual := runCommand(t, "check", path, "--format=md"); !strings.Contains(actual.stdout,
		"still following 1 known replica") {
		t.Errorf("the report omits the discovery failure: %+v", actual)
	}
	if actual := runCommand(t, "check", path, "--redact"); !strings.Contains(actual.stdout,
		"1 known replica of [service") || strings.Contains(actual.stdout, "job=") {
		t.Errorf("the redacted report: %+v", actual)
	}
}
