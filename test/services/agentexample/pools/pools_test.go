package pools

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
)

// The integration tests of probes/agentclient start the servers and run these.
func serverURL(t *testing.T, variable string) string {
	url := os.Getenv(variable)
	if url == "" {
		t.Fatalf("%s must name a server that this test may use", variable)
	}
	return url
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func waitUntil(t *testing.T, description string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", description)
		}
	}
}

type service struct {
	*agent.Agent
	t      *testing.T
	client *agentclient.Client
}

func startService(t *testing.T) service {
	a := agent.New(agent.Options{WriteToken: "s3cret", Logger: slog.New(slog.DiscardHandler)})
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	return service{a, t, must(agentclient.New(agentclient.Config{URL: server.URL, Token: "s3cret", Operator: "ana"}))}
}

func (s service) proposeValue(pair string) (agent.Change, error) {
	name, value, _ := strings.Cut(pair, "=")
	return s.client.Set(s.t.Context(), s.Report(), agentclient.Request{Values: []agentclient.Value{{Name: name, Value: value}}})
}

func (s service) startTrial(pair string) (undo func()) {
	change := must(s.proposeValue(pair))
	return func() { must(s.client.Undo(s.t.Context(), change.ID)) }
}

func (s service) getStat(stat agent.Stat) float64 { return s.Report().Pools[0].Stats[stat] }

// database judges a pool by the sessions that PostgreSQL itself sees.
type database struct {
	*sql.DB
	t        *testing.T
	observer *pgx.Conn
}

func openDatabase(t *testing.T) database {
	url := serverURL(t, "POSTGRES_URL")
	d := database{must(sql.Open("pgx", url)), t, must(pgx.Connect(t.Context(), url))}
	t.Cleanup(func() {
		d.Close()
		d.observer.Close(context.Background())
	})
	return d
}

func (d database) expectSessions(sessions int, condition string) {
	d.t.Helper()
	waitUntil(d.t, "PostgreSQL has the expected sessions where "+condition, func() bool {
		var n int
		err := d.observer.QueryRow(d.t.Context(), `select count(*) from pg_stat_activity
			where backend_type = 'client backend' and pid <> pg_backend_pid() and `+condition).Scan(&n)
		return err == nil && n == sessions
	})
}

// blockQueries starts queries that wait for a lock until the returned function is called.
func (d database) blockQueries(queries int) (release func()) {
	must(d.observer.Exec(d.t.Context(), "select pg_advisory_lock(1)"))
	var group sync.WaitGroup
	failures := make([]error, queries)
	for i := range queries {
		group.Go(func() { _, failures[i] = d.Exec("select pg_advisory_xact_lock_shared(1)") })
	}
	return func() {
		must(d.observer.Exec(d.t.Context(), "select pg_advisory_unlock(1)"))
		group.Wait()
		if err := errors.Join(failures...); err != nil {
			d.t.Fatal(err)
		}
	}
}

const blocked, idle = "wait_event_type = 'Lock'", "state = 'idle'"

func TestRaisingMaxOpenServesQueriesAlreadyWaiting(t *testing.T) {
	s, db := startService(t), openDatabase(t)
	db.SetMaxOpenConns(2)
	s.AddDB("orders", db.DB, agent.DBSettings{MaxIdle: 2})
	release := db.blockQueries(10)
	db.expectSessions(2, blocked)
	waitUntil(t, "eight wait", func() bool { return s.getStat(agent.WaitsTotal) == 8 })
	undo := s.startTrial("orders.max-open=8")
	db.expectSessions(8, blocked)
	undo()
	release()

	waits := s.getStat(agent.WaitsTotal)
	release = db.blockQueries(10)
	// A ninth waits too if database/sql is still dialling for the last round.
	waitUntil(t, "eight wait again", func() bool { return s.getStat(agent.WaitsTotal) >= waits+8 })
	db.expectSessions(2, blocked)
	release()
}

func TestUndoRestoresIdleConnections(t *testing.T) {
	s, db := startService(t), openDatabase(t)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(6)
	s.AddDB("orders", db.DB, agent.DBSettings{MaxIdle: 6, MaxLifetime: -1, MaxIdleTime: -1})
	fill := func() {
		release := db.blockQueries(8)
		db.expectSessions(8, blocked)
		release()
		db.expectSessions(6, idle)
	}
	fill()
	for pair, kept := range map[string]int{
		"orders.max-open=3": 3, "orders.max-idle=1": 1, "orders.max-lifetime=1s": 0, "orders.max-idle-time=1s": 0,
	} {
		undo := s.startTrial(pair)
		db.expectSessions(kept, idle)
		undo()
		fill()
	}
	// With both ages off again, the connections outlast the second that they had on trial.
	time.Sleep(2500 * time.Millisecond)
	db.expectSessions(6, idle)
}

func TestPgxReportsButCannotResize(t *testing.T) {
	s := startService(t)
	config := must(pgxpool.ParseConfig(serverURL(t, "POSTGRES_URL")))
	config.MaxConns = 3
	pool := must(pgxpool.NewWithConfig(t.Context(), config))
	defer pool.Close()
	AddPgx(s.Agent, pool)
	defer must(pool.Acquire(t.Context())).Release()
	if s.getStat(agent.Max) != 3 || s.getStat(agent.InUse) != 1 || s.getStat(agent.AcquiredTotal) != 1 {
		t.Errorf("pools: %v", s.Report().Pools)
	}
	_, err := s.proposeValue("orders.max-open=8")
	if refusal, ok := errors.AsType[*agent.Refusal](err); !ok || refusal.Code != agent.Unknown {
		t.Errorf("resizing: %v", err)
	}
}

func TestRedisReports(t *testing.T) {
	s := startService(t)
	options := must(redis.ParseURL(serverURL(t, "REDIS_URL")))
	options.PoolSize = 3
	client := redis.NewClient(options)
	defer client.Close()
	AddRedis(s.Agent, client)
	var group sync.WaitGroup
	group.Go(func() { client.BLPop(t.Context(), 0, "jobs") })
	waitUntil(t, "one of three is in use", func() bool { return s.getStat(agent.Max) == 3 && s.getStat(agent.InUse) == 1 })
	must(client.LPush(t.Context(), "jobs", "job").Result())
	group.Wait()
	waitUntil(t, "none is in use", func() bool { return s.getStat(agent.InUse) == 0 && s.getStat(agent.AcquiredTotal) >= 2 })
}

func TestWorkersResize(t *testing.T) {
	s, w := startService(t), StartWorkers(2, 20)
	defer close(w.Jobs)
	AddWorkers(s.Agent, w)
	finish := make(chan struct{})
	defer close(finish)
	for range 20 {
		w.Jobs <- func() { <-finish }
	}
	waitUntil(t, "two run", func() bool { return s.getStat(agent.InUse) == 2 })
	knob, _ := s.Report().PoolKnob("mail", agent.RoleSize)
	undo := s.startTrial(knob.Name + "=6")
	waitUntil(t, "six run", func() bool { return s.getStat(agent.InUse) == 6 })
	undo()
	for range 6 {
		finish <- struct{}{}
	}
	waitUntil(t, "two run again", func() bool { return s.getStat(agent.InUse) == 2 && s.getStat(agent.Waiting) == 11 })
}

func TestRateLimiter(t *testing.T) {
	s, limiter := startService(t), rate.NewLimiter(10, 5)
	agent.AddRateLimiter(s.Agent, "geocoder", limiter)
	// allowed offers 1,000 events over one second of a clock that starts with a full bucket.
	clock := time.Now()
	allowed := func() (n int) {
		clock = clock.Add(time.Hour)
		for i := range 1000 {
			if limiter.AllowN(clock.Add(time.Duration(i)*time.Millisecond), 1) {
				n++
			}
		}
		return n
	}
	for pair, expected := range map[string]int{"geocoder.rate=100": 5 + 99, "geocoder.burst=50": 50 + 9} {
		undo := s.startTrial(pair)
		onTrial := allowed()
		undo()
		if undone := allowed(); onTrial != expected || undone != 5+9 {
			t.Errorf("%s allowed %d, then %d once undone", pair, onTrial, undone)
		}
	}
}
