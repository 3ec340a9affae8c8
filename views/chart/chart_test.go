package chart

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/views/ui"
)

var now = time.Date(2026, 3, 14, 9, 30, 0, 500e6, time.UTC)

func getTimeBefore(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

// newViewContext covers 20 seconds, so that a plot of 20 columns has one for each.
func newViewContext(timeline ...incident.Entry) *ui.ViewContext {
	return &ui.ViewContext{
		Incident: &incident.Incident{Timeline: timeline}, Target: incident.Target{Snapshot: &history.Snapshot{At: now}},
		Window: 20 * time.Second,
	}
}

func renderText(w, h int, draw func(ui.Canvas)) string {
	var surface ui.Surface
	draw(surface.BeginFrame(w, h, ui.Theme{}))
	return surface.Text()
}

func TestGapsZerosBoundsAndMarksRenderDistinctly(t *testing.T) {
	plot := Plot{Unit: units.Count, Levels: []Level{{Value: 3}, {Value: 100}}, Layers: []Layer{{Points: []history.Point{
		{At: getTimeBefore(16), Span: 3 * time.Second, Value: 4},
		{At: getTimeBefore(13), Span: 3 * time.Second, Value: 0},
		{At: getTimeBefore(4), Span: 3 * time.Second, Value: 4, Low: 1, Certainty: history.Between},
	}}}}
	actual := renderText(gutterWidth+20, 4, func(c ui.Canvas) {
		plot.Draw(c, newViewContext(incident.Entry{At: getTimeBefore(9), Kind: incident.Restarted}))
	})
	expected := strings.Join([]string{
		"    4┤ ███      ↻  ░░░",
		"    3┤╌╌╌╌╌╌╌╌╌╌┊╌╌╌╌╌╌╌╌╌",
		"     │ ███      ┊  ░░░",
		"    0┤ ███▁▁▁   ┊  ███",
	}, "\n")
	if actual != expected {
		t.Errorf("got\n%s\nexpected\n%s", actual, expected)
	}
}

func TestBarsAndScalePreservePeak(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var points []history.Point
		var peak float64
		magnitude := math.Pow(10, random.Float64()*16-6)
		for at := getTimeBefore(18); at.Before(now); at = at.Add(time.Duration(random.Int64N(2e9))) {
			points = append(points, history.Point{At: at, Span: time.Duration(random.Int64N(2e9)),
				Value: random.Float64() * magnitude})
			peak = max(peak, points[len(points)-1].Value)
		}
		var maxBarValue float64
		for _, b := range newAxis(newViewContext(), 12+random.IntN(200)).buildBars(points) {
			maxBarValue = max(maxBarValue, b.high)
		}
		if maxBarValue != peak {
			t.Fatalf("the highest bar is %v, the highest point %v", maxBarValue, peak)
		}
		for _, unit := range []units.Unit{units.Count, units.Bytes, units.Seconds} {
			if scaleMax := newLinearScale(peak, unit).top; scaleMax < peak || scaleMax > max(2.01*peak, 2) &&
				unit != units.Count {
				t.Fatalf("a peak of %v %s has a scale to %v", peak, unit, scaleMax)
			}
		}
	}
}

func TestDurationAxisLabelsFitGutter(t *testing.T) {
	for peak := 1e-5; peak < 60; peak *= 1.1 {
		scale := newLinearScale(peak, units.Seconds)
		for _, tick := range scale.listTicks(10) {
			if label := formatAxisLabel(tick, units.Seconds); ui.Width(label) >= gutterWidth {
				t.Errorf("the label of %v s is %q, expected under %d cells", tick, label, gutterWidth)
			}
		}
	}
}

func TestHeatMapLabelsOnlyLevelsInRange(t *testing.T) {
	card := Card{Unit: units.Seconds, Levels: []Level{{Value: 0.1}}}
	latencies := []history.Latency{{At: now, Span: time.Second,
		Histogram: metrics.Histogram{{Low: 2e-3, High: 3e-3, Count: 9}}}}
	actual := renderText(40, 10, func(c ui.Canvas) { card.DrawHeat(c, newViewContext(), latencies) })
	if strings.Contains(actual, "100ms") || !strings.Contains(actual, "10ms") || !strings.Contains(actual, "█") {
		t.Errorf("expected a filled cell and a 10ms label, and no 100ms label:\n%s", actual)
	}
}
