package memory

import (
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// breakdown is where memory goes. All of it but the live heap is read from one source, so that it adds up.
type breakdown struct {
	parts []chart.Segment
	// isInferred reports that the line between live and garbage comes from a sampled profile.
	isInferred bool
	// nonResidentBytes is what Go has mapped beyond what is resident.
	nonResidentBytes float64
}

func computeBreakdown(t *history.Snapshot) (b breakdown, isKnown bool) {
	// OpenTelemetry reports the total without its parts, so the source is that of a part.
	spanSample, isKnown := t.Last(history.HeapInUse)
	readLastValue := func(metric history.Metric) float64 {
		points := t.SeriesFrom(metric, spanSample.Source).Points
		if len(points) == 0 {
			isKnown = false
			return 0
		}
		return points[len(points)-1].Value
	}
	heap, spanBytes, freeBytes, stackBytes := readLastValue(history.HeapAlloc), readLastValue(history.HeapInUse),
		readLastValue(history.HeapFree),
		readLastValue(history.StackBytes)
	total := readLastValue(history.RuntimeBytes)
	b.parts = []chart.Segment{{Name: "Heap objects", Value: heap, Color: ui.Purple}}
	if liveHeap, isMeasured := t.Last(history.HeapLive); isMeasured {
		b.isInferred, liveHeap.Value = liveHeap.Certainty != history.Exact, min(heap, liveHeap.Value)
		b.parts = []chart.Segment{
			{Name: "Live heap", Value: liveHeap.Value, Color: ui.Purple},
			{Name: "Garbage", Value: heap - liveHeap.Value, Color: ui.DimPurple},
		}
	}
	b.parts = append(b.parts,
		// Free slots in spans, and free pages that the runtime has not yet returned to the operating system.
		chart.Segment{Name: "Unreleased", Value: freeBytes + max(0, spanBytes-heap), Color: ui.BorderColor},
		chart.Segment{Name: "Stacks", Value: stackBytes, Color: ui.Cyan},
		chart.Segment{Name: "Metadata", Value: max(0, total-spanBytes-freeBytes-stackBytes), Color: ui.Blue})
	if residentSample, isMeasured := t.Last(history.Resident); isMeasured {
		// The binary's own pages, cgo and mapped files.
		b.parts = append(b.parts, chart.Segment{Name: "Outside Go", Value: max(0, residentSample.Value-total),
			Color: ui.Grey})
		b.nonResidentBytes = max(0, total-residentSample.Value)
	}
	return b, isKnown
}

func drawBreakdown(c ui.Canvas, s *ui.ViewContext) {
	b, isKnown := computeBreakdown(s.Target.Snapshot)
	// The title is the total that the parts add up to.
	metric := history.Resident
	if _, hasResident := s.Target.Last(metric); !hasResident || b.nonResidentBytes > 0 {
		metric = history.RuntimeBytes
	}
	title := ui.JoinWith("  ", ui.Plain.S(metric.Label()), format.Value(s, metric))
	shortTitle := ui.JoinWith(" ", ui.Plain.S(strings.TrimSuffix(metric.Label(), " memory")), format.Value(s, metric))
	box := ui.Box{Title: ui.SelectFitting(c.W-5, title, shortTitle),
		Footer: format.MetricSource(s.Target.Snapshot, history.RuntimeBytes)}
	if b.nonResidentBytes > 0 {
		box.Footnote = ui.Join(format.Value(s, history.Resident), ui.Muted.S(" resident"))
	}
	content := c.DrawBox(box).PadSides(1)
	if !isKnown {
		content.DrawCentered(format.ExplainMissingData(s, event.MemStats)...)
		return
	}
	chart.DrawStackedBar(content, b.parts)
	_, listCanvas := content.SplitTop(min(2, max(1, content.H-len(b.parts))))
	var total float64
	for _, part := range b.parts {
		total += part.Value
	}
	for i, part := range b.parts {
		size := units.Bytes.Format(part.Value)
		if b.isInferred && i < 2 {
			size = "~" + size
		}
		listCanvas.DrawLine(0, i, ui.JoinWith(" ", chart.FormatSwatch(i, part, c.Theme()), ui.Plain.S(part.Name)))
		// Go's untouched pages hide an equal amount of other memory, so the remainder is then unmeasured, not 0.
		if b.nonResidentBytes > 0 && i == len(b.parts)-1 {
			listCanvas.DrawRightAligned(i, ui.Muted.S("unknown"))
			continue
		}
		listCanvas.DrawRightAligned(i, ui.Join(ui.Strong.S(size), ui.Muted.F("%4.0f%%", 100*part.Value/max(1, total))))
	}
	_, metricsCanvas := listCanvas.SplitTop(len(b.parts) + 1)
	format.DrawMetrics(metricsCanvas, s, history.MemoryUsed, history.MemoryLimit, history.HeapGoal, history.GCCycles)
}
