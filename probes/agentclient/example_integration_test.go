//go:build integration

package agentclient_test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
	"github.com/workbench/workbench/test/testenv"
)

// These tests drive test/services/agentexample, which is a module of its own.

const agentImport = "github.com/workbench/workbench/probes/agent"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func getExampleDirectory(t *testing.T) string {
	return filepath.Join(testenv.FindModuleRoot(t), "test", "services", "agentexample")
}

func writeFile(t *testing.T, name string, content []byte) {
	t.Helper()
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func runCommand(t *testing.T, cmd *exec.Cmd, dir string, env ...string) {
	t.Helper()
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
}

// runGoInExample works on a copy of go.mod, so that an upgrade in the root module needs no edit there.
func runGoInExample(t *testing.T, env []string, subcommand string, args ...string) {
	t.Helper()
	tempDir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(t, filepath.Join(tempDir, name), must(os.ReadFile(filepath.Join(getExampleDirectory(t), name))))
	}
	args = append([]string{subcommand, "-mod=mod", "-modfile", filepath.Join(tempDir, "go.mod")}, args...)
	runCommand(t, exec.Command("go", args...), getExampleDirectory(t), env...)
}

func buildExample(t *testing.T) (binary string) {
	binary = filepath.Join(t.TempDir(), "example")
	runGoInExample(t, nil, "build", "-buildvcs=false", "-o", binary, ".")
	return binary
}

type example struct {
	*agentclient.Client
	listen, debug string
}

func startCommand(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	cmd.Env = append(os.Environ(), "WORKBENCH_WRITE_TOKEN="+token)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func startExample(t *testing.T, binary string) example {
	e := example{listen: testenv.FindFreeAddress(t), debug: testenv.FindFreeAddress(t)}
	startCommand(t, exec.Command(binary, "-listen", e.listen, "-debug", e.debug))
	e.Client = newTestClient(t, agentclient.Config{URL: "http://" + e.debug + agent.Path, Token: token})
	testenv.WaitUntil(t, "the example serves", func() bool {
		report, err := e.Report(t.Context())
		return err == nil && len(report.Servers) == 1
	})
	return e
}

func (e example) getKnob(t *testing.T, name string) agent.Knob {
	knob, _ := must(e.Report(t.Context())).Knob(name)
	return knob
}

func (e example) checkChangeAndUndo(t *testing.T, goVersion string) {
	for _, url := range []string{e.listen, e.debug + "/debug/pprof/", e.debug + agent.Path + "wall?seconds=1"} {
		response, err := http.Get("http://" + url)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v, %v", url, response, err)
		}
		response.Body.Close()
	}
	report := must(e.Report(t.Context()))
	if !strings.HasPrefix(report.Build.GoVersion, goVersion) || len(report.Requests.Latency) != 1 ||
		len(report.Problems) > 0 {
		t.Errorf("build %+v, requests %+v, problems %q", report.Build, report.Requests, report.Problems)
	}
	request := agentclient.Request{AcceptRisk: true, Values: []agentclient.Value{
		{Name: "gogc", Value: "250"}, {Name: "gomemlimit", Value: "200MiB"}, {Name: "gomaxprocs", Value: "1"},
		{Name: "mutex-profile", Value: "100"}, {Name: "block-profile", Value: "1ms"}, {Name: "api.limit", Value: "8"},
	}}
	change := must(e.Set(t.Context(), report, request))
	for _, v := range request.Values {
		if actual := e.getKnob(t, v.Name); actual.Value != v.Value {
			t.Errorf("on trial: %+v", actual)
		}
	}
	must(e.Undo(t.Context(), change.ID))
	for _, before := range report.Knobs {
		if actual := e.getKnob(t, before.Name); actual.Value != before.Value {
			t.Errorf("undone: %+v, expected %s", actual, before.Value)
		}
	}
}

func TestExampleImportsTheAgent(t *testing.T) {
	startExample(t, buildExample(t)).checkChangeAndUndo(t, runtime.Version())
}

// testdata/released-example is a frozen copy of the example in the first release. Do not update it.
func TestReleasedExampleBuildsAndAcceptsChange(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "released-example"))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		writeFile(t, filepath.Join(dir, name), must(os.ReadFile(filepath.Join(getExampleDirectory(t), name))))
	}
	replacement := strings.TrimSuffix(agentImport, "/probes/agent") + "=" + testenv.FindModuleRoot(t)
	runCommand(t, exec.Command("go", "mod", "edit", "-replace", replacement), dir)
	runCommand(t, exec.Command("go", "build", "-mod=mod", "-o", dir, "./..."), dir)
	startExample(t, filepath.Join(dir, "agentexample")).checkChangeAndUndo(t, runtime.Version())
}

func TestExampleWithACopyOfTheAgentOnGo122(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "third_party", "watch"), os.DirFS("../agent")); err != nil {
		t.Fatal(err)
	}
	source := must(os.ReadFile(filepath.Join(getExampleDirectory(t), "main.go")))
	writeFile(t, filepath.Join(dir, "main.go"),
		bytes.ReplaceAll(source, []byte(agentImport), []byte("shop/third_party/watch")))
	writeFile(t, filepath.Join(dir, "go.mod"),
		[]byte("module shop\n\ngo 1.22\n\nrequire github.com/felixge/fgprof v0.9.5\n"))
	runCommand(t, testenv.NewGoCommand(t, testenv.Go122, "build", "-mod=mod", "-o", "example", "."), dir)
	runCommand(t, testenv.NewGoCommand(t, testenv.Go122, "test", "-mod=mod", "./third_party/watch"), dir)

	e := startExample(t, filepath.Join(dir, "example"))
	e.checkChangeAndUndo(t, "go1.22")
	if e.getKnob(t, agent.MutexProfile).Risk == "" {
		t.Error("mutex profiling names no risk on Go 1.22")
	}
}

func TestPoolsOnRealServers(t *testing.T) {
	servers := []string{"POSTGRES_URL=" + testenv.StartPostgreSQL(t).URL, "REDIS_URL=" + testenv.StartRedis(t).URL}
	args := []string{"-count=1", "./pools"}
	if agent.New(agent.Options{}).Report().Build.Race {
		args = append(args, "-race")
	}
	runGoInExample(t, servers, "test", args...)
}

func TestTrialRevertsAfterWorkbenchIsKilled(t *testing.T) {
	e := startExample(t, buildExample(t))
	tuneCmd := exec.Command(testenv.BuildWorkbench(t), "tune", "try", e.debug, "api.limit=8", "--yes", "--measure",
		"5s", "--ttl", "20s")
	startCommand(t, tuneCmd)
	testenv.WaitUntil(t, "the trial starts", func() bool { return e.getKnob(t, "api.limit").Value == "8" })
	if err := tuneCmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	testenv.WaitUntil(t, "the limit is back", func() bool { return e.getKnob(t, "api.limit").Value == "64" })
	if changes := must(e.Report(t.Context())).Changes; len(changes) != 1 || changes[0].State != agent.Expired {
		t.Errorf("changes: %+v", changes)
	}
}

func TestDocsShowOnlyCodeFromTheExample(t *testing.T) {
	collapseWhitespace := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	var source string
	for _, name := range []string{"main.go", "pools/pools.go", "pools/workers.go"} {
		source += collapseWhitespace(must(os.ReadFile(filepath.Join(getExampleDirectory(t), name))))
	}
	page := must(os.ReadFile(filepath.Join(testenv.FindModuleRoot(t), "docs", "agent.md")))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("the page shows no Go")
	}
	for _, block := range blocks {
		if !strings.Contains(source, collapseWhitespace(block[1])) {
			t.Errorf("not in the example:\n%s", block[1])
		}
	}
}
