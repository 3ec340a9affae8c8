//go:build integration && linux

package retention_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

const plantedSecret = "planted-7f3a9c1e-secret"

func TestMain(m *testing.M) { testenv.Main(m) }

func failOnError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createLegacyModule copies the service and the agent into a module that Go 1.22 accepts.
func createLegacyModule(t *testing.T) string {
	directory := t.TempDir()
	for source, destination := range map[string]string{
		"probes/agent": "probes/agent", "test/services/retainers": "retainers", "test/retention/testdata": ".",
	} {
		failOnError(t, os.CopyFS(filepath.Join(directory, destination),
			os.DirFS(filepath.Join(testenv.FindModuleRoot(t), source))))
	}
	for _, extension := range []string{".mod", ".sum"} {
		failOnError(t, os.Rename(filepath.Join(directory, "go122"+extension), filepath.Join(directory, "go"+extension)))
	}
	return directory
}

func buildService(t *testing.T, release testenv.Release, flags ...string) string {
	if release == "" && len(flags) == 0 {
		return testenv.BuildService(t, "retainers", release)
	}
	binary := filepath.Join(t.TempDir(), "retainers")
	cmd := testenv.NewGoCommand(t, release, "build", "-trimpath", "-buildvcs=false", "-o", binary)
	cmd.Args, cmd.Dir = append(append(cmd.Args, flags...), "./retainers"),
		filepath.Join(testenv.FindModuleRoot(t), "test/services")
	if release == testenv.Go122 {
		cmd.Dir = createLegacyModule(t)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

type service struct {
	process                     *os.Process
	address, temporaryDirectory string
}

func startService(t *testing.T, binary, scenario string, count int, flags ...string) service {
	s := service{temporaryDirectory: t.TempDir()}
	cmd := exec.Command(binary, append(flags, "-scenario", scenario, "-count", strconv.Itoa(count))...)
	cmd.Env = []string{
		"WORKBENCH_WRITE_TOKEN=token", "RETAINERS_SECRET=" + plantedSecret, "TMPDIR=" + s.temporaryDirectory,
	}
	output, err := cmd.StdoutPipe()
	failOnError(t, err)
	failOnError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	failOnError(t, err)
	s.process, s.address = cmd.Process, strings.TrimSpace(line)
	return s
}

func (s service) sendRequest(t *testing.T, method, path string) string {
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.address+path, nil)
	failOnError(t, err)
	response, err := http.DefaultClient.Do(request)
	failOnError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	failOnError(t, err)
	return string(body)
}

func newWorkbenchCommand(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.BuildWorkbench(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "WORKBENCH_WRITE_TOKEN=token")
	return cmd
}

// runWorkbench returns stdout and stderr, whatever the exit code.
func runWorkbench(t *testing.T, args ...string) (stdout, stderr string) {
	var output, errorOutput strings.Builder
	cmd := newWorkbenchCommand(t, args...)
	cmd.Stdout, cmd.Stderr = &output, &errorOutput
	_ = cmd.Run()
	return output.String(), errorOutput.String()
}

func (s service) captureGraph(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "heap.graph")
	if output, err := newWorkbenchCommand(t, "heap", s.address, "-o", path, "--yes").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}

type ranking struct {
	Total int64
	Rows  []struct {
		Function string
		Cum      int64
		Path     []string
	}
}

type checkResult struct {
	Findings []struct {
		Kind, Severity string
		Retainer       struct{ Name, Function string }
	}
}

func runJSON[T ranking | checkResult](t *testing.T, args ...string) (result T) {
	t.Helper()
	stdout, stderr := runWorkbench(t, append(args, "--format", "json")...)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, stderr)
	}
	return result
}
