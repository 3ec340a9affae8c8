package cli

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/workbench/workbench/probes/agent"
)

// startTunableService serves a real agent with two custom knobs, and returns its URL and the value of "workers".
func startTunableService(t *testing.T) (url string, workerCount *atomic.Int64) {
	server, workerCount := startTunableServer(t, nil)
	return server.URL, workerCount
}

// startTunableServer starts an agent whose setters return rejection, or succeed if that is nil.
func startTunableServer(t *testing.T, rejection error) (server *httptest.Server, workerCount *atomic.Int64) {
	const token = "a-write-token-for-the-tests"
	t.Setenv("WORKBENCH_WRITE_TOKEN", token)
	a := agent.New(agent.Options{WriteToken: token, Logger: slog.New(slog.DiscardHandler)})
	for _, name := range []string{"batch", "workers"} {
		value := new(atomic.Int64)
		value.Store(2)
		workerCount = value
		agent.AddKnob(a, agent.Setting[int]{
			Name: name, Min: 1, Max: 64,
			Get: func() int { return int(value.Load()) },
			Set: func(v int) error {
				if rejection == nil {
					value.Store(int64(v))
				}
				return rejection
			},
		})
	}
	mux := http.NewServeMux()
	mux.Handle(agent.Path, a)
	server = httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server, workerCount
}

func runTune(t *testing.T, expectedExit int, expectedText string, args ...string) (stdout string) {
	t.Helper()
	var out, errs strings.Builder
	exit := run(t.Context(), append([]string{"tune"}, args...), strings.NewReader("y\n"), &out, &errs)
	if all := out.String() + errs.String(); exit != expectedExit ||
		!strings.Contains(strings.Join(strings.Fields(all), " "), expectedText) {
		t.Errorf("tune %s: exit %d, expected %d and %q in:\n%s", strings.Join(args, " "), exit, expectedExit,
			expectedText, all)
	}
	return out.String()
}

func TestTuneSetKeepUndo(t *testing.T) {
	url, workerCount := startTunableService(t)
	for _, step := range []struct {
		command     string
		exit        int
		text        string
		workerCount int64
	}{
		{"set workers=8", 2, "workers 2 → 8 workbench: cannot prompt without a terminal", 2},
		{"set workers=8 --yes --read-only", 2, "disabled by --read-only", 2},
		{"try workers=8 --yes --read-only", 2, "disabled by --read-only", 2},
		{"set workers=8 batch=99 --yes", 2, "batch=99 is outside the valid range: 1 to 64", 2},
		{"set workers --yes", 2, "is not KNOB=VALUE", 2},
		{"set workers=8 --yes --ttl 0", 2, "--ttl must be from", 2},
		{"try workers=8 --yes --ttl 5s", 2, "revert before it is evaluated", 2},
		{"keep", 2, "no trial is active", 2},
		{"set workers=8 --yes --operator ana", 0, "It reverts in", 8},
		{"list", 0, "workers 8 2 1 to 64 ana", 8},
		{"undo --operator ben", 2, "no trial belongs to operator ben", 8},
		{"undo workers --operator ben", 2, "--force", 8},
		{"undo workers --operator ben --force", 0, "Reverted: workers 8 → 2", 2},
		{"set workers=16 --yes", 0, "workers 2 → 16", 16},
		{"set batch=4 --yes", 0, "batch 2 → 4", 16},
		{"keep", 2, "several trials are active", 16},
		{"undo batch", 0, "Reverted", 16},
		{"keep", 0, "Kept until the process ends: workers 2 → 16", 16},
		{"undo workers", 2, "pass --yes", 16},
		{"undo workers --yes", 0, "workers 16 → 2", 2},
	} {
		positionalArgs := strings.Fields(step.command)
		runTune(t, step.exit, step.text, append([]string{positionalArgs[0], url}, positionalArgs[1:]...)...)
		if workerCount.Load() != step.workerCount {
			t.Fatalf("after tune %s there are %d workers", step.command, workerCount.Load())
		}
	}
}

func TestTuneListsKnobsAsJSONWithoutAToken(t *testing.T) {
	url, _ := startTunableService(t)
	t.Setenv("WORKBENCH_WRITE_TOKEN", "")
	var listed struct {
		Schema int
		Knobs  []struct{ Name, Value string }
	}
	err := json.Unmarshal([]byte(runTune(t, 0, `"name": "workers"`, "list", url, "--format", "json")), &listed)
	if err != nil || listed.Schema != 1 || listed.Knobs[0].Name != "gogc" || listed.Knobs[0].Value == "" {
		t.Errorf("got %+v, %v", listed, err)
	}
	runTune(t, 2, "set WORKBENCH_WRITE_TOKEN", "set", url, "workers=8", "--yes")
}

func TestYesFlagDoesNotAcceptRisk(t *testing.T) {
	t.Setenv("WORKBENCH_WRITE_TOKEN", "a-write-token-for-the-tests")
	var accepted atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var proposal agent.Proposal
		if json.NewDecoder(r.Body).Decode(&proposal) == nil {
			accepted.Store(proposal.AcceptRisk)
			_ = json.NewEncoder(w).Encode(agent.Reply{Change: &agent.Change{Fingerprint: proposal.Fingerprint(),
				State: agent.OnTrial}})
			return
		}
		_ = json.NewEncoder(w).Encode(agent.Report{Protocol: agent.Protocol, Instance: "a", Writable: true,
			Knobs: []agent.Knob{
				{Name: agent.MutexProfile, Type: agent.Integer, Value: "off", Risk: "it may crash"},
			}})
	}))
	defer server.Close()
	runTune(t, 2, "pass --accept-risk", "set", server.URL, "mutex-profile=10", "--yes")
	if accepted.Load() {
		t.Error("--yes accepted the risk")
	}
	runTune(t, 0, "it may crash", "set", server.URL, "mutex-profile=10", "--yes", "--accept-risk")
	if !accepted.Load() {
		t.Error("--accept-risk did not reach the agent")
	}
}

func TestTuneReportsMissingAgent(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	runTune(t, 2, "has no agent", "list", server.URL)
}

func TestTunePatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte("GOGC=100\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectState := func(expected string) {
		t.Helper()
		if actual, _ := os.ReadFile(path); string(actual) != expected {
			t.Errorf("the file holds %q", actual)
		}
	}
	runTune(t, 2, "pass --yes", "patch", path, "gogc=400")
	runTune(t, 0, "-GOGC=100 +GOGC=400", "patch", path, "gogc=400", "--dry-run", "--yes")
	runTune(t, 2, "--read-only", "patch", path, "gogc=400", "--read-only", "--yes")
	expectState("GOGC=100\n")
	runTune(t, 0, "Wrote", "patch", path, "gogc=400", "--yes")
	runTune(t, 0, "already has those values", "patch", path, "gogc=400")
	expectState("GOGC=400\n")
	runTune(t, 0, "restarts the pods. kubectl set env deploy/shop --containers=CONTAINER GOMEMLIMIT=1GiB", "patch",
		"--workload", "deploy/shop", "gomemlimit=1Gi")
	runTune(t, 0, "db.SetMaxOpenConns(16)", "patch", "orders.max-open=16")
}
