package cli

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type commandResult struct {
	code           int
	stdout, stderr string
}

func runCommand(t *testing.T, args ...string) commandResult {
	var stdout, stderr bytes.Buffer
	code := run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return commandResult{code, stdout.String(), stderr.String()}
}

// checkReport is the part of check's JSON that these tests read.
type checkReport struct {
	Verdict  string
	Findings []struct{ Kind, Severity, Summary string }
	Targets  []struct {
		Metrics map[string]struct {
			Value  float64
			Source string
		}
	}
}

func (o commandResult) parseReport(t *testing.T) (result checkReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &result); err != nil {
		t.Fatalf("%v: %+v", err, o)
	}
	return result
}

func writeTestFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func writeGoroutineDump(t *testing.T) string {
	var dump strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&dump, 2); err != nil {
		t.Fatal(err)
	}
	return writeTestFile(t, "dump.txt", dump.String())
}

func TestCheckExitCodes(t *testing.T) {
	t.Parallel()
	faulty := testenv.StartDemo(t, demo.Options{Scenario: "pool-exhausted", Stock: true})
	// On a loaded machine a short check may collect too few samples, so retry with longer durations.
	for _, duration := range []string{"3s", "10s", "40s"} {
		actual := runCommand(t, "check", faulty.URL, "--for", duration, "--format", "json")
		if actual.stdout == "" {
			continue
		}
		if result := actual.parseReport(t); len(result.Findings) > 0 && result.Findings[0].Kind == "pool-exhausted" {
			if actual.code != exitFindings || actual.stderr != "" {
				t.Errorf("exit code %d, and on stderr %q", actual.code, actual.stderr)
			}
			return
		}
	}
	t.Error("pool-exhausted was never the root cause")
}

func TestUsageErrorsFailFastWithHint(t *testing.T) {
	closedAddress, dump := testenv.FindFreeAddress(t), writeGoroutineDump(t)
	for expected, args := range map[string][]string{
		"ssh://HOST/localhost:": {"check", closedAddress, "--for", "1m"},
		"specify a target":      {"check"},
		"workbench check":       {closedAddress},
		"demo --serve":          {"demo"},
		"did you mean check":    {"chek", closedAddress},
		"workbench open":        {dump},
		"no such file":          {"check", "missing.pprof"},
		"not both":              {"check", dump, closedAddress},
		"is also an input":      {"check", dump, "-o", dump},
		"cannot write into":     {"check", closedAddress, "-o", filepath.Join(dump, "report.md")},
		"pass --format":         {"check", closedAddress, "-o", "report.pdf"},
		"unknown format":        {"check", closedAddress, "--format", "pdf"},
		"--for must":            {"check", closedAddress, "--for", "0s"},
		"--budget must be":      {"check", closedAddress, "--budget", "1"},
		"--trace must be":       {"check", closedAddress, "--trace", "yes"},
		"--cpus":                {"check", closedAddress, "--cpus", "0"},
		"below the minimum":     {"check", closedAddress, "--memory-limit", "512"},
		"check --help":          {"check", "--nonsense"},
	} {
		if actual := runCommand(t, args...); actual.code != exitError || actual.stdout != "" ||
			!strings.Contains(actual.stderr, expected) {
			t.Errorf("%q: got %+v, expected %q", args, actual, expected)
		}
	}
}

func TestFlagEnvironmentConfigPrecedence(t *testing.T) {
	dump := writeGoroutineDump(t)
	t.Setenv("WORKBENCH_CONFIG", writeTestFile(t, "config.yaml", "flags:\n  format: json\n  cpus: 1\n"))
	newQuota := func(args ...string) float64 {
		return runCommand(t, append([]string{"check", dump},
			args...)...).parseReport(t).Targets[0].Metrics["cpu_quota_cores"].Value
	}
	fromFile := newQuota()
	t.Setenv("WORKBENCH_CPUS", "2")
	if fromEnv, fromFlag := newQuota(), newQuota("--cpus", "3"); fromFile != 1 || fromEnv != 2 || fromFlag != 3 {
		t.Errorf("got %v, %v and %v cores", fromFile, fromEnv, fromFlag)
	}
	t.Setenv("WORKBENCH_FOR", "soon")
	if actual := runCommand(t, "check", dump); actual.code != exitError ||
		!strings.Contains(actual.stderr, "WORKBENCH_FOR") {
		t.Errorf("got %+v", actual)
	}
}

func TestOutputExtensionSelectsFormat(t *testing.T) {
	t.Setenv("WORKBENCH_FORMAT", "json")
	output := filepath.Join(t.TempDir(), "report.md")
	actual := runCommand(t, "check", writeGoroutineDump(t), "-o", output)
	if text, err := os.ReadFile(output); err != nil || !bytes.HasPrefix(text, []byte("#")) || actual.stdout != "" {
		t.Errorf("wrote %.40q, %v: %+v", text, err, actual)
	}
}

// The proxy variables are read once in a process, so this runs the binary.
func TestProxyEnvironmentVariablesApply(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no route to "+r.URL.Host, http.StatusBadGateway)
	}))
	defer proxy.Close()
	cmd := exec.Command(testenv.BuildWorkbench(t), "check", "shop.invalid:6060")
	cmd.Env = append(os.Environ(), "HTTP_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitError ||
		!bytes.Contains(output, []byte("no route to shop.invalid:6060")) {
		t.Errorf("exit code %d: %s", cmd.ProcessState.ExitCode(), output)
	}
}
