//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/test/testenv"
)

func TestMetricsOnlyTargetIsObservedAndInconclusive(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "# TYPE go_goroutines gauge\ngo_goroutines 500\n# TYPE go_threads gauge\ngo_threads 7\n")
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	actual := runCommand(t, "check", server.URL+"/metrics", "--for", "1s", "--format", "json")
	var report struct {
		Verdict, Summary string
		Items            struct{ Pass int }
		Targets          []struct {
			State   string
			Metrics map[string]struct{ Value float64 }
		}
	}
	if err := json.Unmarshal([]byte(actual.stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, actual)
	}
	if actual.code != exitError || report.Verdict != "inconclusive" || report.Items.Pass != 0 ||
		!strings.Contains(report.Summary, "serves /metrics but not pprof") || report.Targets[0].State != "live" ||
		report.Targets[0].Metrics["threads"].Value != 7 {
		t.Errorf("exit code %d: %+v", actual.code, report)
	}
}

func TestReportOfKilledProcessSaysWhatCameBefore(t *testing.T) {
	t.Parallel()
	service := testenv.StartService(t, testenv.Service{Scenario: "parked", Args: []string{"700"}})
	path, name := filepath.Join(t.TempDir(), "killed.tar.gz"), strings.TrimPrefix(service.URL, "http://")
	recorder, _ := startRecording(t, path, service.URL)
	awaitEvent(t, path, "the index page of "+name, func(e event.Event) bool {
		return e.Capture != nil && e.Capture.Probe == event.Index && e.Capture.Failure == nil
	})
	_ = syscall.Kill(service.PID, syscall.SIGKILL)
	awaitEvent(t, path, "the outage", func(e event.Event) bool {
		return e.Capture != nil && e.Capture.Probe == event.Index && e.Capture.Failure != nil
	})
	_ = recorder.Process.Signal(os.Interrupt)
	_ = recorder.Wait()
	for _, format := range []string{"text", "md", "html", "json"} {
		report := strings.Join(strings.Fields(runCommand(t, "check", path, "--format", format).stdout), " ")
		for _, expected := range []string{"Goroutines 7", "If the process has exited", "workbench open FILE"} {
			if !strings.Contains(report, expected) {
				t.Errorf("the %s report lacks %q:\n%.2000s", format, expected, report)
			}
		}
	}
}
