package top

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/profiles"
)

func writeProfile(t *testing.T, path string, startSecond, value int64, types ...string) {
	t.Helper()
	p := profiles.Profile{
		Start: time.Unix(1e9+startSecond, 0), Duration: time.Second, Frames: []profiles.Frame{{Function: "main.f"}},
		Samples: []profiles.Sample{{Stack: []profiles.FrameID{0}}},
	}
	for _, name := range types {
		p.Types = append(p.Types, profiles.SampleType{Name: name, Unit: "count"})
		p.Samples[0].Values = append(p.Samples[0].Values, value)
	}
	var encodedData bytes.Buffer
	if err := errors.Join(p.WritePprof(&encodedData), os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, encodedData.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestBundleSumsPeriodsButNotSnapshots(t *testing.T) {
	directory := t.TempDir()
	for _, file := range []struct {
		path               string
		startSecond, value int64
		types              string
	}{
		{"a/cpu_0.prof", 0, 1, "cpu"}, {"a/cpu_1.prof", 10, 2, "cpu"}, {"b/cpu.prof", 0, 4, "cpu"},
		{"a/profiles/cpu_0.prof", 0, 1, "cpu"}, // a copy
		{"a/heap-before.prof", 0, 10, "alloc_space inuse_space"}, {"a/heap.prof", 10, 20, "alloc_space inuse_space"},
		{"b/allocs.prof", 0, 40, "alloc_space inuse_space"}, {"b/heap.prof", 1, 40, "alloc_space inuse_space"},
		{"b/goroutine.prof", 0, 100, "goroutine"}, {"b/threads.prof", 0, 9, "threadcreate"},
	} {
		writeProfile(t, filepath.Join(directory, file.path), file.startSecond, file.value,
			strings.Fields(file.types)...)
	}
	const panicText = "panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/main.go:1 +0x1\n"
	if err := os.WriteFile(filepath.Join(directory, "b", "app.log"), []byte(panicText), 0o600); err != nil {
		t.Fatal(err)
	}
	for sample, expected := range map[string]string{
		"": "cpu, total 7 in 3 s The sum of 2 processes; " +
			"--entries REGEXP selects files by path: 4 b b/cpu.prof 3 a 2 files",
		"inuse_space":  "40 b b/heap.prof 20 a a/heap.prof",
		"goroutine":    "total 100 in 1 s From b/goroutine.prof",
		"threadcreate": "total 9",
	} {
		m, err := Load(t.Context(), []string{directory}, sample, files.Options{})
		var output strings.Builder
		if err == nil {
			err = Ranking{Measure: m}.writeText(&output)
		}
		if err != nil || !strings.Contains(strings.Join(strings.Fields(output.String()), " "), expected) {
			t.Errorf("--sample %q: error %v, expected %q in:\n%s", sample, err, expected, &output)
		}
	}
	_, err := Load(t.Context(), []string{directory}, "mutex", files.Options{})
	if err == nil || !strings.HasSuffix(err.Error(), "cpu, goroutine, inuse_space, alloc_space, threadcreate") {
		t.Errorf("got %v, expected the list of sample types", err)
	}
}
