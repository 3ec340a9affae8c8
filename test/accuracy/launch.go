package main

import (
	"fmt"
	"slices"
	"sync"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/test/testenv"
)

// healthyServers are the scenarios of the demo suite that are third-party servers under light load.
var healthyServers = map[string]func(testenv.TB) *testenv.Server{
	"etcd": testenv.StartEtcd, "prometheus": testenv.StartPrometheus, "caddy": testenv.StartCaddy,
}

// prepareCase builds the case's program, and starts the databases that all cases share.
func (r *runner) prepareCase(t testenv.TB, c testCase) {
	if c.suite == demoSuite {
		return
	}
	testenv.BuildService(t, c.program, c.release)
	if (c.program == "clients" || c.program == "routes") && r.postgresURL == "" {
		r.postgresURL, r.redisURL = testenv.StartPostgreSQL(t).URL, testenv.StartRedis(t).URL
	}
}

// launchCase starts the case's service, and returns the URLs to attach to.
func (r *runner) launchCase(t testenv.TB, c testCase) []string {
	if c.suite != demoSuite {
		return []string{testenv.StartService(t, testenv.Service{
			Program: c.program, Scenario: c.scenario, Go: c.release, Background: r.background,
			Postgres: r.postgresURL, Redis: r.redisURL,
			Env: []string{"GOMAXPROCS=2"}, // so that a fault has the same effect on any machine
		}).URL}
	}
	if startServer := healthyServers[c.scenario]; startServer != nil {
		return []string{startServer(t).StartLoad(t).URL}
	}
	// Only the agent can see a cgroup.
	return testenv.StartDemoFleet(t, demo.Options{Scenario: c.scenario, Stock: c.scenario != "cpu-throttling"}).URLs()
}

// scope lets a program use testenv: a fatal error unwinds to runInScope, which cleans up and returns it.
type scope struct {
	mu       sync.Mutex
	cleanups []func()
}

type fatalError struct{ error }

func (*scope) Helper() {}

func (*scope) Fatalf(format string, args ...any) { panic(fatalError{fmt.Errorf(format, args...)}) }

func (s *scope) Cleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

func runInScope(runWork func(testenv.TB) error) (err error) {
	s := &scope{}
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
		switch failure := recover().(type) {
		case nil:
		case fatalError:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	return runWork(s)
}
