// Command tunable is a service with the agent mounted, on which suggestions, experiments and the
// what-if are measured. Whoever starts it sends the load, to /work.
package main

import (
	"database/sql"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"

	_ "github.com/jackc/pgx/v5/stdlib"

	"example.com/services/harness"
	"github.com/workbench/workbench/probes/agent"
)

func main() {
	harness.Main(map[string]harness.Scenario{
		"sql":  {Start: startSQL},
		"http": {Start: startHTTP, Peer: harness.HTTPPeer},
		"heap": {Start: startHeap},
	})
}

// mountAgent adds a knob with no effect, to measure the false-positive rate of experiments.
func mountAgent() *agent.Agent {
	a := agent.New(agent.Options{WriteToken: os.Getenv("WORKBENCH_WRITE_TOKEN"), Logger: slog.New(slog.DiscardHandler)})
	var placebo atomic.Int64
	agent.AddKnob(a, agent.Setting[int]{
		Name: "placebo", Help: "has no effect", Max: 1000,
		Get: func() int { return int(placebo.Load()) },
		Set: func(v int) error { placebo.Store(int64(v)); return nil },
	})
	http.Handle(agent.Path, a)
	return a
}

func serveWork(a *agent.Agent, runWork func(*http.Request) error) {
	http.Handle("/work", a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := runWork(r); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	})))
}

// startSQL spends 20 ms of each request in PostgreSQL, on as many connections as the argument says.
func startSQL(string) {
	db, err := sql.Open("pgx", os.Getenv("SERVICE_POSTGRES"))
	harness.ExitOnError(err)
	db.SetMaxOpenConns(harness.ParseCountArgument(2))
	a := mountAgent()
	a.AddDB("orders", db, agent.DBSettings{MaxIdle: 2})
	serveWork(a, func(r *http.Request) error {
		_, err := db.ExecContext(r.Context(), "select pg_sleep(0.02)")
		return err
	})
}

// startHTTP does the same with an upstream service.
func startHTTP(peer string) {
	a, size := mountAgent(), harness.ParseCountArgument(2)
	client := &http.Client{Transport: a.AddTransport("upstream", &http.Transport{MaxConnsPerHost: size, MaxIdleConnsPerHost: size})}
	serveWork(a, func(*http.Request) error { return harness.DrainResponse(client.Get("http://" + peer + "/?wait=20ms")) })
}
