package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"
)

// tunableFleet is a set of real agents, some of which may reject changes.
type tunableFleet struct {
	t       *testing.T
	servers []*httptest.Server
	workers []*atomic.Int64
	names   []string
}

func newTunableFleet(t *testing.T, rejections ...error) *tunableFleet {
	f := &tunableFleet{t: t}
	for _, rejection := range rejections {
		server, workerCount := startTunableServer(t, rejection)
		f.servers, f.workers, f.names = append(f.servers, server), append(f.workers, workerCount),
			append(f.names, server.Listener.Addr().String())
	}
	return f
}

// runAndCheck runs command on all replicas, and checks their worker counts. In text, $N is replica N's name.
func (f *tunableFleet) runAndCheck(command string, exit int, text, workers string) (stdout string) {
	f.t.Helper()
	for i, name := range f.names {
		text = strings.ReplaceAll(text, fmt.Sprint("$", i), name)
	}
	positionalArgs := strings.Fields(command)
	stdout = runTune(f.t, exit, text, slices.Concat(positionalArgs[:1], f.names, positionalArgs[1:])...)
	var actual []int64
	for _, w := range f.workers {
		actual = append(actual, w.Load())
	}
	if fmt.Sprint(actual) != workers {
		f.t.Fatalf("after tune %s the replicas have %v workers, expected %s", command, actual, workers)
	}
	return stdout
}

func TestTuneOnAFleet(t *testing.T) {
	f := newTunableFleet(t, nil, nil)
	t.Setenv("WORKBENCH_SKIP_CANARY", "true")
	f.runAndCheck("set workers=8 --yes --ttl 5s", 2, "revert before it is evaluated", "[2 2]")
	f.runAndCheck("set workers=8", 2, "pass --yes", "[2 2]")
	f.runAndCheck("set workers=99 --yes", 2, "valid range: 1 to 64", "[2 2]")
	f.runAndCheck("try workers=8 --yes --canary nowhere", 2, "--canary must be one of", "[2 2]")
	f.runAndCheck("set workers=8 --yes --skip-canary --read-only", 2, "--read-only", "[2 2]")
	f.runAndCheck("set workers=8 --skip-canary", 2, "workers 2 → 8", "[2 2]")
	f.runAndCheck("undo", 2, "no trial is active", "[2 2]")
	f.runAndCheck("set workers=8 --yes --skip-canary --operator ana", 0, "workers=8, on trial on 2 of 2", "[8 8]")
	f.runAndCheck("set workers=8 --yes", 0, "Every replica already has", "[8 8]")
	f.runAndCheck("list", 0, "workers 8 2 1 to 64 ana on trial all", "[8 8]")
	f.runAndCheck("undo workers --operator ben", 2, "is ana's trial", "[8 8]")
	f.runAndCheck("undo workers --operator ben --force", 0, "workers=2 on 2 of 2", "[2 2]")
	f.runAndCheck("set workers=8 --yes --skip-canary", 0, "", "[8 8]")
	f.runAndCheck("set batch=4 --yes --skip-canary", 0, "", "[8 8]")
	f.runAndCheck("keep", 2, "several trials", "[8 8]")
	f.runAndCheck("undo batch", 0, "batch=2 on 2 of 2", "[8 8]")
	f.runAndCheck("keep", 0, "workers=8, kept on 2 of 2", "[8 8]")
	f.runAndCheck("undo workers", 2, "pass --yes", "[8 8]")
	f.runAndCheck("undo workers --yes", 0, "workers=2 on 2 of 2", "[2 2]")
}

func TestTuneReportsPartialFailure(t *testing.T) {
	f := newTunableFleet(t, nil, errors.New("not during a backup"), nil, nil)
	var result struct {
		Replicas []struct {
			Target, State, Trial, Problem string
			Values                        []struct{ Knob, Value string }
		}
	}
	out := f.runAndCheck("set workers=8 --yes --skip-canary --format json", 2, "failed on 1 of 4 replicas", "[8 2 8 8]")
	if err := json.Unmarshal([]byte(out), &result); err != nil || len(result.Replicas) != 4 {
		t.Fatalf("%v in %s", err, out)
	}
	var id string
	for _, r := range result.Replicas {
		isRejected := r.Target == f.names[1]
		if isRejected != strings.Contains(r.Problem, "not during a backup") ||
			isRejected != (r.Values[0].Value == "2") ||
			isRejected != (r.State == "") {
			t.Errorf("got %+v", r)
		}
		if r.Target == f.names[0] {
			id = r.Trial
		}
	}
	f.runAndCheck("list", 0, "workers 2 2 1 to 64 $1", "[8 2 8 8]")
	runTune(t, 0, "Kept", "keep", f.names[2])
	f.servers[3].Close()
	f.runAndCheck("list --format json", 2, `"unread": [ { "target": "$3"`, "[8 2 8 8]")
	f.runAndCheck("undo "+id+" --yes", 2, "unknown on 1 of 4: $3", "[2 2 2 8]")
}

func TestTuneAcceptsTargetsFile(t *testing.T) {
	f, path := newTunableFleet(t, nil, nil), filepath.Join(t.TempDir(), "targets")
	if err := os.WriteFile(path, []byte(strings.Join(f.names, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	runTune(t, 0, "on trial on 2 of 2", "set", "--targets", path, "workers=8", "--yes", "--skip-canary")
	runTune(t, 0, "workers=2 on 2 of 2", "undo", "--targets", path, "workers")
}

func TestSplitTargets(t *testing.T) {
	for line, expected := range map[string]string{
		"shop gogc=400":                         "[shop] [gogc=400]",
		":6060 6061 gogc":                       "[:6060 6061] [gogc]",
		"prom://p:9090?job=shop a.rate=1/2":     "[prom://p:9090?job=shop] [a.rate=1/2]",
		"k8s://ns/app=shop:6060 b:1 ab2cd3ef4g": "[k8s://ns/app=shop:6060 b:1] [ab2cd3ef4g]",
		"gogc=400":                              "[] [gogc=400]",
	} {
		if actual := fmt.Sprint(splitTargets(&cobra.Command{}, strings.Fields(line))); actual != expected {
			t.Errorf("%s: got %s", line, actual)
		}
	}
}
