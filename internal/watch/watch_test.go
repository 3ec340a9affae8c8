package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/recording"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openWatcher(t *testing.T, directory string, receivers ...Receiver) *Watcher {
	t.Helper()
	w, err := Open(Options{
		Directory: directory, MaxDiskBytes: 1 << 30, Service: "shop", Receivers: receivers, Output: io.Discard,
		Log: func(message string) { t.Log(message) },
	})
	requireNoError(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// testWebhook records the payloads that it accepts. Requests to it are synchronous, so it needs no lock.
type testWebhook struct {
	Receiver
	status   int
	payloads []webhookPayload
}

func startWebhook(t *testing.T) *testWebhook {
	webhook := &testWebhook{status: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		var payload webhookPayload
		if json.NewDecoder(request.Body).Decode(&payload) == nil && webhook.status == http.StatusOK {
			webhook.payloads = append(webhook.payloads, payload)
		}
		response.Header().Set("Location", "/login")
		response.WriteHeader(webhook.status)
	}))
	t.Cleanup(server.Close)
	var err error
	webhook.Receiver, err = NewWebhook(server.URL + "/services/SECRET")
	requireNoError(t, err)
	return webhook
}

func (w *testWebhook) listStatuses() (statuses []Status) {
	for _, payload := range w.payloads {
		for _, e := range payload.Events {
			statuses = append(statuses, e.Status)
		}
	}
	return statuses
}

var deadlock = []problem{newTestProblem("a", "deadlock", diagnosis.Fail, "main.reload")}

func TestEachEventIsDeliveredOnceAcrossFailuresAndRestarts(t *testing.T) {
	directory, webhook := t.TempDir(), startWebhook(t)
	w := openWatcher(t, directory, webhook.Receiver)
	restartProcess := func() {
		requireNoError(t, w.Close())
		w = openWatcher(t, directory, webhook.Receiver)
	}
	w.updateAlerts(deadlock, time.Now())
	for _, webhook.status = range []int{http.StatusServiceUnavailable, http.StatusFound} {
		if err := w.sendPending(t.Context(), webhook.Receiver); err == nil {
			t.Errorf("status %d counts as a delivery", webhook.status)
		}
	}
	webhook.status = http.StatusOK
	restartProcess()
	requireNoError(t, w.sendPending(t.Context(), webhook.Receiver))
	restartProcess()
	if events, isFiring := w.updateAlerts(deadlock, time.Now()); len(events) > 0 || !isFiring {
		t.Errorf("a restored alert gives the events %+v, and isFiring = %t", events, isFiring)
	}
	w.updateAlerts(nil, time.Now().Add(2*resolveDelay))
	for range 2 {
		restartProcess()
		requireNoError(t, w.sendPending(t.Context(), webhook.Receiver))
	}
	if actual := webhook.listStatuses(); !slices.Equal(actual, []Status{Firing, Resolved}) {
		t.Errorf("the webhook got %q, expected one firing and one resolution", actual)
	}
	w.updateAlerts(nil, time.Now())
	if storedAlerts, err := w.store.loadAlerts(); len(storedAlerts) > 0 || err != nil {
		t.Errorf("%d finished alerts are still stored, with error %v", len(storedAlerts), err)
	}
}

func TestSecondWatcherOfDirectoryIsRefused(t *testing.T) {
	directory := t.TempDir()
	openWatcher(t, directory)
	if _, err := Open(Options{Directory: directory}); err == nil ||
		!strings.Contains(err.Error(), "another workbench watch") {
		t.Errorf("Open returned %v, expected a refusal", err)
	}
}

func TestDeliveryErrorsOmitTheURL(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	webhook, err := NewWebhook(strings.Replace(server.URL, "//", "//user:SECRET@", 1) + "/SECRET?token=SECRET")
	requireNoError(t, err)
	_, parseErr := NewWebhook("http://SECRET host/SECRET")
	for _, err := range []error{webhook.postBody(t.Context(), nil), parseErr} {
		if err == nil || strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("the error is %v, expected one without the URL", err)
		}
	}
}

func TestTargetTextStaysText(t *testing.T) {
	const text = "<!channel> <https://example.com|a> \"}\nFIRING\x1b[2J\xff"
	webhook := startWebhook(t)
	w := openWatcher(t, t.TempDir(), webhook.Receiver)
	p := newTestProblem(text, "deadlock", diagnosis.Fail, text)
	p.Summary = text
	w.updateAlerts([]problem{p}, time.Now())
	requireNoError(t, w.sendPending(t.Context(), webhook.Receiver))
	if actual := webhook.payloads[0].Text; strings.ContainsAny(actual, "<>\x1b") ||
		strings.Contains(actual, "\nFIRING") {
		t.Errorf("Slack would interpret %q", actual)
	}
	response := httptest.NewRecorder()
	w.ServeMetrics(response, nil)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	requireNoError(t, err)
	if actual := families["workbench_alert_targets"].GetMetric(); len(actual) != 1 || len(actual[0].GetLabel()) != 4 {
		t.Errorf("the alert's series are %v, expected one with four labels", actual)
	}
}

func readEvents(t *testing.T, path string) []event.Event {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	reader, err := recording.NewReader(bytes.NewReader(data))
	requireNoError(t, err)
	return slices.Collect(reader.Events())
}

func TestRecordingStartsEarlyAndSurvivesWriteErrors(t *testing.T) {
	directory := t.TempDir()
	w := openWatcher(t, directory)
	now := time.Now().Round(time.Second)
	w.AddEvent(event.Event{Time: now.Add(-24 * time.Hour), Setting: &event.Setting{Name: event.CPUs, Value: "2"}})
	addCaptures := func(from, to int) {
		for second := from; second < to; second++ {
			capture := &event.Capture{Probe: event.Metrics, Body: []byte("go_goroutines 9\n")}
			w.AddEvent(event.Event{Time: now.Add(time.Duration(second) * time.Second), Target: "a", Capture: capture})
		}
	}
	addCaptures(-600, 0)
	events, _ := w.updateAlerts(deadlock, now)
	path := events[0].Recording
	// A directory at its path makes every write fail, for longer than the buffer lasts.
	requireNoError(t, os.Mkdir(path, 0o700))
	addCaptures(0, 300)
	w.advanceCapture(false, now.Add(300*time.Second))
	requireNoError(t, os.Remove(path))
	w.advanceCapture(false, now.Add(301*time.Second))

	actual := readEvents(t, path)
	if len(actual) != 1+120+300 || actual[0].Setting == nil || !actual[0].Time.Equal(now.Add(-leadTime)) {
		t.Errorf("%d events start with %+v, expected the setting and 420 captures from %v", len(actual), actual[0],
			now.Add(-leadTime))
	}
	w.updateArchive(t.Context())
	if page, err := os.ReadFile(getReportPath(path)); !bytes.Contains(page, []byte("</html>")) {
		t.Errorf("the report has %d bytes, with error %v", len(page), err)
	}
}

func TestEvictionDeletesOnlyOldestIncidents(t *testing.T) {
	directory := t.TempDir()
	names := []string{"incident.tar.gz", "watch-notes.tar.gz"}
	for day := 1; day <= 3; day++ {
		names = append(names, fmt.Sprintf("watch-2027010%d-000000.tar.gz", day),
			fmt.Sprintf("watch-2027010%d-000000.html", day))
	}
	for _, name := range names {
		requireNoError(t, os.WriteFile(filepath.Join(directory, name), make([]byte, 100), 0o600))
	}
	deletedPaths, totalBytes, err := archive(directory).evictIncidents(450)
	if len(deletedPaths) != 1 || totalBytes != 400 || err != nil {
		t.Errorf("evict(450) deleted %q and left %d bytes, with error %v", deletedPaths, totalBytes, err)
	}
	for _, name := range names {
		_, err := os.Stat(filepath.Join(directory, name))
		if expected := strings.Contains(name, "20270101"); errors.Is(err, fs.ErrNotExist) != expected {
			t.Errorf("%s has error %v, expected deletion: %t", name, err, expected)
		}
	}
}
