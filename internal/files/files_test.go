package files

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

const dumpText = "goroutine 1 [running]:\nmain.main()\n\t/café/main.go:1 +0x1\n"

func compressGzip(body []byte) []byte {
	var output bytes.Buffer
	w := gzip.NewWriter(&output)
	_, _ = w.Write(body)
	w.Close()
	return output.Bytes()
}

func newTarArchive() []byte {
	var output bytes.Buffer
	w := tar.NewWriter(&output)
	_ = w.WriteHeader(&tar.Header{Name: recordingManifestName})
	w.Close()
	return output.Bytes()
}

func captureProfile(t *testing.T, name string, debug int) []byte {
	t.Helper()
	var output bytes.Buffer
	if err := pprof.Lookup(name).WriteTo(&output, debug); err != nil {
		t.Fatal(err)
	}
	return output.Bytes()
}

func captureTrace(t *testing.T) []byte {
	t.Helper()
	var output bytes.Buffer
	if err := trace.Start(&output); err != nil {
		t.Fatal(err)
	}
	trace.Stop()
	return output.Bytes()
}

// encodeSingleSample encodes a profile of one sample, in a function, with the same value for each type.
func encodeSingleSample(t *testing.T, start time.Time, function string, value int64, types ...string) []byte {
	t.Helper()
	p := profiles.Profile{
		Start: start, Duration: time.Second, Frames: []profiles.Frame{{Function: function}},
		Samples: []profiles.Sample{{Stack: []profiles.FrameID{0}}},
	}
	for _, name := range types {
		p.Types, p.Samples[0].Values = append(p.Types, profiles.SampleType{Name: name}),
			append(p.Samples[0].Values, value)
	}
	var output bytes.Buffer
	if err := p.WritePprof(&output); err != nil {
		t.Fatal(err)
	}
	return output.Bytes()
}

func readBytes(t *testing.T, body []byte) ([]event.Event, error) {
	return Read(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(body)})
}

func TestProbeDetection(t *testing.T) {
	var zeroTime time.Time
	for _, testCase := range []struct {
		expected string
		body     []byte
	}{
		{"goroutine", captureProfile(t, "goroutine", 0)},
		{"goroutine", captureProfile(t, "goroutine", 1)},
		{"goroutine-dump", captureProfile(t, "goroutine", 2)},
		{"heap", captureProfile(t, "allocs", 0)},
		{"heap memstats", captureProfile(t, "heap", 1)},
		{"mutex", captureProfile(t, "mutex", 1)},
		{"block", captureProfile(t, "block", 1)},
		{"stacks", captureProfile(t, "threadcreate", 0)},
		{"trace", captureTrace(t)},
		{"stacks", []byte("main;work 3\n")},
		{"cpu", encodeSingleSample(t, zeroTime, "main.f", 1, "samples", "cpu")},
		{"wall", encodeSingleSample(t, zeroTime, "main.f", 1, "samples", "time")},
		{"goroutine-leak", encodeSingleSample(t, zeroTime, "main.f", 1, "goroutineleak")},
		{"mutex", encodeSingleSample(t, zeroTime, "sync.(*Mutex).Unlock", 1, "contentions", "delay")},
		{"block", encodeSingleSample(t, zeroTime, "sync.(*Mutex).Lock", 1, "contentions", "delay")},
		{"stacks", encodeSingleSample(t, zeroTime, "main.f", -1, "alloc_space", "inuse_space")},
	} {
		for _, body := range [][]byte{testCase.body, compressGzip(testCase.body),
			compressGzip(compressGzip(testCase.body))} {
			events, err := readBytes(t, body)
			if err != nil {
				t.Fatalf("%s: %v", testCase.expected, err)
			}
			var probes []string
			for _, e := range events {
				probes = append(probes, string(e.Capture.Probe))
				h := history.New()
				h.Add(history.Decode(e))
				failure := h.Snapshot("stdin", e.Time).Probe(e.Capture.Probe).Failure
				if failure != nil {
					t.Errorf("%s: history says %v", testCase.expected, failure)
				}
			}
			actual := strings.Join(probes, " ")
			if actual != testCase.expected {
				t.Errorf("got %s, expected %s", actual, testCase.expected)
			}
		}
	}
}

func TestTextEncodingsAndLineEndings(t *testing.T) {
	littleEndian, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(dumpText)
	bigEndian, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(dumpText)
	for _, text := range []string{littleEndian, bigEndian, "\ufeff" + dumpText,
		strings.NewReplacer(" ", "\u00a0", "\n", "\r").Replace(dumpText)} {
		if events, err := readBytes(t, []byte(text)); err != nil || string(events[0].Capture.Body) != dumpText {
			t.Errorf("%q: %v", text[:3], err)
		}
	}
}

func TestUnsupportedFormatErrors(t *testing.T) {
	heap := captureProfile(t, "heap", 0)
	textWithoutBOM, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(dumpText + dumpText)
	for expected, body := range map[string]string{
		"file is empty":             " \r\n",
		"an HTML page":              "\n<!DOCTYPE html><title>Sign in</title>",
		"index page":                "<html>\n<head>\n<title>/debug/pprof/</title>",
		"format of Go 1.30":         "go 1.30 trace\x00\x00\x00\x01\x02",
		"gzip stream is truncated":  string(heap[:len(heap)/2]),
		"gzipped more than 3":       string(compressGzip(compressGzip(compressGzip(heap)))),
		"an executable":             "\x7fELF\x02\x01",
		"zstd":                      "\x28\xb5\x2f\xfd\x00",
		"PowerShell":                "\xff\xfe\x1f\x00\x39\x20",
		"no byte order mark":        textWithoutBOM,
		"malformed or truncated":    "\x0a\x04\x08\x01\x10",
		`"Could not enable CPU pro`: "Could not enable CPU profiling: cpu profiling already in use\n",
	} {
		if _, err := readBytes(t, []byte(body)); err == nil || !strings.Contains(err.Error(), expected) ||
			!strings.Contains(err.Error(), "stdin") {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestSeveralFilesAreOneIncident(t *testing.T) {
	directory, baseTime := t.TempDir(), time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	// The name must not matter.
	dump := filepath.Join(directory, "cpu.pprof")
	if err := errors.Join(os.WriteFile(dump, []byte(dumpText+"goroutine 2 [select]:\n"), 0o600),
		os.Chtimes(dump, baseTime, baseTime)); err != nil {
		t.Fatal(err)
	}
	var warnings []string
	var recording []byte
	events, err := Read(t.Context(), []string{dump, "https://user:secret@shop.test/cpu?token=secret", "-"}, Options{
		Stdin: bytes.NewReader(compressGzip(newTarArchive())),
		Fetch: func(context.Context, string) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(encodeSingleSample(t, baseTime.Add(-time.Minute), "main.f", 1, "cpu"))),
				nil
		},
		Recording: func(r io.Reader) (err error) { recording, err = io.ReadAll(r); return err },
		Warn:      func(message string) { warnings = append(warnings, message) },
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range events {
		e.Capture.Body = nil
	}
	expected := []event.Event{
		{Time: baseTime.Add(-59 * time.Second), Target: "2 files",
			Capture: &event.Capture{Probe: event.CPU, File: "https://shop.test/cpu"}},
		{Time: baseTime, Target: "2 files", Capture: &event.Capture{Probe: event.GoroutineDump, File: dump}},
	}
	diff := cmp.Diff(expected, events)
	if diff != "" {
		t.Error(diff)
	}
	diff = cmp.Diff([]string{dump + ": line 4: the stack of goroutine 2 is truncated"}, warnings)
	if diff != "" {
		t.Error(diff)
	}
	if !bytes.Equal(recording, compressGzip(newTarArchive())) {
		t.Error("the recording was not passed on unchanged")
	}
}

func TestUnreadablePaths(t *testing.T) {
	directory := t.TempDir()
	oversizedPath := filepath.Join(directory, "huge")
	if err := errors.Join(os.WriteFile(oversizedPath, nil, 0o600),
		os.Truncate(oversizedPath, profiles.MaxSize+1)); err != nil {
		t.Fatal(err)
	}
	for expected, names := range map[string][]string{
		"no profile, dump or trace": {directory}, "cannot read " + oversizedPath + "x": {oversizedPath + "x"},
		"limit of 256 MiB": {oversizedPath}, "only once": {"-", "-"},
	} {
		if _, err := Read(t.Context(), names, Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestCancellationInterruptsRead(t *testing.T) {
	blockingReader, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Load(ctx, "-", Options{Stdin: blockingReader}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
