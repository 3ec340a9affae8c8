//go:build integration && linux

package recording

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/test/testenv"
)

// BenchmarkPrometheus measures long recordings. It records a real Prometheus under load for four minutes, and
// repeats those captures with shifted times and counters. WORKBENCH_RECORDINGS names a directory that caches the
// files between runs.
func BenchmarkPrometheus(b *testing.B) {
	directory := os.Getenv("WORKBENCH_RECORDINGS")
	if directory == "" {
		directory = b.TempDir()
	}
	sample := getOrCreateRecording(b, directory, "prometheus", func(r *Recorder) {
		m := monitor.New(monitor.Options{Sink: r.Add})
		_, err := m.AddTarget(testenv.StartPrometheus(b).StartLoad(b).URL)
		requireNoError(b, err)
		ctx, cancel := context.WithTimeout(b.Context(), 4*time.Minute)
		defer cancel()
		m.Run(ctx)
	})
	for _, hours := range []int{1, 8} {
		b.Run(fmt.Sprintf("%dh", hours), func(b *testing.B) {
			path := getOrCreateRecording(b, directory, fmt.Sprintf("prometheus-%dh", hours), func(r *Recorder) {
				extendRecording(b, r, sample, hours*3600)
			})
			b.Run("check", func(b *testing.B) { benchmarkCheck(b, path) })
			b.Run("load", func(b *testing.B) {
				for b.Loop() {
					_, err := Load(b.Context(), []string{path})
					requireNoError(b, err)
				}
			})
			b.Run("rewind", func(b *testing.B) { benchmarkRewind(b, path) })
		})
	}
}

func getOrCreateRecording(b *testing.B, directory, name string, fillRecording func(*Recorder)) string {
	path := filepath.Join(directory, name+Extension)
	if !IsRecording(path) {
		r, err := Create(path)
		requireNoError(b, err)
		fillRecording(r)
		requireNoError(b, r.Close())
	}
	return path
}

// benchmarkCheck times the whole process.
func benchmarkCheck(b *testing.B, path string) {
	binary, peak := testenv.BuildWorkbench(b), int64(0)
	for b.Loop() {
		cmd := exec.Command(binary, "check", path)
		if out, err := cmd.CombinedOutput(); err != nil && cmd.ProcessState.ExitCode() != 1 {
			b.Fatalf("%v: %s", err, out)
		}
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	info, err := os.Stat(path)
	requireNoError(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "file-MB")
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
}

func benchmarkRewind(b *testing.B, path string) {
	replay, err := Load(b.Context(), []string{path})
	requireNoError(b, err)
	now, random := replay.Now(), rand.New(rand.NewPCG(1, 1))
	if restarts := now.Targets[0].Restarts(); len(restarts) > 0 {
		b.Fatalf("the repeats show as %d restarts", len(restarts))
	}
	generateTime := func() time.Time {
		return now.Start.Add(time.Duration(random.Int64N(int64(now.End.Sub(now.Start)))))
	}
	b.Run("seek", func(b *testing.B) {
		for b.Loop() {
			replay.At(generateTime())
		}
	})
	b.Run("minute-of-cpu", func(b *testing.B) {
		for b.Loop() {
			s := replay.At(generateTime()).Targets[0].Snapshot
			_, err := s.RestoreProfiles(replay.ReadRange, event.CPU, s.At.Add(-time.Minute))
			requireNoError(b, err)
		}
	})
}

// schedule is each probe's minimum interval and its offset, in units of 200 ms.
var schedule = []struct {
	probe            event.Probe
	interval, offset int
}{{event.RoundTrip, 1, 0}, {event.Index, 5, 0}, {event.Metrics, 5, 1}, {event.Goroutines, 5, 2}, {event.Heap, 25, 3},
	{event.CPU, 50, 4}}

func extendRecording(b *testing.B, r *Recorder, sample string, seconds int) {
	events, _ := decodeEvents(b, readFile(b, sample))
	captures := map[event.Probe][]event.Event{}
	for _, e := range events {
		if e.Capture != nil && e.Capture.Failure == nil {
			captures[e.Capture.Probe] = append(captures[e.Capture.Probe], e)
		}
	}
	for tick := range 5 * seconds {
		for i, s := range schedule {
			if tick%s.interval == s.offset {
				e := repeatCapture(b, captures[s.probe], tick/s.interval)
				e.Time = events[0].Time.Add(time.Duration(tick)*time.Second/5 + time.Duration(i)*time.Millisecond +
					rand.N(time.Millisecond))
				r.Add(e)
			}
		}
		if tick%5 != 0 {
			requireNoError(b, r.Flush())
		}
	}
}

// repeatCapture returns element n of captures repeated indefinitely, with counters kept monotonic.
func repeatCapture(b *testing.B, captures []event.Event, n int) event.Event {
	e, cycleCount := captures[n%len(captures)], n/len(captures)
	first, last := captures[0].Capture.Body, captures[len(captures)-1].Capture.Body
	c := *e.Capture
	e.Capture = &c
	switch {
	case cycleCount == 0:
	case c.Probe == event.Index:
		c.Body = heapRow.ReplaceAllLiteral(c.Body, heapRow.Find(last))
	case c.Probe == event.Metrics:
		c.Body = shiftMetrics(c.Body, parseMetricValues(first), parseMetricValues(last), cycleCount)
	case c.Probe == event.Heap:
		c.Body = shiftHeap(b, c.Body, last, cycleCount)
	}
	return e
}

var (
	heapRow    = regexp.MustCompile(`(?m)^.*'heap\?.*$`)
	metricLine = regexp.MustCompile(`(?m)^\w+(_total|_count|_sum|_bucket|_last_gc_time_seconds)(\{.*\})? \S+$`)
)

func splitMetric(line []byte) (name string, value float64) {
	i := bytes.LastIndexByte(line, ' ')
	value, _ = strconv.ParseFloat(string(line[i+1:]), 64)
	return string(line[:i]), value
}

func parseMetricValues(page []byte) map[string]float64 {
	values := map[string]float64{}
	for _, line := range metricLine.FindAll(page, -1) {
		name, value := splitMetric(line)
		values[name] = value
	}
	return values
}

func shiftMetrics(page []byte, first, last map[string]float64, cycleCount int) []byte {
	return metricLine.ReplaceAllFunc(page, func(line []byte) []byte {
		name, value := splitMetric(line)
		return fmt.Appendf(nil, "%s %g", name, value+float64(cycleCount)*(last[name]-first[name]))
	})
}

// shiftHeap adds the allocations of cycleCount complete cycles to body, which also adds all the stacks of last.
func shiftHeap(b *testing.B, body, last []byte, cycleCount int) []byte {
	p, err := profile.ParseData(body)
	requireNoError(b, err)
	cycle, err := profile.ParseData(last)
	requireNoError(b, err)
	factors := make([]float64, len(cycle.SampleType))
	for i, t := range cycle.SampleType {
		if strings.HasPrefix(t.Type, "alloc") {
			factors[i] = float64(cycleCount)
		}
	}
	requireNoError(b, cycle.ScaleN(factors))
	sum, err := profile.Merge([]*profile.Profile{p, cycle})
	requireNoError(b, err)
	var out bytes.Buffer
	requireNoError(b, sum.Write(&out))
	return out.Bytes()
}
