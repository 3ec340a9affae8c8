package recording

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/profiles"
)

// version1Path is the demo's pool-exhausted scenario, with a note, an answer, a setting and a change. Never
// regenerate it: every later version must read it.
const version1Path = "testdata/version1.tar.gz"

func renderReport(t testing.TB, in *incident.Incident) string {
	t.Helper()
	var out strings.Builder
	requireNoError(t, report.Write(&out, in, report.Options{Format: report.JSON}))
	return out.String()
}

func TestLoadVersion1Recording(t *testing.T) {
	events, notices := decodeEvents(t, readFile(t, version1Path))
	digest := sha256.New()
	for _, e := range events {
		fmt.Fprint(digest, e.Time.UnixNano(), e.Target, e.Run)
		if e.Capture != nil {
			fmt.Fprint(digest, e.Capture.Probe, int64(e.Capture.Duration), e.Capture.Failure != nil,
				string(e.Capture.Body))
		}
	}
	if actual := fmt.Sprintf("%d %.8x", len(events), digest.Sum(nil)); actual != "83 a9139515b4b47732" ||
		notices != "" {
		t.Errorf("read %s, with notices %q", actual, notices)
	}
	replay, err := Load(t.Context(), []string{version1Path})
	requireNoError(t, err)
	now := replay.Now()
	if len(now.Findings) == 0 || now.Findings[0].Kind != diagnosis.PoolExhausted {
		t.Fatalf("findings: %+v", now.Findings)
	}
	target := now.Targets[0]
	answer, _ := target.Answer("idempotent-retries")
	if answer.Reply != event.Yes || len(target.Notes()) != 1 || target.Setting(event.CPUs) != "2" ||
		target.Changes()[0].Outcome.Judgement != event.Unclear {
		t.Errorf("answer %+v, notes %+v, changes %+v", answer, target.Notes(), target.Changes())
	}
}

func TestOverridesReplaceRecordedSettings(t *testing.T) {
	replay, err := Load(t.Context(), []string{version1Path},
		event.Event{Setting: &event.Setting{Name: event.CPUs, Value: "7", Origin: "flag"}})
	requireNoError(t, err)
	if actual := replay.Now().Targets[0].Setting(event.CPUs); actual != "7" {
		t.Errorf("cpus is %q", actual)
	}
}

func TestLoadStopsOnCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Load(ctx, []string{recordEvents(t, generateEvents(1, 200, 50_000))}); !errors.Is(err,
		context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnnotatePersistsNotes(t *testing.T) {
	data := readFile(t, version1Path)
	for name, content := range map[string][]byte{"whole": data, "cut": data[:len(data)-100]} {
		directory := t.TempDir()
		paths := []string{filepath.Join(directory, name)}
		requireNoError(t, os.WriteFile(paths[0], content, 0o600))
		replay, err := Load(t.Context(), paths)
		requireNoError(t, err)
		end := replay.Now().End
		path, isSeparateFile, err := replay.Annotate([]event.Event{{Time: end,
			Note: &event.Note{At: end, Text: "seen in the review"}}}, directory)
		requireNoError(t, err)
		if isSeparateFile != (name == "cut") || !bytes.HasPrefix(readFile(t, paths[0]), content) {
			t.Errorf("%s: the note went to %s", name, path)
		}
		if isSeparateFile {
			paths = append(paths, path)
		}
		replay, err = Load(t.Context(), paths)
		requireNoError(t, err)
		if strings.Count(renderReport(t, replay.Now()), "seen in the review") != 1 {
			t.Errorf("%s: the report lacks the note", name)
		}
	}
}

// newNumberedCapture returns a capture at 10n seconds whose only sample has the value n.
func newNumberedCapture(t *testing.T, probe event.Probe, n int) event.Event {
	p := &profiles.Profile{
		Types:    []profiles.SampleType{{Name: "cpu", Unit: "nanoseconds"}},
		Frames:   []profiles.Frame{{Function: "main.work"}},
		Samples:  []profiles.Sample{{Stack: []profiles.FrameID{0}, Values: []int64{int64(n)}}},
		Duration: 2 * time.Second,
	}
	var body bytes.Buffer
	requireNoError(t, p.WritePprof(&body))
	return event.Event{Time: epoch.Add(time.Duration(n) * 10 * time.Second), Target: "a:1", Run: 1,
		Capture: &event.Capture{Probe: probe, Body: body.Bytes()}}
}

func TestDownsampledProfilesAreRestoredFromFile(t *testing.T) {
	var events []event.Event
	for n := 1; n <= 360; n++ {
		events = append(events, newNumberedCapture(t, event.CPU, n), newNumberedCapture(t, event.Mutex, n))
	}
	replay, err := Load(t.Context(), []string{recordEvents(t, events)})
	requireNoError(t, err)
	from, to := newNumberedCapture(t, event.CPU, 101).Time, newNumberedCapture(t, event.CPU, 200).Time
	downsampledSnapshot := replay.At(to).Targets[0].Snapshot
	sumValues := func(s *history.Snapshot, probe event.Probe) (total int64) {
		for _, p := range s.Profiles(probe) {
			if !p.At.Before(from) {
				total += p.Total(0)
			}
		}
		return total
	}
	for probe, expected := range map[event.Probe]int64{event.CPU: (101 + 200) * 100 / 2, event.Mutex: 101 + 200} {
		restoredSnapshot, err := downsampledSnapshot.RestoreProfiles(replay.ReadRange, probe, from)
		requireNoError(t, err)
		if sumValues(restoredSnapshot, probe) != expected || sumValues(downsampledSnapshot, probe) == expected {
			t.Errorf("%s: %d in memory and %d restored, expected %d", probe, sumValues(downsampledSnapshot, probe),
				sumValues(restoredSnapshot, probe), expected)
		}
	}
}

func TestBackwardClockStepKeepsTheVerdict(t *testing.T) {
	original, _ := decodeEvents(t, readFile(t, version1Path))
	expected, err := Load(t.Context(), []string{version1Path})
	requireNoError(t, err)
	for _, step := range []time.Duration{3 * time.Second, time.Hour} {
		events := slices.Clone(original)
		for i := len(events) / 3; i < len(events); i++ {
			events[i].Time = events[i].Time.Add(-step)
		}
		replay, err := Load(t.Context(), []string{recordEvents(t, events)})
		requireNoError(t, err)
		actual := replay.Now()
		if actual.Verdict != expected.Now().Verdict || len(actual.Findings) == 0 ||
			actual.Findings[0].Kind != diagnosis.PoolExhausted {
			t.Errorf("step of %v: verdict %s, findings %+v", step, actual.Verdict, actual.Findings)
		}
		if drift := actual.End.Sub(actual.Start) - expected.Now().End.Sub(expected.Now().Start); drift.Abs() > 2*time.Second {
			t.Errorf("step of %v: the duration differs by %v", step, drift)
		}
		if notices := strings.Join(actual.Notices, " "); strings.Count(notices, "clock stepped back") != 1 {
			t.Errorf("step of %v: notices %q", step, notices)
		}
	}
}

// The first release recorded the files in testdata/released from its demo scenarios, and its check command gave the
// expected values. Never regenerate them.
func TestReleasedRecordingsKeepTheirRootCause(t *testing.T) {
	for _, expected := range []struct {
		kind       diagnosis.Kind
		culprit    string
		eventCount int
	}{
		{"deadlock", "shop.(*store).emptyCart", 96},
		{"pool-exhausted", "shop.(*store).saveOrder", 96},
	} {
		path := filepath.Join("testdata", "released", string(expected.kind)+Extension)
		events, notices := decodeEvents(t, readFile(t, path))
		if len(events) != expected.eventCount || notices != "" {
			t.Errorf("%s: read %d events, expected %d; notices %q", path, len(events), expected.eventCount, notices)
		}
		replay, err := Load(t.Context(), []string{path})
		requireNoError(t, err)
		findings := replay.Now().Findings
		if len(findings) == 0 || findings[0].Kind != expected.kind ||
			findings[0].Culprit.ShortName() != expected.culprit {
			t.Errorf("%s: expected root cause %+v, found %+v", path, expected, findings)
		}
	}
}
