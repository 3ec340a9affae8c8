// Command deploy is one service in several builds, for comparisons. A scenario is BUILD or BUILD-double, which has twice
// the load. The build "cpu" costs a fifth more CPU per request than "base", and "latency" slows /orders by a fifth.
package main

import (
	"crypto/sha256"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/workbench/workbench/probes/agent"

	"example.com/services/harness"
)

func main() {
	scenarios := map[string]harness.Scenario{}
	for _, build := range []string{"base", "cpu", "latency"} {
		for suffix, rate := range map[string]float64{"": 20, "-double": 40} {
			scenarios[build+suffix] = harness.Scenario{
				Start: func(string) { startService(build) },
				Load: []harness.Load{
					{Path: "/orders", Rate: rate, Clients: 32}, {Path: "/search", Rate: rate, Clients: 32},
					{Path: "/users", Rate: rate, Clients: 32},
				},
			}
		}
	}
	harness.Main(scenarios)
}

func startService(build string) {
	a := agent.New(agent.Options{})
	http.Handle(agent.Path, a)
	http.Handle("GET /orders", a.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		queryOrders()
		if build == "latency" {
			queryDiscounts()
		}
	})))
	http.Handle("GET /search", a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(rankResults())
		if build == "cpu" {
			_, _ = w.Write(highlightResults())
		}
		time.Sleep(20 * time.Millisecond)
	})))
	http.Handle("GET /users", a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(verifySession())
		time.Sleep(5 * time.Millisecond)
	})))
}

func queryOrders() { time.Sleep(25*time.Millisecond + rand.N(50*time.Millisecond)) }

func queryDiscounts() { time.Sleep(10 * time.Millisecond) }

var payload = make([]byte, 4<<20)

func rankResults() []byte {
	digest := sha256.Sum256(payload[:3<<20])
	return digest[:]
}

func highlightResults() []byte {
	digest := sha256.Sum256(payload[:1250<<10])
	return digest[:]
}

func verifySession() []byte {
	digest := sha256.Sum256(payload[:2<<20])
	return digest[:]
}
