package recording

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/workbench/workbench/internal/event"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generateRandomBytes(random *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// generateEvents returns n events of all kinds, about a second apart, with bodies of up to size bytes.
func generateEvents(seed uint64, n, size int) []event.Event {
	random := rand.New(rand.NewPCG(seed, 0))
	names := []string{"127.0.0.1:6060", "../../etc/passwd", "/abs", "unix:///run/a b.sock", "\x1b[2J<script>\n", "名前",
		"events", strings.Repeat("long", 80)}
	events := make([]event.Event, n)
	for i := range events {
		at := epoch.Add(time.Duration(i)*time.Second + time.Duration(random.IntN(1e9))).In(time.FixedZone("", 19800))
		text := names[random.IntN(len(names))]
		e := event.Event{Time: at, Target: names[random.IntN(len(names))], Run: 1}
		switch random.IntN(10) {
		case 0:
			e.Note = &event.Note{At: at, Text: text}
		case 1:
			e.Answer = &event.Answer{Item: "timers", Reply: event.Waived, Text: text}
		case 2:
			e.Setting = &event.Setting{Name: event.SettingName(fmt.Sprint("setting", i)), Value: text}
		case 3:
			outcome := &event.Outcome{Judgement: event.Better,
				Comparisons: []event.Comparison{{Before: random.Float64(), After: 1e-300}}}
			e.Change = &event.Change{ID: text, State: event.Kept, Knobs: []event.KnobChange{{Name: "gogc", To: "400"}},
				Expires: at, Outcome: outcome}
		case 4:
			e.Capture = &event.Capture{Probe: event.RoundTrip, Duration: time.Duration(random.Int64())}
		case 5:
			e.Capture = &event.Capture{Probe: event.CPU, Failure: &event.Failure{Kind: event.Busy, Message: text}}
		default:
			e.Capture = &event.Capture{Probe: event.Trace, Cost: 5,
				Body: generateRandomBytes(random, 1+random.IntN(size))}
		}
		events[i] = e
	}
	return events
}

// addEvents records events in batches, as a live run would.
func addEvents(t testing.TB, r *Recorder, events []event.Event) {
	t.Helper()
	for batch := range slices.Chunk(events, 3) {
		for _, e := range batch {
			r.Add(e)
		}
		requireNoError(t, r.Flush())
	}
}

func createRecorder(t testing.TB) (*Recorder, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "incident"+Extension)
	r, err := Create(path)
	requireNoError(t, err)
	t.Cleanup(func() { r.Close() })
	return r, path
}

func recordEvents(t testing.TB, events []event.Event) string {
	t.Helper()
	r, path := createRecorder(t)
	addEvents(t, r, events)
	requireNoError(t, r.Close())
	return path
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return data
}

func decodeEvents(t testing.TB, data []byte) (events []event.Event, notices string) {
	t.Helper()
	reader, err := NewReader(bytes.NewReader(data))
	requireNoError(t, err)
	events = slices.Collect(reader.Events())
	return events, strings.Join(reader.Notices(), " ")
}

func assertEventsEqual(t testing.TB, actual, expected []event.Event) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Fatalf("got %d events, expected %d:\n%.2000s", len(actual), len(expected), diff)
	}
}

func TestEventsRoundTrip(t *testing.T) {
	for seed := range uint64(5) {
		events := generateEvents(seed, 100, 60_000)
		actual, notices := decodeEvents(t, readFile(t, recordEvents(t, events)))
		assertEventsEqual(t, actual, events)
		if notices != "" {
			t.Errorf("a complete recording has notices: %s", notices)
		}
	}
}

func TestTruncationAtEveryOffset(t *testing.T) {
	events := generateEvents(1, 18, 200)
	r, path := createRecorder(t)
	// complete maps each flushed file size to the number of events that it must yield.
	complete := map[int]int{int(r.Status().Size): 0}
	header := int(r.Status().Size)
	for i := 0; i < len(events); i += 3 {
		addEvents(t, r, events[i:i+3])
		complete[int(r.Status().Size)] = i + 3
	}
	requireNoError(t, r.Close())
	data, maxEventCount, stepCount := readFile(t, path), 0, 0
	for size := range len(data) + 1 {
		if _, err := NewReader(bytes.NewReader(data[:size])); size < header && errors.Is(err, ErrNotRecording) {
			continue
		}
		actual, notices := decodeEvents(t, data[:size])
		if len(actual) < max(maxEventCount, complete[size]) {
			t.Fatalf("%d bytes give %d events, and fewer bytes gave %d", size, len(actual),
				max(maxEventCount, complete[size]))
		}
		if len(actual) > maxEventCount {
			assertEventsEqual(t, actual, events[:len(actual)])
			maxEventCount, stepCount = len(actual), stepCount+1
		}
		if isTruncated := size != header && size != len(data); isTruncated != strings.Contains(notices, "truncated") {
			t.Fatalf("%d of %d bytes: notices %q", size, len(data), notices)
		}
	}
	if stepCount <= len(complete) {
		t.Errorf("the event count changed %d times: a truncated batch must yield its complete events", stepCount)
	}
}

func TestCorruptDataIsNeverReturned(t *testing.T) {
	events := generateEvents(2, 120, 150_000)
	data := readFile(t, recordEvents(t, events))
	// The bodies are incompressible and so stored verbatim. Only the checksum can detect the flipped bit.
	corruptedIndex := slices.IndexFunc(events[60:], func(e event.Event) bool { return e.Size() > 50_000 }) + 60
	at := bytes.Index(data, events[corruptedIndex].Capture.Body[40_000:40_016])
	data[at] ^= 1
	actual, notices := decodeEvents(t, data)
	if len(actual) == 0 || len(actual) > corruptedIndex || !strings.Contains(notices, "corrupt") {
		t.Fatalf("read %d events with event %d corrupt; notices %q", len(actual), corruptedIndex, notices)
	}
	assertEventsEqual(t, actual, events[:len(actual)])
}

func TestTarExtractsRecording(t *testing.T) {
	if _, err := exec.LookPath("tar"); err != nil {
		t.Skip("tar is not installed")
	}
	var body bytes.Buffer
	requireNoError(t, pprof.Lookup("goroutine").WriteTo(&body, 0))
	capture := event.Event{Time: epoch, Target: "a:1",
		Capture: &event.Capture{Probe: event.Goroutines, Body: body.Bytes()}}
	events := append(generateEvents(3, 60, 100), capture, capture)
	directory := t.TempDir()
	if out, err := exec.Command("tar", "-xf", recordEvents(t, events), "-C", directory).CombinedOutput(); err != nil ||
		len(out) > 0 {
		t.Fatalf("tar: %v: %s", err, out)
	}
	safe := regexp.MustCompile(`^workbench-[\d-]+(/\w[\w.-]*)+$`)
	var bodyCount, profileCount int
	requireNoError(t, fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !safe.MatchString(name) {
			t.Errorf("unsafe name %q", name)
		}
		switch filepath.Ext(name) {
		case ".trace":
			bodyCount++
		case ".pprof":
			profileCount++
			_, err = profile.ParseData(readFile(t, filepath.Join(directory, name)))
		}
		return err
	}))
	traces := slices.DeleteFunc(events, func(e event.Event) bool {
		return e.Capture == nil || e.Capture.Probe != event.Trace
	})
	if bodyCount != len(traces) || profileCount != 2 {
		t.Errorf("unpacked %d traces and %d profiles, expected %d and 2", bodyCount, profileCount, len(traces))
	}
}

func buildArchive(t *testing.T, name, content string, size int64) []byte {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	archive := tar.NewWriter(zip)
	requireNoError(t, archive.WriteHeader(&tar.Header{Name: name, Size: size}))
	_, err := archive.Write([]byte(content))
	requireNoError(t, errors.Join(err, zip.Close()))
	return out.Bytes()
}

func TestNewReaderRejectsInvalidArchives(t *testing.T) {
	const newer = `{"version":7,"part":"changed"}`
	for expected, data := range map[string][]byte{
		"format version 7 (the maximum is 1)": buildArchive(t, "x/"+manifestName, newer, int64(len(newer))),
		"has no version field":                buildArchive(t, manifestName, "{}", 2),
		"not a workbench recording":           buildArchive(t, "src/main.go", "x", 1),
		"the limit of 256 MiB":                buildArchive(t, manifestName, "", 1<<40),
	} {
		if _, err := NewReader(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// injectWriteFailure makes writes fail until restore is called.
func injectWriteFailure(t *testing.T, r *Recorder) (restore func()) {
	readOnly, err := os.Open(r.Status().Path)
	requireNoError(t, err)
	swapValues := func() {
		r.writeMutex.Lock()
		defer r.writeMutex.Unlock()
		r.file.File, readOnly = readOnly, r.file.File
	}
	swapValues()
	return func() {
		swapValues()
		readOnly.Close()
	}
}

func TestWriteErrorsAreReportedAndRetried(t *testing.T) {
	events := generateEvents(4, 30, 1000)
	r, path := createRecorder(t)
	addEvents(t, r, events[:10])
	restore := injectWriteFailure(t, r)
	for _, e := range events[10:] {
		r.Add(e)
		if r.Flush() == nil || r.Status().Err == nil {
			t.Fatal("a failed write is not reported")
		}
	}
	actual, _ := decodeEvents(t, readFile(t, path))
	assertEventsEqual(t, actual, events[:10])

	largeEvent := event.Event{Time: epoch, Target: "a:1",
		Capture: &event.Capture{Probe: event.Trace, Body: make([]byte, maxQueuedBytes)}}
	note := event.Event{Time: epoch, Note: &event.Note{Text: "never dropped"}}
	for _, e := range []event.Event{largeEvent, largeEvent, largeEvent, note} {
		r.Add(e)
	}
	restore()
	requireNoError(t, r.Close())
	if r.Status().Err != nil || r.Status().DroppedCount != 2 {
		t.Errorf("after writes recovered: %+v", r.Status())
	}
	actual, notices := decodeEvents(t, readFile(t, path))
	assertEventsEqual(t, actual, append(events, largeEvent, note))
	if !strings.Contains(notices, "lacks 2 captures") {
		t.Errorf("notices %q", notices)
	}
}

func TestAddDoesNotBlockOnStalledDisk(t *testing.T) {
	r, _ := createRecorder(t)
	r.writeMutex.Lock()
	defer r.writeMutex.Unlock()
	e := event.Event{Capture: &event.Capture{Probe: event.Trace, Body: make([]byte, 1<<20)}}
	for range 100 {
		r.Add(e)
	}
	if droppedCount := r.Status().DroppedCount; droppedCount != 100-maxQueuedBytes>>20 {
		t.Errorf("dropped %d", droppedCount)
	}
	r.queue.dequeueAll()
}

func TestCreateRestrictsModeAndPreservesRecordings(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no Unix file modes")
	}
	path := filepath.Join(t.TempDir(), "incident"+Extension)
	requireNoError(t, os.WriteFile(path, bytes.Repeat([]byte("old"), 1000), 0o644))
	r, err := Create(path)
	requireNoError(t, err)
	events := generateEvents(5, 9, 100)
	addEvents(t, r, events)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, %v", info.Mode(), err)
	}
	_, createErr := Create(path)
	if _, asideErr := RenameToBackup(path); createErr == nil || asideErr == nil {
		t.Errorf("a recording in progress was replaced: %v, %v", createErr, asideErr)
	}
	requireNoError(t, r.Close())
	if _, err := Create(path); err == nil {
		t.Error("Create replaced a finished recording")
	}
	retained, err := RenameToBackup(path)
	requireNoError(t, err)
	actual, _ := decodeEvents(t, readFile(t, retained))
	assertEventsEqual(t, actual, events)
}

func FuzzReader(f *testing.F) {
	zip, err := gzip.NewReader(bytes.NewReader(readFile(f, recordEvents(f, generateEvents(6, 6, 20)))))
	requireNoError(f, err)
	var archive bytes.Buffer
	_, err = archive.ReadFrom(zip)
	requireNoError(f, err)
	f.Add(archive.Bytes())
	f.Fuzz(func(t *testing.T, archive []byte) {
		var packedData bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&packedData, gzip.NoCompression)
		_, err := zip.Write(archive)
		requireNoError(t, errors.Join(err, zip.Close()))
		if replay, err := Read(t.Context(), &packedData); err == nil && replay.Now().Verdict == "" {
			t.Error("no verdict")
		}
	})
}
