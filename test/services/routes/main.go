// Command routes is a shop with eight routes, a long poll and PostgreSQL. A scenario is FAULT-SOURCE. The fault slows
// or fails one route that has a tenth of the traffic, from two seconds before the URL is printed. The source is what
// the service offers: "stock" pprof, "metrics" as well, or the "agent" as well. /truth has the service's own timings.
package main

import (
	"database/sql"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/workbench/workbench/probes/agent"

	"example.com/services/harness"
)

const healthyPeriod = 8 * time.Second

var load = []harness.Load{
	{Path: "/products", Rate: 50, Clients: 32},
	{Path: "/checkout", Rate: 30, Clients: 32},
	{Path: "/dashboard", Rate: 30, Clients: 32},
	{Path: "/orders", Rate: 20, Clients: 32},
	{Path: "/quote", Rate: 20, Clients: 32},
	{Path: "/reserve", Rate: 20, Clients: 32},
	{Path: "/search", Rate: 20, Clients: 32},
	{Path: "/users/42", Rate: 10, Clients: 32},
	{Path: "/events", Rate: 5, Clients: 6},
}

func main() {
	scenarios := map[string]harness.Scenario{}
	for _, fault := range []string{"healthy", "n-plus-one", "downstream", "lock", "cpu", "errors"} {
		for _, source := range []string{"stock", "metrics", "agent"} {
			scenarios[fault+"-"+source] = harness.Scenario{
				Start: func(peer string) { startShop(peer, fault, source) },
				Peer:  harness.HTTPPeer, Load: load, WarmUp: healthyPeriod + 2*time.Second,
			}
		}
	}
	harness.Main(scenarios)
}

var activeFault atomic.Value

func hasFault(name string) bool { return activeFault.Load() == name }

func startShop(peer, fault, source string) {
	db, err := sql.Open("pgx", os.Getenv("SERVICE_POSTGRES"))
	harness.ExitOnError(err)
	db.SetMaxIdleConns(32)
	harness.ExitOnError(db.Ping())
	s := &shop{db: db, peer: peer, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	go s.rebuildStock()
	instrument := newInstrumentation(source)
	for pattern, handle := range map[string]func(*timings) error{
		"GET /products": s.listProducts, "GET /checkout": s.checkOut, "GET /dashboard": s.showDashboard,
		"GET /orders": s.listOrders, "GET /quote": s.getQuote, "GET /reserve": s.reserveStock,
		"GET /search": s.searchProducts, "GET /users/{id}": s.getUser, "GET /events": s.pollEvents,
	} {
		http.Handle(pattern, instrument(pattern, adaptHandler(pattern, handle)))
	}
	http.HandleFunc("/truth", serveTruth)
	time.AfterFunc(healthyPeriod, func() { activeFault.Store(fault) })
}

// newInstrumentation mounts the source's endpoint, and returns its middleware.
func newInstrumentation(source string) func(pattern string, next http.Handler) http.Handler {
	switch source {
	case "metrics":
		http.Handle("/metrics", promhttp.Handler())
		durations := promauto.NewHistogramVec(
			prometheus.HistogramOpts{Name: "http_request_duration_seconds", Buckets: prometheus.DefBuckets},
			[]string{"handler", "method", "code"})
		return func(pattern string, next http.Handler) http.Handler {
			labels := prometheus.Labels{"handler": pattern[len("GET "):]}
			return promhttp.InstrumentHandlerDuration(durations.MustCurryWith(labels), next)
		}
	case "agent":
		a := agent.New(agent.Options{})
		http.Handle(agent.Path, a)
		return func(_ string, next http.Handler) http.Handler { return a.Middleware(next) }
	}
	return func(_ string, next http.Handler) http.Handler { return next }
}
