package cli

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/test/testenv"
)

func readRecordedEvents(path string) (events []event.Event) {
	data, _ := os.ReadFile(path)
	if reader, err := recording.NewReader(bytes.NewReader(data)); err == nil {
		for e := range reader.Events() {
			events = append(events, e)
		}
	}
	return events
}

func awaitEvent(t *testing.T, path, description string, condition func(event.Event) bool) {
	t.Helper()
	testenv.WaitUntil(t, description, func() bool { return slices.ContainsFunc(readRecordedEvents(path), condition) })
}

// awaitResponse waits for a successful capture of target that is newer than the call.
func awaitResponse(t *testing.T, path, target string) {
	t.Helper()
	since := time.Now()
	awaitEvent(t, path, "a response from "+target, func(e event.Event) bool {
		return e.Target == target && e.Time.After(since) && e.Capture != nil && e.Capture.Failure == nil
	})
}

func awaitDeparture(t *testing.T, path, target string) {
	t.Helper()
	awaitEvent(t, path, target+" depart", func(e event.Event) bool {
		return e.Target == target && e.Capture != nil && e.Capture.Failure != nil &&
			e.Capture.Failure.Kind == event.Departed
	})
}

// requestLogger records the host and credentials of each request. If page is empty it responds with 401, which ends
// a check immediately.
type requestLogger struct {
	page string

	mu       sync.Mutex
	requests []string
}

func (w *requestLogger) ServeHTTP(response http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	line := strings.TrimSpace(r.Host + " " + r.Header.Get("Authorization") + " " + r.Header.Get("X-Key"))
	if !slices.Contains(w.requests, line) {
		w.requests = append(w.requests, line)
	}
	if w.page == "" {
		response.WriteHeader(http.StatusUnauthorized)
	}
	fmt.Fprint(response, w.page)
}

func (w *requestLogger) loggedRequests() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.requests, "|")
}

func startRequestLogger(t *testing.T, page string) (w *requestLogger, address string) {
	w = &requestLogger{page: page}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	return w, server.Listener.Addr().String()
}

func TestCredentialsReachOnlySelectedHosts(t *testing.T) {
	t.Parallel()
	const flags, basic = " Bearer token key", " Basic dTpw"
	for _, c := range []struct{ user, options, prometheus, target string }{
		{"", "", flags, ""},
		{"u:p@", "&credentials=targets", basic, flags},
		{"u:p@", "&credentials=both", basic + " key", flags},
	} {
		target, address := startRequestLogger(t, "")
		prometheus, api := startRequestLogger(t,
			`{"status":"success","data":{"activeTargets":[{"labels":{"job":"a"},"scrapeUrl":"http://`+address+`/metrics"}]}}`)
		actual := runCommand(t, "check", "prom://"+c.user+api+"?job=a"+c.options, "--for=2m", "--token-file",
			writeTestFile(t, "token", "token"), "-H", "X-Key: key")
		if prometheus.loggedRequests() != api+c.prometheus || target.loggedRequests() != address+c.target ||
			strings.Contains(actual.stderr, "u:p") {
			t.Errorf("%+v: Prometheus received %q and the target %q: %+v", c, prometheus.loggedRequests(),
				target.loggedRequests(), actual)
		}
	}
}

func TestDNSTargetUsesHostNameForTLS(t *testing.T) {
	t.Parallel()
	w := &requestLogger{}
	server := httptest.NewTLSServer(w)
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	ca := writeTestFile(t, "ca.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	query := ":" + port + "?server=" + testenv.StartDNS(t, "127.0.0.1").Address
	// The certificate is valid for 127.0.0.1 and example.com.
	if actual := runCommand(t, "check", "dns://shop.test"+query, "--ca", ca,
		"--for=2m"); !strings.Contains(actual.stderr, "certificate for another name") {
		t.Errorf("%+v", actual)
	}
	actual := runCommand(t, "check", "dns://u:p@example.com"+query, "--ca", ca, "--for=2m")
	if w.loggedRequests() != "example.com:"+port+" Basic dTpw" ||
		!strings.Contains(actual.stderr, "127.0.0.1:"+port+"/debug/pprof/ responded 401") {
		t.Errorf("the server received %q: %+v", w.loggedRequests(), actual)
	}
}

func TestTargetsFlagReadsFilesAndStdin(t *testing.T) {
	first, a := startRequestLogger(t, "")
	second, b := startRequestLogger(t, "")
	var output bytes.Buffer
	run(t.Context(), []string{"check", "--for=2m", "--targets", writeTestFile(t, "a.txt", "# shop\r\n"+a+"\r\n"),
		"--targets", "-"}, strings.NewReader(b), &output, &output)
	if first.loggedRequests() == "" || second.loggedRequests() == "" {
		t.Errorf("a target received no request: %s", &output)
	}

	unlistedLogger, c := startRequestLogger(t, "")
	t.Setenv("WORKBENCH_TARGETS", writeTestFile(t, "fleet.txt", c))
	runCommand(t, "check", "--for=2m", a)
	if unlistedLogger.loggedRequests() != "" {
		t.Error("a default list was added to the one target that was typed")
	}
	if actual := runCommand(t, "check", "--for=2m"); unlistedLogger.loggedRequests() == "" {
		t.Errorf("the default list was not used: %+v", actual)
	}
}

func TestEmptyDiscoveryFailsWithoutWritingFile(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, api := startRequestLogger(t,
		`{"status":"success","data":{"activeTargets":[{"labels":{"job":"shop\u001b[2J"}}]}}`)
	_, htmlServer := startRequestLogger(t, "<html>")
	for target, expected := range map[string]string{
		"dns://shop.test:6060?server=" + testenv.StartDNS(t).Address: "cannot look up shop.test: no such host",
		"prom://" + api + "?job=shpo":                                "Its jobs: shop",
		"prom://" + htmlServer + "?job=shop":                         "not a complete Prometheus target list",
		"k8s://shop/deploy/checkout:6060":                            "kubectl is not on PATH",
	} {
		path := filepath.Join(t.TempDir(), "out.tar.gz")
		actual := runCommand(t, "record", target, "-o", path)
		if actual.code != exitError || !strings.Contains(actual.stderr, expected) ||
			strings.Contains(actual.stderr, "\x1b") || readRecordedEvents(path) != nil {
			t.Errorf("%s: expected %q in %+v", target, expected, actual)
		}
	}
}
