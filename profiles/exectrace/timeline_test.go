package exectrace

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// forEachTimeline runs a check on the test traces, and on the public corpus's, which are from other Go releases.
func forEachTimeline(t *testing.T, check func(t *testing.T, body []byte, timeline *Timeline)) {
	files, _ := filepath.Glob("testdata/*.trace")
	if len(files) == 0 {
		t.Fatal("no traces")
	}
	if corpus := os.Getenv("WORKBENCH_CORPUS"); corpus != "" {
		corpusFiles, _ := filepath.Glob(filepath.Join(corpus, "traceutils", "go1.2*.trace"))
		files = append(files, corpusFiles...)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			body, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			timeline, err := ReadTimeline(t.Context(), bytes.NewReader(body), 0)
			if err != nil {
				t.Fatal(err)
			}
			check(t, body, timeline)
		})
	}
}

func listLanes(t *Timeline) []Lane {
	lanes := append(slices.Clone(t.Processors), t.MarkLane, t.Pauses)
	for _, g := range t.Goroutines {
		lanes = append(lanes, g.Lane)
	}
	return lanes
}

func sumGoroutineDurations(t *Timeline) (sum Durations) {
	for _, g := range t.Goroutines {
		for a, d := range g.SumDurationsUntil(t.End) {
			sum[a] += d
		}
	}
	return sum
}

func TestTimelineLanesAreOrderedAndAgree(t *testing.T) {
	forEachTimeline(t, func(t *testing.T, _ []byte, timeline *Timeline) {
		for _, lane := range listLanes(timeline) {
			last := timeline.Start
			for _, s := range lane.Spans {
				if s.Start < last || s.End <= s.Start || s.End > timeline.End {
					t.Fatalf("%+v follows %v in a timeline that ends at %v", s, last, timeline.End)
				}
				last = s.End
			}
		}
		var processorTime time.Duration
		for _, p := range timeline.Processors {
			times := p.SumDurationsUntil(timeline.End)
			processorTime += times[Running] + times[GCWork]
		}
		if times := sumGoroutineDurations(timeline); processorTime != times[Running]+times[GCWork] ||
			processorTime == 0 {
			t.Errorf("processors ran for %v, and goroutines for %v", processorTime, times[Running]+times[GCWork])
		}
	})
}

func TestTimelineAgreesWithTheSummary(t *testing.T) {
	forEachTimeline(t, func(t *testing.T, body []byte, timeline *Timeline) {
		summary, err := Summarize(bytes.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		if actual := timeline.LongestSpans(Runnable)[0].Duration(); actual != summary.LongestWait {
			t.Errorf("the longest wait is %v, and %v in the summary", actual, summary.LongestWait)
		}
		if actual := timeline.MeanConcurrency(Runnable, 0,
			timeline.End); math.Abs(actual-summary.Runnable) > summary.Runnable/100 {
			t.Errorf("%v goroutines were runnable, and %v in the summary", actual, summary.Runnable)
		}
		if actual, expected := len(timeline.Pauses.Spans),
			len(summary.GCPauses)+len(summary.OtherPauses); actual != expected {
			t.Errorf("%d pauses, and %d in the summary", actual, expected)
		}
	})
}

func TestTimelineQueriesMatchLinearScan(t *testing.T) {
	scanLane := func(lane Lane, from, to time.Duration) (times Durations) {
		for _, s := range lane.Spans {
			times[s.Activity] += max(0, min(s.End, to)-max(s.Start, from))
		}
		return times
	}
	forEachTimeline(t, func(t *testing.T, _ []byte, timeline *Timeline) {
		r := rand.New(rand.NewPCG(1, 2))
		for range 40 {
			from := time.Duration(r.Int64N(int64(timeline.End)))
			to := from + 1 + time.Duration(r.Int64N(int64(timeline.End-from)))>>r.IntN(16)
			for _, lane := range listLanes(timeline) {
				if actual, expected := lane.SumDurations(from, to), scanLane(lane, from, to); actual != expected {
					t.Fatalf("from %v to %v: got %v, expected %v", from, to, actual, expected)
				}
			}
			var runnableTime, remainder time.Duration
			for _, g := range timeline.Goroutines {
				if g.IsApplication() {
					runnableTime += scanLane(g.Lane, from, to)[Runnable]
				}
			}
			if actual, expected := timeline.MeanConcurrency(Runnable, from, to),
				float64(runnableTime)/float64(to-from); actual != expected {
				t.Fatalf("from %v to %v: %v were runnable, expected %v", from, to, actual, expected)
			}
			for _, p := range timeline.Processors {
				remainder += scanLane(p, from, to).Sum()
			}
			for _, o := range timeline.ListProcessorUsage(from, to) {
				remainder -= o.Time
			}
			if remainder != 0 {
				t.Fatalf("from %v to %v: the usages omit %v", from, to, remainder)
			}
		}
	})
}

func TestTimelinePartsSumToFullTimeline(t *testing.T) {
	forEachTimeline(t, func(t *testing.T, body []byte, fullTimeline *Timeline) {
		spanCount := 0
		for _, g := range fullTimeline.Goroutines {
			spanCount += len(g.Spans)
		}
		var sum Durations
		partCount := 0
		for from, hasMore := time.Duration(0), true; hasMore; partCount++ {
			part, err := readTimeline(t.Context(), bytes.NewReader(body), from, spanCount/3)
			if err != nil || part.Start != from || part.Truncated {
				t.Fatalf("reading from %v: %+v, %v", from, part, err)
			}
			for a, d := range sumGoroutineDurations(part) {
				sum[a] += d
			}
			from, hasMore = part.End, part.HasMore
		}
		expected := sumGoroutineDurations(fullTimeline)
		// Older traces order simultaneous events differently from one reading to the next.
		if partCount < 3 || (sum[Running]-expected[Running]).Abs() > time.Microsecond {
			t.Errorf("%d parts add up to %v, expected %v", partCount, sum, expected)
		}
	})
}

func TestTimelineRejectsInvalidInput(t *testing.T) {
	body, err := os.ReadFile("testdata/hog.trace")
	if err != nil {
		t.Fatal(err)
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := ReadTimeline(canceled, bytes.NewReader(body), 0); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read gave %v", err)
	}
	if _, err := ReadTimeline(t.Context(), bytes.NewReader(body[:40]), 0); err == nil {
		t.Error("a trace truncated after its header gave no error")
	}
}
