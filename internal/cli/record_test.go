//go:build unix

package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/test/testenv"
)

// awaitCaptures polls the recording at path until it has a successful capture of each probe.
func awaitCaptures(t *testing.T, path string, probes ...event.Probe) {
	t.Helper()
	for _, probe := range probes {
		testenv.WaitUntil(t, "a capture of "+string(probe), func() bool {
			return slices.ContainsFunc(readRecordedEvents(path), func(e event.Event) bool {
				return e.Capture != nil && e.Capture.Probe == probe && e.Capture.Failure == nil
			})
		})
	}
}

func TestReplayEqualsTheLiveRun(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "incident.tar.gz")
	recorder, err := recording.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	m := monitor.New(monitor.Options{Thorough: true, Sink: recorder.Add})
	for _, options := range []demo.Options{{Scenario: "pool-exhausted"}, {Scenario: "lock-contention", Stock: true}} {
		if _, err := m.AddTarget(testenv.StartDemo(t, options).URL); err != nil {
			t.Fatal(err)
		}
	}
	var goroutines sync.WaitGroup
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer goroutines.Wait()
	defer stop()
	goroutines.Go(func() { m.Run(ctx) })
	m.SubmitEvent(event.Event{Answer: &event.Answer{Item: "supervision", Reply: event.Waived, Text: "a test"}})
	m.SubmitEvent(event.Event{Note: &event.Note{At: time.Now(), Text: "paged"}})
	awaitCaptures(t, path, event.CPU, event.Heap, event.Agent)
	for len(m.Now().Findings) == 0 && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
	stop()
	goroutines.Wait()
	if recorder.Close() != nil || len(m.Now().Findings) == 0 {
		t.Fatalf("no finding, or %v", recorder.Status().Err)
	}
	for _, format := range []report.Format{report.JSON, report.Markdown} {
		var liveOutput strings.Builder
		if err := report.Write(&liveOutput, m.Now(), report.Options{Format: format}); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(liveOutput.String(),
			runCommand(t, "check", path, "--format", string(format)).stdout); diff != "" {
			t.Errorf("the replay's %s differs:\n%s", format, diff)
		}
	}
}

func startRecording(t *testing.T, path string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.BuildWorkbench(t),
		append([]string{"record", "-o", path, "--for", "5m"}, args...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, &output
}

func TestRecordingIsReadableDuringWriteAndAfterKill(t *testing.T) {
	t.Parallel()
	service, path := testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true}),
		filepath.Join(t.TempDir(), "incident.tar.gz")
	cmd, _ := startRecording(t, path, service.URL)
	awaitCaptures(t, path, event.Index, event.Goroutines, event.Heap)
	if actual := runCommand(t, "check", path, "--format", "json"); len(actual.parseReport(t).Targets) != 1 {
		t.Errorf("while it is written: %+v", actual)
	}
	if actual := runCommand(t, "record", service.URL, "-o", path); actual.code != exitError ||
		!strings.Contains(actual.stderr, "another workbench") {
		t.Errorf("a second recorder: %+v", actual)
	}
	before := readRecordedEvents(path)
	if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil {
		t.Fatalf("kill recorder: %v", err)
	}
	if after := readRecordedEvents(path); len(after) < len(before) ||
		!cmp.Equal(before, after[:len(before)], cmp.Comparer(bytes.Equal)) {
		t.Errorf("%d events before the kill, and %d after", len(before), len(after))
	}
	if actual := runCommand(t, "check", path); !strings.Contains(actual.stdout, "Checklist") {
		t.Errorf("after the kill: %+v", actual)
	}

	actual := runCommand(t, "record", "127.0.0.1:not-a-port", "-o", path)
	if actual.code != exitError || len(readRecordedEvents(path)) < len(before) {
		t.Errorf("a mistyped target touched the file: %+v", actual)
	}
	actual = runCommand(t, "record", service.URL, "-o", path, "--for", "100ms")
	if files, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*")); len(files) != 2 ||
		!strings.Contains(actual.stderr, "Kept the earlier") {
		t.Errorf("recording again left %v: %+v", files, actual)
	}
}

// startSecretExposingProxy proxies a real service, and inserts secret in every endpoint that can expose one.
func startSecretExposingProxy(t *testing.T, secret string) *url.URL {
	backend, err := url.Parse(testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true}).URL)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/", &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(backend) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	mux.HandleFunc("/debug/pprof/cmdline", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "shop\x00--db-password=%[1]s\x00--api-token\x00%[1]s\x00--dsn=postgres://shop:%[1]s@db/shop",
			secret)
	})
	mux.HandleFunc("/debug/vars", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"cmdline":["shop","--secret=%[1]s"],"config":{"key":%[1]q},"memstats":{"HeapAlloc":1000,"NextGC":2000,"Sys":9000,"NumGC":1}}`, secret)
	})
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "go_goroutines 9\nconfig_info{token=%q} 1\n", secret)
	})
	mux.HandleFunc("/debug/pprof/block", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "refused "+r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"), http.StatusForbidden)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: url.UserPassword("ops", secret)}
}

func TestSecretsAreScrubbedFromAllOutput(t *testing.T) {
	t.Parallel()
	const secret = "plantedzebra"
	path := filepath.Join(t.TempDir(), "incident.tar.gz")
	cmd, output := startRecording(t, path, startSecretExposingProxy(t, secret).String(), "--header",
		"X-Api-Key: "+secret)
	awaitCaptures(t, path, event.Cmdline, event.Expvar, event.Metrics, event.Goroutines, event.Heap)
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil || cmd.Wait() != nil {
		t.Fatalf("%v: %s", err, output)
	}
	unpackedData, err := exec.Command("tar", "-xvOf", path).CombinedOutput()
	if err != nil || !bytes.Contains(unpackedData, []byte("--db-password")) {
		t.Fatalf("tar: %v: %.300s", err, unpackedData)
	}
	written := map[string]string{"the recording": string(unpackedData), "the output": output.String()}
	for _, format := range []string{"text", "json", "md", "html"} {
		written[format] = runCommand(t, "check", path, "--format", format).stdout
	}
	for name, text := range written {
		if text == "" || strings.Contains(text, secret) ||
			strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("ops:"+secret))) {
			t.Errorf("%s is empty or holds the secret", name)
		}
	}
}

func TestRecordingAsFileArgument(t *testing.T) {
	t.Parallel()
	const recorded = "../recording/testdata/version1.tar.gz"
	data, err := os.ReadFile(recorded)
	if err != nil {
		t.Fatal(err)
	}
	var pipedOutput, stderr strings.Builder
	code := run(t.Context(), []string{"check", "-"}, bytes.NewReader(data), &pipedOutput, &stderr)
	if code != exitFindings || pipedOutput.String() != runCommand(t, "check", recorded).stdout {
		t.Errorf("through a pipe: exit %d, %s", code, &stderr)
	}
	if actual := runCommand(t, "check", writeTestFile(t, "cut", string(data[:len(data)*3/4])), "--format",
		"md"); !strings.Contains(actual.stdout, "truncated") || !strings.Contains(actual.stderr, "truncated") {
		t.Errorf("a truncated recording has no notice: %+v", actual)
	}
	for expected, args := range map[string][]string{
		"only with other recording files":   {"check", recorded, writeGoroutineDump(t)},
		"before its first complete capture": {"check", writeTestFile(t, "stub", string(data[:220]))},
		"workbench check FILE":              {"open", recorded},
		"specify the output file":           {"record", ":1"},
	} {
		if actual := runCommand(t, args...); actual.code != exitError || !strings.Contains(actual.stderr, expected) {
			t.Errorf("%v: %+v", args, actual)
		}
	}
}
