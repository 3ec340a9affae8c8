package timeline

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/exp/golden"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/ui"
	"github.com/workbench/workbench/views/ui/uitest"
)

var workloads = []string{"hog", "yield", "blocking", "nonblocking", "gc"}

// screen is the page as a tab of its own.
type screen struct{ Page }

func (*screen) Name() string { return "Timeline" }

func readTrace(t testing.TB, name string) []byte {
	body, err := os.ReadFile("../../profiles/exectrace/testdata/" + name + ".trace")
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func addTrace(log *incident.Log, second int, body []byte) *incident.Incident {
	at := time.Date(2026, 3, 1, 12, 0, second, 0, time.Local)
	log.Add(history.Decode(event.Event{Time: at, Target: "shop",
		Capture: &event.Capture{Probe: event.Trace, Body: body}}))
	return log.Now()
}

func openPage(t testing.TB, log *incident.Log, body []byte) (*uitest.Driver, *Page) {
	s := &screen{}
	d := uitest.New(t, s, addTrace(log, 0, body), nil)
	d.W, d.H, d.Theme = 80, 21, ui.Theme{IsMonochrome: true}
	s.Open(d.ViewContext)
	return d, &s.Page
}

func TestGoldenScreens(t *testing.T) {
	for _, name := range workloads {
		t.Run(name, func(t *testing.T) {
			d, _ := openPage(t, incident.NewLog(), readTrace(t, name))
			golden.RequireEqual(t, d.Text()+"\n"+d.PressKeys("w")+"\n")
		})
	}
}

func TestLongestSpanDetails(t *testing.T) {
	for _, c := range []struct{ readTrace, keys, expected string }{
		{"hog", "w", "for a processor"},
		{"hog", "w", "% main.hog  "},
		{"hog", "m j enter", "until it was preempted"},
		{"yield", "m j enter", "until it yielded"},
		{"blocking", "m j j enter", "in a system call  main.read"},
		{"blocking", "m j j enter S", "syscall.read"},
		{"nonblocking", "/ r e a d enter l l l l", "main.read"},
		{"gc", "m G enter", "The world was stopped"},
	} {
		d, _ := openPage(t, incident.NewLog(), readTrace(t, c.readTrace))
		d.W = 120
		if text := d.PressKeys(strings.Fields(c.keys)...); !strings.Contains(text, c.expected) {
			t.Errorf("%s, after %q: %q is not on screen:\n%s", c.readTrace, c.keys, c.expected, text)
		}
	}
}

func TestTraceSelectionPersistsUntilChanged(t *testing.T) {
	log := incident.NewLog()
	d, _ := openPage(t, log, readTrace(t, "hog"))
	d.Text()
	d.SetIncident(addTrace(log, 5, readTrace(t, "yield")))
	if text := d.Text(); !strings.Contains(text, "main.hog") || !strings.Contains(text, "r newer") {
		t.Fatalf("expected the first trace and the hint of a newer one:\n%s", text)
	}
	if text := d.PressKeys("r", "enter"); !strings.Contains(text, "main.yield") {
		t.Fatalf("expected main.yield from the newer trace:\n%s", text)
	}
	d.SetIncident(log.At(log.Now().Start))
	if text := d.Text(); !strings.Contains(text, "main.hog") {
		t.Fatalf("expected main.hog after rewinding:\n%s", text)
	}
}

func TestRandomInputKeepsCursorInsideTrace(t *testing.T) {
	for seed, name := range workloads {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		// A name of the same length keeps the trace whole.
		d, page := openPage(t, incident.NewLog(),
			bytes.ReplaceAll(readTrace(t, name), []byte("main.request"), []byte("m.\x1b]0;title\a")))
		for step := range 500 {
			if text := d.Text(); strings.ContainsAny(text, "\x1b\a") {
				t.Fatalf("%s, step %d drew %q", name, step, text)
			}
			d.SendRandomInput(r)
			if v := page.viewer; v != nil &&
				!slices.IsSorted([]time.Duration{v.Start, v.window.from, v.cursorTime, v.window.to - 1, v.End - 1}) {
				t.Fatalf("%s, step %d: the cursor is at %v in %+v", name, step, v.cursorTime, v.window)
			}
		}
	}
}

func TestCorruptTracesRenderOrReturnError(t *testing.T) {
	r, renderedCount := rand.New(rand.NewPCG(1, 0)), 0
	for range 150 {
		body := readTrace(t, workloads[r.IntN(3)])
		body[r.IntN(len(body))] = byte(r.Uint32())
		d, page := openPage(t, incident.NewLog(), body)
		if text := d.PressKeys("w", "l", "k", "-"); page.viewer != nil {
			renderedCount++
		} else if !strings.Contains(text, "trace") {
			t.Fatalf("screen shows no trace error:\n%s", text)
		}
	}
	if renderedCount == 0 {
		t.Error("rendered 0 corrupt traces, expected at least 1")
	}
}

func TestColumnsPartitionWindow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		w := window{maxTime: minWindow << r.IntN(36), columnCount: 1 + r.IntN(300)}
		w.setRange(time.Duration(r.Int64N(int64(w.maxTime))), w.maxTime>>r.IntN(30))
		x := r.IntN(w.columnCount)
		if w.getColumnStart(0) != w.from || w.getColumnStart(w.columnCount) != w.to ||
			w.toColumn(w.getColumnStart(x)) != x || w.toColumn(w.getColumnStart(x+1)-1) != x {
			t.Fatalf("column %d of %+v runs from %v to %v", x, w, w.getColumnStart(x), w.getColumnStart(x+1))
		}
	}
}

func readLiveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// BenchmarkTimelineKeys presses the keys of the page on a trace that fills a timeline.
func BenchmarkTimelineKeys(b *testing.B) {
	var body bytes.Buffer
	if err := trace.Start(&body); err != nil {
		b.Fatal(err)
	}
	var group sync.WaitGroup
	for range 2000 {
		group.Go(func() {
			for range 300 {
				runtime.Gosched()
			}
		})
	}
	group.Wait()
	trace.Stop()
	d, page := openPage(b, incident.NewLog(), body.Bytes())
	d.Theme = ui.Theme{}
	d.Text()
	if !page.viewer.HasMore {
		b.Fatal("Timeline.HasMore is false, expected a trace that exceeds the span limit")
	}
	d.MeasureKeys(b,
		strings.Fields(`+ + > < - - w w W l l h j j k enter p p esc G g o o o o o a a / 7 enter esc m esc`))
	heapBytes := readLiveHeap()
	page.viewer, d.Surface = nil, ui.Surface{}
	b.ReportMetric(float64(heapBytes-readLiveHeap())/(1<<20), "MiB")
	runtime.KeepAlive(d)
}
