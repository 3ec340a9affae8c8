//go:build integration && linux

package retention_test

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

// scenarios has patterns for the first root with and without symbols, and for its path with DWARF.
var scenarios = []struct {
	name                     string
	count                    int
	root, strippedRoot, path string
}{
	{"global-map", 100_000, `^main\.sessionsByID$`, `^global \S+ from main\.(add|decode)Session$`,
		`^map\[int\]\*main\.session > \[value\] \*main\.session > \.payload \[\]uint8$`},
	{"static-struct", 100_000, `^main\.cache$`, `^global \S+ from main\.(cache|decode)Session$`, `^\.entries map`},
	{"goroutine-map", 100_000, `^goroutine main\.\(\*broker\)\.run$`, `^goroutine main\.\(\*broker\)\.run$`,
		`b \*main\.broker > \.pending map`},
	{"slice", 100_000, `^main\.auditLog$`, `^global \S+ from main\.(appendAuditRecord|decodeSession)$`,
		`^\[\]\*main\.session > \*main\.session`},
	{"substring", 300, `^main\.requestIDs$`, `^global \S+ from main\.readBody$`, `^\[\]string > string$`},
	{"linked-list", 1_000_000, `^main\.eventHead$`, `^global \S+ from main\.pushEvent$`,
		`^\*main\.eventNode > \.next \*main\.eventNode$`},
	{"goroutines", 300, `^goroutine main\.awaitReply$`, `^goroutine main\.awaitReply$`, `from main\.readBody$`},
	{"finalizer", 300, `^finalizer queue$`, `^finalizer queue$`, `from main\.readBody$`},
	{"metric-labels", 30_000, `^main\.requestsTotal \+ prometheus\.\w+ \(shared\)$`,
		`\(shared\) from main\.countRequest$`, `\.metricMap \*prometheus\.metricMap > \.metrics map`},
	{"shared", 100_000, `^main\.sessionsByID \+ main\.sessionsByUser \(shared\)$`,
		`\(shared\) from main\.decodeSession$`, `\*main\.session`},
}

func checkMatch(t *testing.T, description, actual, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(actual) {
		t.Errorf("%s is %q, expected a match for %s", description, actual, pattern)
	}
}

func TestRetainerComesFirst(t *testing.T) {
	for name, release := range map[string]testenv.Release{"go1.22": testenv.Go122, "current": ""} {
		binary := buildService(t, release)
		for _, isStripped := range []bool{false, true} {
			running := binary
			if isStripped {
				running = buildService(t, release, "-ldflags=-s -w")
			}
			for _, scenario := range scenarios {
				t.Run(fmt.Sprintf("%s/stripped=%v/%s", name, isStripped, scenario.name), func(t *testing.T) {
					s := startService(t, running, scenario.name, scenario.count)
					graph := s.captureGraph(t)
					plain := runJSON[ranking](t, "top", graph)
					expected := map[bool]string{false: scenario.root, true: scenario.strippedRoot}[isStripped]
					checkMatch(t, "first root", plain.Rows[0].Function, expected)
					checkLiveHeap(t, s, plain.Total)
					if isStripped && scenario.name == "slice" {
						_, stderr := runWorkbench(t, "top", graph, "--binary", running)
						checkMatch(t, "warning", stderr, `^workbench: warning: .* is stripped`)
					}
					// The unstripped link also names the roots of the stripped one.
					typed := runJSON[ranking](t, "top", graph, "--binary", binary).Rows[0]
					checkMatch(t, "first root with --binary", typed.Function, scenario.root)
					checkMatch(t, "path", strings.Join(typed.Path, " > "), scenario.path)
				})
			}
		}
	}
}

func checkLiveHeap(t *testing.T, s service, reachable int64) {
	live, err := strconv.ParseFloat(s.sendRequest(t, http.MethodGet, "/live"), 64)
	failOnError(t, err)
	deviation := float64(reachable)/live - 1
	t.Logf("reachable bytes differ from the live heap by %.3f%%", 100*deviation)
	if math.Abs(deviation) > 0.02 {
		t.Errorf("%d bytes are reachable, expected within 2%% of the live heap of %.0f", reachable, live)
	}
}

func TestSecretIsInNoOutput(t *testing.T) {
	binary := buildService(t, "")
	s := startService(t, binary, "global-map", 20_000)
	graph, dump := s.captureGraph(t), s.sendRequest(t, http.MethodPost, "/dump")
	for path, expected := range map[string]bool{graph: false, dump: true} {
		content, err := os.ReadFile(path)
		failOnError(t, err)
		if actual := strings.Contains(string(content), plantedSecret); actual != expected {
			t.Errorf("%s has the secret: %v, expected %v", path, actual, expected)
		}
		for _, command := range []string{"top text", "top json", "top folded", "top svg", "check json", "check html"} {
			name, format, _ := strings.Cut(command, " ")
			stdout, stderr := runWorkbench(t, name, path, "--binary", binary, "--format", format)
			if !strings.Contains(stdout, "main.sessionsByID") || strings.Contains(stdout+stderr, plantedSecret) {
				t.Errorf("%s of %s has the secret or lacks the retainer:\n%.500s%s", command, path, stdout, stderr)
			}
		}
	}
}

func TestTwoCapturesGiveGrowth(t *testing.T) {
	s := startService(t, buildService(t, ""), "slice", 100_000)
	before := s.captureGraph(t)
	s.sendRequest(t, http.MethodPost, "/grow")
	after := s.captureGraph(t)
	// Each entry is a session of 48 bytes, its payload of 96, its user name of 16, and a pointer.
	const expectedGrowth = 100_000 * (48 + 96 + 16 + 8)
	row := runJSON[ranking](t, "top", after, "--base", before).Rows[0]
	if row.Function != "main.auditLog" || math.Abs(float64(row.Cum)/expectedGrowth-1) > 0.05 {
		t.Errorf("first row is %+v, expected main.auditLog with about %d bytes", row, expectedGrowth)
	}
	finding := runJSON[checkResult](t, "check", before, after).Findings[0]
	if finding.Kind != "heap-leak" || finding.Severity != "warn" || finding.Retainer.Name != "main.auditLog" {
		t.Errorf("first finding is %+v, expected a heap-leak warning for main.auditLog", finding)
	}
	exported, _ := runWorkbench(t, "top", after, "--format", "pprof")
	path := filepath.Join(t.TempDir(), "retention.pprof")
	failOnError(t, os.WriteFile(path, []byte(exported), 0o600))
	checkMatch(t, "first root of the export", runJSON[ranking](t, "top", path).Rows[0].Function, `^main\.auditLog$`)
}

func TestCaptureGuards(t *testing.T) {
	s := startService(t, buildService(t, ""), "linked-list", 3_000_000)
	_, stderr := runWorkbench(t, "heap", s.address)
	checkMatch(t, "error without --yes", stderr, `(?s)Predicted pause.*Temporary file.*pass --yes`)
	_, stderr = runWorkbench(t, "top", s.captureGraph(t), "--binary", testenv.BuildWorkbench(t))
	checkMatch(t, "error for another executable", stderr, `executable does not match`)

	capture := newWorkbenchCommand(t, "heap", s.address, "--yes")
	failOnError(t, capture.Start())
	testenv.WaitUntil(t, "the dump is open and unlinked", func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.process.Pid))
		for _, descriptor := range descriptors {
			if path, _ := os.Readlink(descriptor); strings.HasSuffix(path, "(deleted)") {
				return true
			}
		}
		return false
	})
	failOnError(t, s.process.Kill())
	_ = capture.Wait() // it fails unless the download finished first
	entries, err := os.ReadDir(s.temporaryDirectory)
	if err != nil || len(entries) > 0 {
		t.Errorf("after SIGKILL the temporary directory has %v (error %v), expected nothing", entries, err)
	}
}

func TestStockPprofNamesLikelyRetainer(t *testing.T) {
	for _, test := range []struct{ scenario, rate, expectedFunction string }{
		{"slice", "20000", "main.appendAuditRecord"},
		{"goroutines", "100", "main.awaitReply"},
	} {
		t.Run(test.scenario, func(t *testing.T) {
			t.Parallel()
			s := startService(t, buildService(t, ""), test.scenario, 1, "-rate", test.rate)
			findings := runJSON[checkResult](t, "check", s.address, "--for", "25s").Findings
			for _, f := range findings {
				if f.Kind == "heap-leak" && f.Retainer.Function == test.expectedFunction {
					return
				}
			}
			t.Errorf("findings are %+v, expected a heap leak retained in %s", findings, test.expectedFunction)
		})
	}
}
