//go:build integration

package top

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/trace"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/profiles"
)

func runGoTool(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("go", append([]string{"tool"}, args...)...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go tool %v: %v\n%s", args, err, &stderr)
	}
	return output
}

var pprofRowPattern = regexp.MustCompile(
	`(?m)^ *(-?\d+)\S* +\S+% +\S+% +(-?\d+)\S* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$`)

func compareWithPprof(t *testing.T, m Measure, args ...string) {
	t.Helper()
	// Demangling stays on, as it is by default, but pprof must not look for binaries on this machine.
	t.Setenv("PPROF_BINARY_PATH", t.TempDir())
	flags := []string{"pprof", "-top", "-nodefraction=0", "-symbolize=fastlocal", "-unit=" + m.Type().Unit}
	expected, actual := map[string][2]int64{}, map[string][2]int64{}
	for _, row := range pprofRowPattern.FindAllStringSubmatch(string(runGoTool(t, append(flags, args...)...)), -1) {
		flat, _ := strconv.ParseInt(row[1], 10, 64)
		cum, _ := strconv.ParseInt(row[2], 10, 64)
		expected[row[3]] = [2]int64{flat, cum}
	}
	for _, row := range m.Profile.ListFunctionCosts(m.Column) {
		actual[row.Frame.Function] = [2]int64{row.Flat, row.Cum}
	}
	diff := cmp.Diff(expected, actual)
	if diff != "" {
		t.Errorf("%v: %s", args, diff)
	}
}

func TestFunctionsAgreeWithPprof(t *testing.T) {
	var heaps []string
	for _, f := range listCorpusFiles(t) {
		if f.kind != "pprof" {
			continue
		}
		for _, m := range listColumns(mustLoad(t, f.path, "").Profile) {
			compareWithPprof(t, m, "-sample_index="+strconv.Itoa(m.Column), f.path)
		}
		if strings.Contains(f.name, "collector_heap") {
			heaps = append(heaps, f.path)
		}
	}
	change, err := Ranking{Measure: mustLoad(t, heaps[1], ""), Base: new(mustLoad(t, heaps[0], ""))}.subtractBase()
	if err != nil {
		t.Fatal(err)
	}
	compareWithPprof(t, change, "-base="+heaps[0], heaps[1])
}

func compareWithTraceTool(t *testing.T, path string) {
	t.Helper()
	expected, err := profiles.ParseProfile(runGoTool(t, "trace", "-pprof=sched", path))
	if err != nil {
		t.Fatal(err)
	}
	actual := mustLoad(t, path, "")
	// Old traces order the goroutines that exist at the start by chance, which moves events by nanoseconds.
	difference := actual.getTotal() - expected.Total(expected.TypeIndex("delay"))
	if max(difference,
		-difference) > actual.getTotal()/10_000 || actual.getTotal() == 0 {
		t.Errorf("%s: %d ns, and go tool trace has %d", path, actual.getTotal(),
			expected.Total(expected.TypeIndex("delay")))
	}
}

func TestCorpusTracesAgreeWithGoToolTrace(t *testing.T) {
	for _, f := range listCorpusFiles(t) {
		if f.kind == "trace" {
			compareWithTraceTool(t, f.path)
		}
	}
}

func TestLongTraceAgreesWithGoToolTrace(t *testing.T) {
	var body bytes.Buffer
	if err := trace.Start(&body); err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			// This spans generations, each of which restates every goroutine's state.
			for start := time.Now(); time.Since(start) < 2500*time.Millisecond; time.Sleep(20 * time.Millisecond) {
				runtime.GC()
			}
		})
	}
	workers.Wait()
	trace.Stop()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, body.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	compareWithTraceTool(t, path)
}
