package demo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/probes/agent"
)

// TestMain substitutes for "workbench demo --serve" when the demo starts this binary as a child.
func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) == "" {
		os.Exit(m.Run())
	}
	if err := Serve(context.Background(), Options{}, os.Stdout); err != nil {
		os.Exit(2)
	}
}

func startShop(t testing.TB, options Options) *Service {
	t.Helper()
	service, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(service.Stop)
	return service
}

// fetchURL returns status 0 if the request fails.
func fetchURL(url string) (status int, body []byte) {
	response, err := http.Get(url)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	body, _ = io.ReadAll(response.Body)
	return response.StatusCode, body
}

func isResponding(url string) bool {
	status, _ := fetchURL(url)
	return status != 0
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}

func killProcess(t *testing.T, pid int) {
	t.Helper()
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Kill()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestStockShopHasOnlyPprof(t *testing.T) {
	t.Parallel()
	for isStock, expectedAgentStatus := range map[bool]int{true: http.StatusNotFound, false: http.StatusOK} {
		service := startShop(t, Options{Scenario: "healthy", Stock: isStock})
		for path, expected := range map[string]int{
			"/debug/pprof/heap": http.StatusOK, agent.Path: expectedAgentStatus, "/debug/vars": http.StatusNotFound,
			"/metrics": http.StatusNotFound,
		} {
			if actual, _ := fetchURL(service.URL + path); actual != expected {
				t.Errorf("stock %v: %s responded %d, expected %d", isStock, path, actual, expected)
			}
		}
		if (service.WriteToken == "") != isStock {
			t.Errorf("stock %v: write token %q", isStock, service.WriteToken)
		}
	}
}

func TestLoadAndDownstreamsStayOutOfTheProfile(t *testing.T) {
	t.Parallel()
	_, stacks := fetchURL(startShop(t, Options{Scenario: "pool-exhausted"}).URL + "/debug/pprof/goroutine?debug=1")
	if !bytes.Contains(stacks, []byte("demo/shop")) || bytes.Contains(stacks, []byte("demo/loadgen")) ||
		bytes.Contains(stacks, []byte("ServeConn")) {
		t.Errorf("expected the shop's goroutines alone, got:\n%s", stacks)
	}
}

func TestLoadEndsWhenTheShopIsKilled(t *testing.T) {
	t.Parallel()
	service := startShop(t, Options{Scenario: "healthy"})
	if !isResponding(service.LoadURL) {
		t.Fatal("the load is not running")
	}
	killProcess(t, service.PID)
	waitUntil(t, "the load has gone", func() bool { return !isResponding(service.LoadURL) })
}

func TestDemoStopsAfterLifetime(t *testing.T) {
	t.Parallel()
	service, err := Start(t.Context(), Options{Scenario: "healthy", Lifetime: time.Second})
	if errors.Is(err, errChildExited) {
		return // On a busy machine it stopped before it was ready.
	} else if err != nil {
		t.Fatal(err)
	}
	defer service.Stop()
	waitUntil(t, "it has stopped", func() bool { return !isResponding(service.URL) && !isResponding(service.LoadURL) })
}

func TestRestartLoopReusesPort(t *testing.T) {
	t.Parallel()
	service := startShop(t, Options{Scenario: "restart-loop"})
	instances := map[string]bool{}
	waitUntil(t, "a second process answers", func() bool {
		if report, ok := readReport(service); ok {
			instances[report.Instance] = true
		}
		return len(instances) > 1
	})
}

func TestLoadIsMeasuredAndChangedWithinBounds(t *testing.T) {
	t.Parallel()
	service := startShop(t, Options{Scenario: "healthy"})
	if err := service.SetRate(t.Context(), 1e6); err == nil || !strings.Contains(err.Error(), "between") {
		t.Errorf("a million a second: %v, expected a refusal with the bounds", err)
	}
	if err := service.SetRate(t.Context(), 100); err != nil {
		t.Fatal(err)
	}
	var load Load
	waitUntil(t, "requests are answered, and none fails", func() bool {
		load, _ = service.Measure(t.Context(), 200*time.Millisecond)
		return load.Throughput > 0 && load.Errors == 0
	})
	if load.OfferedRate != 100 || load.P50 <= 0 || load.P99 < load.P50 {
		t.Errorf("load = %+v", load)
	}
}

func TestInvalidOptionsReturnErrors(t *testing.T) {
	t.Parallel()
	occupiedListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer occupiedListener.Close()
	for expected, options := range map[string]Options{
		`unknown scenario "slow"; choose one of rush-hour, healthy`: {Scenario: "slow"},
		"loopback only":                  {Listen: "0.0.0.0:0"},
		"needs a host:port":              {Listen: "6060"},
		"1 to 50 replicas, not 51":       {Replicas: 51},
		"3 to 50 replicas, not 1":        {Scenario: "replica-imbalance", Replicas: 1},
		"replica count 2, not 3":         {Replicas: 2, FaultyCount: 3},
		"positive, not -1s":              {Lifetime: -time.Second},
		occupiedListener.Addr().String(): {Listen: occupiedListener.Addr().String()},
	} {
		if _, err := Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%+v: got %v, expected %q", options, err, expected)
		}
	}
}
