//go:build integration && unix

package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/internal/watch"
	"github.com/workbench/workbench/test/testenv"
)

// watchProcess is the real binary, running watch.
type watchProcess struct {
	*exec.Cmd
	events *bufio.Scanner
	stderr bytes.Buffer
}

func startWatch(t *testing.T, args ...string) *watchProcess {
	t.Helper()
	p := &watchProcess{Cmd: exec.CommandContext(t.Context(), testenv.BuildWorkbench(t),
		append([]string{"watch"}, args...)...)}
	stdout, err := p.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.Stderr, p.events = &p.stderr, bufio.NewScanner(stdout)
	p.events.Buffer(nil, 1<<20)
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *watchProcess) readEvent(t *testing.T) (e watch.Event) {
	t.Helper()
	if !p.events.Scan() {
		t.Fatalf("watch ended with %v: %s", p.Wait(), &p.stderr)
	}
	if err := json.Unmarshal(p.events.Bytes(), &e); err != nil {
		t.Fatalf("%v: %s", err, p.events.Bytes())
	}
	return e
}

// fetchAlertKinds returns the kind label of each active alert.
func fetchAlertKinds(t *testing.T, alertmanagerURL string) string {
	t.Helper()
	response, err := http.Get(alertmanagerURL + "/api/v2/alerts")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var alerts []struct{ Labels map[string]string }
	if err := json.NewDecoder(response.Body).Decode(&alerts); err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, alert := range alerts {
		kinds = append(kinds, alert.Labels["kind"])
	}
	return strings.Join(kinds, " ")
}

func TestWatchAlertsAndKeepsIncidentThroughKills(t *testing.T) {
	t.Parallel()
	service, alertmanager := testenv.StartService(t, testenv.Service{Scenario: "triggered-deadlock"}),
		testenv.StartAlertmanager(t)
	args := []string{service.URL, "--dir", t.TempDir(), "--alertmanager", alertmanager.URL}
	first := startWatch(t, args...)
	response, err := http.Get(service.URL + "/trigger")
	if err != nil || response.Body.Close() != nil {
		t.Fatalf("trigger the fault: %v", err)
	}
	firedEvent := first.readEvent(t)
	if firedEvent.Status != watch.Firing || firedEvent.Finding.Culprit.Function != "main.reserveStock" {
		t.Fatalf("the first event is %+v, expected an alert for main.reserveStock", firedEvent)
	}
	testenv.WaitUntil(t, "the alert in Alertmanager", func() bool {
		return fetchAlertKinds(t, alertmanager.URL) == string(firedEvent.Finding.Kind)
	})
	if err := first.Process.Kill(); err != nil || first.Wait() == nil {
		t.Fatalf("kill watch: %v", err)
	}

	listenAddress := testenv.FindFreeAddress(t)
	second := startWatch(t, append(args, "--listen", listenAddress)...)
	testenv.WaitUntil(t, "the report of the interrupted recording", func() bool {
		page, _ := os.ReadFile(strings.TrimSuffix(firedEvent.Recording, ".tar.gz") + ".html")
		return bytes.Contains(page, []byte("reserveStock"))
	})
	testenv.WaitUntil(t, "the target to be up", func() bool {
		return scrapeMetrics(t, "http://"+listenAddress)[`workbench_target_up{target="`+firedEvent.Finding.Target+`"}`] == 1
	})
	if err := syscall.Kill(service.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	down := second.readEvent(t)
	if down.Status != watch.Firing || down.Finding.Kind != watch.TargetDown {
		t.Fatalf("the next event is %+v, expected %s and no repetition", down, watch.TargetDown)
	}
	if err := second.Process.Signal(syscall.SIGTERM); err != nil || second.Wait() != nil {
		t.Fatalf("stop watch: %v: %s", err, &second.stderr)
	}
	var replayedReport report.Report
	if err := json.Unmarshal([]byte(runCommand(t, "check", down.Recording, "--format", "json").stdout),
		&replayedReport); err != nil {
		t.Fatal(err)
	}
	if len(replayedReport.Targets) != 1 || replayedReport.Targets[0].LastSeen.IsZero() {
		t.Errorf("the recording has nothing from before the kill: %+v", replayedReport.Targets)
	}
}
