package top

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/profiles"
)

func TestRecordingSumsCPUProfilesAndUsesLastHeapProfile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "incident")
	recorder, err := recording.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	at := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	addCapture := func(target string, probe event.Probe, sampleType, stacks string) {
		p, _ := profiles.ParseFolded([]byte(stacks))
		p.Types[0].Name = sampleType
		var body bytes.Buffer
		if err := p.WritePprof(&body); err != nil {
			t.Fatal(err)
		}
		at = at.Add(time.Second)
		recorder.Add(event.Event{Time: at, Target: target, Capture: &event.Capture{Probe: probe, Body: body.Bytes()}})
	}
	for range 100 {
		addCapture("a", event.CPU, "cpu", "main.work 2\nnet/http/pprof.Index 1")
	}
	addCapture("a", event.Heap, "inuse_space", "main.grow 500")
	addCapture("a", event.HeapAfterGC, "inuse_space", "main.grow 30")
	addCapture("b", event.Heap, "inuse_space", "main.grow 4")
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	for sample, expected := range map[string]int64{"": 200, "cpu": 200, "inuse_space": 34} {
		actual := mustLoad(t, path, sample).getTotal()
		if actual != expected {
			t.Errorf("%q: the total is %d, expected %d", sample, actual, expected)
		}
	}
	if _, err := Load(t.Context(), []string{path}, "mutex", files.Options{}); err == nil ||
		!strings.Contains(err.Error(), "can be cpu, inuse_space") {
		t.Error(err)
	}
}
