//go:build integration

package monitor

import (
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

// findHandler returns the endpoint whose handler's name ends in suffix, or nil.
func findHandler(target incident.Target, suffix string) *endpoints.Endpoint {
	for _, e := range target.Endpoints.All {
		if strings.HasSuffix(e.Handler.Function, suffix) {
			return e
		}
	}
	return nil
}

func spendsMostTimeOn(e *endpoints.Endpoint, category endpoints.Category) bool {
	return e != nil && e.Kind == endpoints.Request && e.HasTimeShares() && e.Time[0].Category == category
}

func TestHandlersBehindRouters(t *testing.T) {
	for _, router := range []string{"http1", "http2", "chi", "gin", "echo", "fasthttp", "grpc"} {
		t.Run(router, func(t *testing.T) {
			sleeping, calling := ".listOrders", ".getQuote"
			if router == "grpc" {
				sleeping, calling = ".EmptyCall", ".UnaryCall"
			}
			service := testenv.StartService(t, testenv.Service{Program: "routers", Scenario: router})
			s := startMonitor(t, probes.Options{Trace: probes.TraceOn}, nil, service.URL)
			target := s.waitUntil("both handlers", func(target incident.Target) bool {
				caller := findHandler(target, calling)
				return spendsMostTimeOn(findHandler(target, sleeping), endpoints.Sleep) &&
					spendsMostTimeOn(caller, endpoints.Network) && caller.Traced != nil &&
					caller.Traced.CompleteCount >= 5
			})
			traced := findHandler(target, calling).Traced
			if traced.MedianRoundTrips != 1 || traced.MedianDuration < 40*time.Millisecond {
				t.Errorf("%v round trips in %v, expected one in at least 40 ms", traced.MedianRoundTrips,
					traced.MedianDuration)
			}
			if stream := findHandler(target, ".FullDuplexCall"); router == "grpc" &&
				(stream == nil || stream.Kind != endpoints.Stream) {
				t.Errorf("FullDuplexCall is %+v, expected a stream", stream)
			}
		})
	}
}

// routeTruth is one route's own instrumentation in the routes service.
type routeTruth struct {
	SecondsByCategory map[endpoints.Category]float64
	Durations         []float64
}

// fetchTruth returns the timings since its previous call.
func fetchTruth(t *testing.T, url string) (expectedByRoute map[string]routeTruth) {
	response, err := http.Get(url + "/truth")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&expectedByRoute); err != nil {
		t.Fatal(err)
	}
	return expectedByRoute
}

func startRoutesService(t *testing.T, scenario string) *testenv.Process {
	return testenv.StartService(t,
		testenv.Service{Program: "routes", Scenario: scenario, Postgres: testenv.StartPostgreSQL(t).URL})
}

// observeWindow returns the endpoints and the service's own timings over one endpoints.Window.
func observeWindow(t *testing.T, scenario string) (incident.Target, map[string]routeTruth) {
	service := startRoutesService(t, scenario)
	fetchTruth(t, service.URL)
	s := startMonitor(t, probes.Options{}, nil, service.URL)
	time.Sleep(endpoints.Window)
	expectedByRoute, end := fetchTruth(t, service.URL), time.Now()
	return s.waitUntil("the window's end", func(target incident.Target) bool { return !target.At.Before(end) }),
		expectedByRoute
}

func TestTimeSharesMatchInstrumentation(t *testing.T) {
	t.Parallel()
	target, expectedByRoute := observeWindow(t, "healthy-stock")
	for route, handler := range map[string]string{
		"GET /products": ".listProducts", "GET /checkout": ".checkOut", "GET /dashboard": ".showDashboard",
	} {
		e, totalSeconds := findHandler(target, handler), 0.0
		if e == nil {
			t.Fatalf("%s is not listed", handler)
		}
		for _, seconds := range expectedByRoute[route].SecondsByCategory {
			totalSeconds += seconds
		}
		for _, share := range e.Time {
			if expected := expectedByRoute[route].SecondsByCategory[share.Category] / totalSeconds; math.Abs(share.Share-expected) > 0.1 {
				t.Errorf("%s: %s has %.2f of the time, expected %.2f", route, share.Category, share.Share, expected)
			}
		}
	}
	if e := findHandler(target, ".pollEvents"); e == nil || e.Kind != endpoints.LongPoll {
		t.Errorf("pollEvents is %+v, expected a long poll", e)
	}
}

func TestAgentRoutesMatchInstrumentation(t *testing.T) {
	t.Parallel()
	target, expectedByRoute := observeWindow(t, "healthy-agent")
	for _, route := range []string{"GET /products", "GET /checkout", "GET /dashboard"} {
		e, durations := target.Endpoints.FindEndpoint(route), expectedByRoute[route].Durations
		if e == nil || e.Traffic == nil || e.Handler.Function == "" {
			t.Fatalf("%s is %+v, expected traffic and a handler", route, e)
		}
		slices.Sort(durations)
		p99, _ := e.Traffic.Percentile(history.RequestP99)
		rateRatio := e.Traffic.Rate() * endpoints.Window.Seconds() / float64(len(durations))
		p99Ratio := p99.Value / durations[len(durations)*99/100]
		if math.Abs(rateRatio-1) > 0.02 || math.Abs(p99Ratio-1) > 0.1 {
			t.Errorf("%s: rate is %.3f and p99 is %.3f of the true value", route, rateRatio, p99Ratio)
		}
	}
}

func TestRepeatedQueryIsNamed(t *testing.T) {
	service := startRoutesService(t, "n-plus-one-agent")
	s := startMonitor(t, probes.Options{Trace: probes.TraceOn}, nil, service.URL)
	s.waitUntil("n-plus-one in loadOrderItems", func(target incident.Target) bool {
		return slices.ContainsFunc(target.Findings, func(f diagnosis.Finding) bool {
			return f.Kind == diagnosis.NPlusOne && strings.HasSuffix(f.Culprit.Function, ".loadOrderItems") &&
				slices.Equal(f.Endpoints, []string{"GET /orders"})
		})
	})
}

func TestEndpointsOfRealServers(t *testing.T) {
	for name, testCase := range map[string]struct {
		startServer func(testenv.TB) *testenv.Server
		// handler is empty where requests are too brief for a profile to show it.
		route, handler string
	}{
		"Prometheus": {testenv.StartPrometheus, "/api/v1/query", "v1.(*API).query"},
		"etcd":       {testenv.StartEtcd, "etcdserverpb.KV/Put", "Server).Put"},
		"Caddy":      {testenv.StartCaddy, "GET static_response", ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := testCase.startServer(t)
			for range 25 {
				server.StartLoad(t)
			}
			// An adapter is recognized once two of its routes have traffic.
			go func() {
				for tick := time.Tick(5 * time.Millisecond); name == "Prometheus" && t.Context().Err() == nil; <-tick {
					if response, err := http.Get(server.URL + "/api/v1/label/__name__/values"); err == nil {
						response.Body.Close()
					}
				}
			}()
			s := startMonitor(t, probes.Options{}, nil, server.URL)
			s.waitUntil("the route and its handler", func(target incident.Target) bool {
				route := target.Endpoints.FindEndpoint(testCase.route)
				return route != nil && route.Traffic != nil && findHandler(target, testCase.handler) != nil
			})
		})
	}
}
