//go:build integration

// These tests check tuning on real processes, through the real binary. They assert nothing that noise can affect.
// The benchmarks produce the measurements in docs/performance.md.
package tuning_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/demo/loadgen"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
	"github.com/workbench/workbench/test/testenv"
)

const token = "a-write-token-for-the-tests"

func TestMain(m *testing.M) { testenv.Main(m) }

// test service is a service, and the load generator that measures it from outside.
type loadedService struct {
	url string
	loadgen.Control
}

func startDemo(t testing.TB, scenario string) loadedService {
	p := testenv.StartDemo(t, demo.Options{Scenario: scenario, WriteToken: token})
	return loadedService{p.URL, p.Control}
}

func startProgram(t testing.TB, options testenv.Service) loadedService {
	options.Program, options.Env = "tunable", append(options.Env, "WORKBENCH_WRITE_TOKEN="+token)
	return loadedService{url: testenv.StartService(t, options).URL}
}

// startPool starts a service whose pool has some connections, each good for about 48 requests a second.
func startPool(t testing.TB, kind string, connectionCount int, rate float64) loadedService {
	options := testenv.Service{Scenario: kind, Args: []string{fmt.Sprint(connectionCount)}}
	if kind == "sql" {
		options.Postgres = testenv.StartPostgreSQL(t).URL
	}
	p := startProgram(t, options)
	load := loadgen.NewLoad([]loadgen.Stream{{Path: "/work", Rate: rate, Clients: 50}})
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	load.Start(ctx, p.url)
	var err error
	p.LoadURL, err = load.ServeControl("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (p loadedService) newTuneCommand(t testing.TB, subcommand string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), testenv.BuildWorkbench(t),
		append([]string{"tune", subcommand, p.url}, args...)...)
	cmd.Env = append(os.Environ(), "WORKBENCH_WRITE_TOKEN="+token)
	return cmd
}

// runExperiment runs an experiment to its end. It may be called from any goroutine.
func (p loadedService) runExperiment(t testing.TB, settings ...string) (change event.Change, exit int) {
	var stdout, stderr bytes.Buffer
	cmd := p.newTuneCommand(t, "try", append(settings, "--yes", "--format", "json")...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	var result struct{ Change event.Change }
	if json.Unmarshal(stdout.Bytes(), &result) != nil || result.Change.Outcome == nil {
		t.Errorf("tune try gave no judgement: %v\n%s%s", err, &stdout, &stderr)
		result.Change.Outcome = &event.Outcome{}
	}
	return result.Change, cmd.ProcessState.ExitCode()
}

func (p loadedService) getKnob(t testing.TB, name string) agent.Knob {
	client, err := agentclient.New(agentclient.Config{URL: p.url + agent.Path})
	if err != nil {
		t.Error(err)
		return agent.Knob{}
	}
	report, err := client.Report(t.Context())
	if err != nil {
		t.Error(err)
		return agent.Knob{}
	}
	knob, _ := report.Knob(name)
	return knob
}

func (p loadedService) waitForKnob(t testing.TB, name, value string) {
	for deadline := time.Now().Add(2 * time.Minute); p.getKnob(t,
		name).Value != value; time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) || t.Failed() {
			t.Errorf("%s never became %s", name, value)
			return
		}
	}
}

func (p loadedService) measureLoad(t testing.TB) loadgen.Measurement {
	m, err := p.Measure(t.Context(), 5*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	return m
}
