package scheduler

import (
	"math"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// bucketBounds are the upper bounds of a distribution's rows. They take in the scheduler's default thresholds.
var bucketBounds = []float64{1e-6, 10e-6, 100e-6, 1e-3, 10e-3, 50e-3, 100e-3, 1, math.Inf(1)}

// drawDistribution shows how long the waits in trace files were, since those give no series to chart.
func drawDistribution(c ui.Canvas, s *ui.ViewContext) {
	var waitHistogram metrics.Histogram
	for _, l := range s.Target.Latencies(history.SchedP99) {
		waitHistogram = waitHistogram.Add(l.Histogram)
	}
	title := ui.JoinWith(" ", ui.Plain.S("Scheduler p99 "), format.Value(s, history.SchedP99),
		format.GetItemMarkByID(s.Target, "sched-latency").Line())
	content := c.DrawBox(ui.Box{Title: title,
		Footer: format.MetricSource(s.Target.Snapshot, history.SchedP99)}).PadSides(1)
	if len(waitHistogram) == 0 {
		content.DrawCentered(format.ExplainMissingData(s, event.Trace)...)
		return
	}
	content.DrawLine(0, 0, ui.Muted.S(units.FormatCount(int(waitHistogram.Total()),
		"wait")+", by approximate duration"))
	counts, maxCount := make([]float64, len(bucketBounds)), 0.0
	for _, bucket := range waitHistogram {
		i := 0
		for bucket.Low >= bucketBounds[i] {
			i++
		}
		counts[i] += float64(bucket.Count)
		maxCount = max(maxCount, counts[i])
	}
	rowSpacing := min(2, max(1, (content.H-1)/len(bucketBounds)))
	for i, count := range counts {
		name, style := "longer", ui.Accent
		if i < len(bucketBounds)-1 {
			name = "to " + units.Seconds.Format(bucketBounds[i])
		}
		for _, level := range chart.ListSchedulerLevels(s) {
			if level.IsAlert && i > 0 && bucketBounds[i-1] >= level.Value {
				style.Fg = level.Color
			}
		}
		content.DrawLine(0, 2+i*rowSpacing, ui.JoinWith(" ", ui.Plain.F("%-9s", name),
			ui.Strong.F("%9s", units.FormatNumber(count)), chart.FormatMeter(count/maxCount, content.W-20, style)))
	}
}
