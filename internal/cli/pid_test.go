//go:build integration && linux

package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/process"
	"github.com/workbench/workbench/test/testenv"
)

// listProcess runs ps for one PID. Without PIDs, ps would contact processes that the test did not start.
func listProcess(t *testing.T, pid int) process.Summary {
	t.Helper()
	actual := runCommand(t, "ps", strconv.Itoa(pid), "--format", "json")
	var listing process.Listing
	if err := json.Unmarshal([]byte(actual.stdout), &listing); err != nil || len(listing.Processes) != 1 {
		t.Fatalf("ps %d: %v: %+v", pid, err, actual)
	}
	return listing.Processes[0]
}

func TestPIDMeasuresPrometheus(t *testing.T) {
	t.Parallel()
	prometheus := testenv.StartPrometheus(t)
	summary := listProcess(t, prometheus.PID)
	if "http://"+summary.Pprof != prometheus.URL {
		t.Errorf("ps: %+v, expected pprof at %s", summary, prometheus.URL)
	}
	response, err := http.Get(prometheus.URL + "/api/v1/status/buildinfo")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var build struct{ Data struct{ GoVersion string } }
	if err := json.NewDecoder(response.Body).Decode(&build); err != nil || summary.GoVersion != build.Data.GoVersion {
		t.Errorf("ps gives %s, expected %s: %v", summary.GoVersion, build.Data.GoVersion, err)
	}

	actual := runCommand(t, "check", fmt.Sprint("pid://", prometheus.PID), "--for", "3s", "--format", "json")
	measuredMetrics, exportedMetrics := actual.parseReport(t).Targets[0].Metrics, scrapeMetrics(t, prometheus.URL)
	for metric, family := range map[string]string{
		"resident_bytes": "process_resident_memory_bytes", "max_fds": "process_max_fds", "threads": "go_threads",
	} {
		if value := measuredMetrics[metric]; value.Source != "process" ||
			math.Abs(value.Value/exportedMetrics[family]-1) > 0.35 {
			t.Errorf("%s is %+v, expected about %v from /proc", metric, value, exportedMetrics[family])
		}
	}
	if source := measuredMetrics["heap_alloc_bytes"].Source; source == "" {
		t.Errorf("the heap was not measured: %+v", actual)
	}
}

// startStrippedService runs a service with stock pprof from a deleted executable that has no symbols. It has its own
// network namespace, in which it listens on port 6060.
func startStrippedService(t *testing.T) *exec.Cmd {
	binary := filepath.Join(t.TempDir(), "stripped")
	build := testenv.NewGoCommand(t, testenv.Go127, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w",
		"-o", binary, "./plain")
	build.Dir = filepath.Join(testenv.FindModuleRoot(t), "test", "services")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	cmd := exec.Command(binary, "parked", "50")
	cmd.Env = []string{"SERVICE_ATTACHED=1", "SERVICE_LISTEN=:6060", "GOGC=150", "API_KEY=secret-value"}
	stdout, _ := cmd.StdoutPipe()
	stdin, _ := cmd.StdinPipe()
	testenv.StartInNetworkNamespace(t, cmd)
	t.Cleanup(func() { stdin.Close(); _ = cmd.Wait() })
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(binary); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func TestPIDRecordsStrippedBinaryInAnotherNamespace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("creating and entering a network namespace requires root")
	}
	t.Parallel()
	service := startStrippedService(t)
	pid := service.Process.Pid
	summary := listProcess(t, pid)
	if !strings.HasPrefix(summary.GoVersion, "go1.27.") || !strings.HasSuffix(summary.Pprof, ":6060") ||
		!summary.InOtherNetworkNamespace {
		t.Errorf("ps: %+v, expected Go 1.27 on port 6060 of another namespace", summary)
	}

	path := filepath.Join(t.TempDir(), "pid.tar.gz")
	recorder, _ := startRecording(t, path, fmt.Sprint("pid://", pid))
	// Stock pprof is traced only because the executable gives the release.
	awaitEvent(t, path, "a trace", func(e event.Event) bool {
		return e.Capture != nil && e.Capture.Probe == event.Trace && e.Capture.Failure == nil
	})
	_ = service.Process.Signal(syscall.SIGKILL)
	awaitEvent(t, path, "the exit", func(e event.Event) bool {
		return e.Capture != nil && e.Capture.Probe == event.Index && e.Capture.Failure != nil
	})
	_ = recorder.Process.Signal(os.Interrupt)
	_ = recorder.Wait()

	replay := runCommand(t, "check", path, "--format", "json")
	var report struct {
		Targets []struct {
			GoVersion    string                             `json:"go_version"`
			StaleMetrics map[string]struct{ Value float64 } `json:"stale_metrics"`
			Metrics      map[string]struct{ Value float64 }
			Error        string
		}
	}
	if err := json.Unmarshal([]byte(replay.stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, replay)
	}
	target := report.Targets[0]
	if target.GoVersion != summary.GoVersion || target.Metrics["gogc_percent"].Value != 150 ||
		target.StaleMetrics["host_cpus"].Value != float64(runtime.NumCPU()) ||
		target.Error != fmt.Sprintf("process %d (stripped) has exited", pid) {
		t.Errorf("replay: %+v", target)
	}
	for _, e := range readRecordedEvents(path) {
		if e.Capture != nil && strings.Contains(string(e.Capture.Body), "secret-value") {
			t.Errorf("the %s capture holds an environment variable", e.Capture.Probe)
		}
	}
}

func TestPSListsOnlyGoProcessesOfItsNamespace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("creating namespaces requires root")
	}
	t.Parallel()
	// The service's first line shows that it listens. The namespace ends with the shell.
	const script = `SERVICE_LISTEN=127.0.0.1:7070 "$1" parked 1 >url & until [ -s url ]; do sleep 0.05; done; "$2" ps`
	cmd := exec.Command("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script,
		"sh", testenv.BuildService(t, "plain", ""), testenv.BuildWorkbench(t))
	var output strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &output, &output
	testenv.StartInNetworkNamespace(t, cmd)
	err := cmd.Wait()
	lines := strings.Split(strings.TrimSpace(output.String()), "\n")
	if err != nil || len(lines) != 2 || !strings.Contains(lines[1], "plain") ||
		!strings.HasSuffix(lines[1], "127.0.0.1:7070") {
		t.Errorf("%v, expected a header and the service:\n%s", err, &output)
	}
}

// conda-forge's Caddy has been through patchelf, and etcd shares its port between HTTP and gRPC.
func TestPSFindsPprofOfRealServers(t *testing.T) {
	t.Parallel()
	for _, server := range []*testenv.Server{testenv.StartCaddy(t), testenv.StartEtcd(t)} {
		summary := listProcess(t, server.PID)
		if "http://"+summary.Pprof != server.URL || !strings.HasPrefix(summary.GoVersion, "go1.") {
			t.Errorf("ps: %+v, expected a Go version and pprof at %s", summary, server.URL)
		}
	}
}
