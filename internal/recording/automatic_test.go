package recording

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
)

const smallCacheBytes = 800_000

func startCachedRecorder(t *testing.T, directory, subject string) *Recorder {
	r := newAutomaticRecorder(&session{cache: cache{directory, smallCacheBytes}}, subject)
	t.Cleanup(func() { r.Close() })
	return r
}

func listFiles(t *testing.T, directory string) (paths []string, size int64) {
	paths, err := filepath.Glob(filepath.Join(directory, "*"))
	requireNoError(t, err)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return paths, size
}

func filterNonCaptures(events []event.Event) []event.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return e.Capture != nil })
}

func TestLongSessionStaysWithinCacheLimit(t *testing.T) {
	directory := t.TempDir()
	unrelatedFile := filepath.Join(directory, "notes.txt")
	requireNoError(t, os.WriteFile(unrelatedFile, nil, 0o600))
	idle, busy := startCachedRecorder(t, directory, "idle"), startCachedRecorder(t, directory, "busy")
	idleEvents, busyEvents := generateEvents(1, 9, 100), generateEvents(2, 1500, 4000)
	addEvents(t, idle, idleEvents)
	for batch := range slices.Chunk(busyEvents, 50) {
		addEvents(t, busy, batch)
		if _, size := listFiles(t, directory); size > smallCacheBytes {
			t.Fatalf("the cache holds %d bytes", size)
		}
	}
	requireNoError(t, busy.Close())
	if _, err := os.Stat(busy.session.parts[0]); err == nil {
		t.Error("the oldest part was not evicted")
	}
	if _, err := os.Stat(unrelatedFile); err != nil {
		t.Error("an unrelated file was deleted")
	}
	actual, _ := decodeEvents(t, readFile(t, idle.Status().Path))
	assertEventsEqual(t, actual, idleEvents)

	actual, notices := decodeEvents(t, readFile(t, busy.Status().Path))
	assertEventsEqual(t, filterNonCaptures(actual), filterNonCaptures(busyEvents))
	if !strings.Contains(notices, "starts at part") {
		t.Errorf("the last part alone has notices %q", notices)
	}
}

func TestSaveJoinsPartsAndContinuesRecording(t *testing.T) {
	cacheDirectory, saveDirectory := t.TempDir(), t.TempDir()
	r, events := startCachedRecorder(t, cacheDirectory, "shop:6060"), generateEvents(3, 400, 4000)
	addEvents(t, r, events[:300])
	existingFile := filepath.Join(saveDirectory, r.session.baseName+Extension)
	requireNoError(t, os.WriteFile(existingFile, []byte("mine"), 0o600))
	if parts, _ := listFiles(t, cacheDirectory); len(parts) < 2 {
		t.Fatalf("expected at least 2 parts, got %d", len(parts))
	}
	if _, err := r.Save(filepath.Join(saveDirectory, "missing")); err == nil || r.Status().Saved {
		t.Error("Save succeeded for a missing directory")
	}
	path, err := r.Save(saveDirectory)
	requireNoError(t, err)
	addEvents(t, r, events[300:])
	if secondPath, err := r.Save(saveDirectory); secondPath != path || err != nil || !r.Status().Saved {
		t.Errorf("saving again gave %s, %v", secondPath, err)
	}
	var middle []event.Event
	requireNoError(t, r.ReadRange(events[200].Time, events[350].Time, func(e event.Event) bool {
		middle = append(middle, e)
		return true
	}))
	assertEventsEqual(t, middle, events[200:351])
	requireNoError(t, r.Close())

	actual, notices := decodeEvents(t, readFile(t, path))
	assertEventsEqual(t, actual, events)
	if remaining, _ := listFiles(t, cacheDirectory); len(remaining) > 0 || notices != "" ||
		string(readFile(t, existingFile)) != "mine" {
		t.Errorf("left in the cache: %v; notices %q", remaining, notices)
	}
}

func TestLoadMergesParts(t *testing.T) {
	directory := t.TempDir()
	r, events := startCachedRecorder(t, directory, "shop"), generateEvents(4, 300, 4000)
	addEvents(t, r, events)
	var readBack []event.Event
	requireNoError(t, r.ReadRange(epoch, epoch.Add(time.Hour), func(e event.Event) bool {
		readBack = append(readBack, e)
		return true
	}))
	assertEventsEqual(t, readBack, events)
	requireNoError(t, r.Close())

	parts, _ := listFiles(t, directory)
	slices.Reverse(parts)
	joinedReplay, err := Load(t.Context(), parts)
	requireNoError(t, err)
	complete, err := Load(t.Context(), []string{recordEvents(t, events)})
	requireNoError(t, err)
	if actual, expected := renderReport(t, joinedReplay.Now()), renderReport(t, complete.Now()); actual != expected ||
		len(joinedReplay.Notices) > 0 {
		t.Errorf("%d parts differ from one file; notices %q", len(parts), joinedReplay.Notices)
	}
}

func TestSessionWithoutEvidenceIsDeleted(t *testing.T) {
	directory := t.TempDir()
	r := startCachedRecorder(t, directory, "typo:6060")
	addEvents(t, r, []event.Event{{Time: epoch, Target: "typo:6060",
		Capture: &event.Capture{Probe: event.Index, Failure: &event.Failure{Kind: event.Unreachable}}}})
	requireNoError(t, r.Close())
	if remaining, _ := listFiles(t, directory); len(remaining) > 0 || r.Status().String() != "" {
		t.Errorf("remaining files %v, status %q", remaining, r.Status())
	}
}

func TestSaveWorksWithoutCacheDirectory(t *testing.T) {
	regularFile := filepath.Join(t.TempDir(), "file")
	requireNoError(t, os.WriteFile(regularFile, nil, 0o600))
	r, events := startCachedRecorder(t, regularFile, "shop"), generateEvents(5, 20, 100)
	for _, e := range events {
		r.Add(e)
	}
	if r.Flush() == nil || !strings.HasPrefix(r.Status().String(), "Nothing was recorded") {
		t.Errorf("status %q", r.Status())
	}
	path, err := r.Save(t.TempDir())
	requireNoError(t, err)
	actual, _ := decodeEvents(t, readFile(t, path))
	assertEventsEqual(t, actual, events)
}

func TestCacheEvictsUneventfulRecordingsFirst(t *testing.T) {
	directory := t.TempDir()
	random := rand.New(rand.NewPCG(1, 1))
	var evictedPaths []string
	recordSession := func(subject string, analysis *incident.Incident, extraEvents ...event.Event) string {
		r := startCachedRecorder(t, directory, subject)
		r.SetIncidentSource(func() *incident.Incident { return analysis })
		capture := &event.Capture{Probe: event.Trace, Body: generateRandomBytes(random, smallCacheBytes/10)}
		addEvents(t, r, append(extraEvents, event.Event{Time: epoch, Target: "a:1", Capture: capture}))
		requireNoError(t, r.Close())
		evictedPaths = append(evictedPaths, r.Status().EvictedPaths...)
		if notice := r.Status().EvictionNotice(); !strings.Contains(r.Status().String(), notice) {
			t.Errorf("status %q omits %q", r.Status(), notice)
		}
		return r.Status().Path
	}
	finding := diagnosis.Finding{Severity: diagnosis.Fail}
	healthy, faulty := &incident.Incident{}, &incident.Incident{Findings: []diagnosis.Finding{finding}}
	recoveredIncident := &incident.Incident{Timeline: []incident.Entry{{At: epoch, Kind: incident.Cleared,
		Finding: &finding}}}
	note := event.Event{Time: epoch, Note: &event.Note{At: epoch, Text: "paged"}}
	retained := []string{
		recordSession("active", faulty), recordSession("cleared", recoveredIncident),
		recordSession("noted", healthy, note), recordSession("annotated", healthy),
	}
	requireNoError(t, os.Chtimes(retained[0], epoch, epoch))
	replay, err := Load(t.Context(), retained[3:])
	requireNoError(t, err)
	_, _, err = replay.Annotate([]event.Event{note}, directory)
	requireNoError(t, err)

	for range 12 {
		recordSession("healthy", healthy)
	}
	if _, size := listFiles(t, directory); size > smallCacheBytes || len(evictedPaths) > 0 ||
		slices.ContainsFunc(retained, func(path string) bool { return !IsRecording(path) }) {
		t.Fatalf("after healthy sessions the cache has %d bytes, and evicted %q", size, evictedPaths)
	}
	for range 6 {
		recordSession("faulty", faulty)
	}
	if len(evictedPaths) == 0 || evictedPaths[0] != filepath.Base(retained[0]) || IsRecording(retained[0]) {
		t.Errorf("evicted %q, expected %s first", evictedPaths, retained[0])
	}
}
