package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
)

// A chart is drawn on a fixed grid and scaled to fit. Each column shows its maximum.
const (
	chartColumns = 240
	chartHeight  = 100
	// maxPeers keeps a large fleet's charts legible and its page small.
	maxPeers = 20
)

// chart is one metric over the whole incident, as SVG paths.
type chart struct {
	Title, Color, Last, Peak, Source string
	// Ticks are the axis labels at the top, middle and bottom.
	Ticks      [3]string
	Line, Area string
	Peers      []string
	Levels     []referenceLine
	// Tooltips has each column's formatted value, joined by "|".
	Tooltips string
}

// referenceLine is a threshold or a limit across a chart.
type referenceLine struct {
	Label, Color string
	value        float64
	// Y is the offset from the top, as a percentage of the height.
	Y float64
}

// chartKind describes a chart of the first of metrics that was measured.
type chartKind struct {
	metrics   []history.Metric
	color     string
	getLevels func(*history.Snapshot, history.Metric) []referenceLine
}

var chartKinds = []chartKind{
	{[]history.Metric{history.RequestP99}, "blue", newThresholdLevels(diagnosis.ObjectiveP99)},
	{[]history.Metric{history.Throughput}, "cyan", nil},
	{[]history.Metric{history.ErrorRate}, "cyan", nil},
	{[]history.Metric{history.SchedP99}, "blue", newThresholdLevels(diagnosis.SchedWarn, diagnosis.SchedFail)},
	{[]history.Metric{history.RoundTrip}, "blue", nil},
	{[]history.Metric{history.CPU}, "blue", newLimitLevel("capacity", (*history.Snapshot).Capacity)},
	{[]history.Metric{history.Goroutines}, "cyan", nil},
	{[]history.Metric{history.HeapAlloc, history.HeapLive}, "purple",
		newLimitLevel("limit", (*history.Snapshot).EffectiveMemoryLimit)},
	{[]history.Metric{history.MemoryUsed, history.Resident, history.RuntimeBytes}, "purple",
		newLimitLevel("limit", (*history.Snapshot).EffectiveMemoryLimit)},
	{[]history.Metric{history.GCShare, history.GCCores, history.GCRate}, "purple",
		newThresholdLevels(diagnosis.GCWarn, diagnosis.GCFail)},
	{[]history.Metric{history.AllocRate}, "purple", nil},
	{[]history.Metric{history.OpenFDs, history.Threads}, "cyan", nil},
}

// newThresholdLevels returns a source of reference lines for a warning threshold and an optional failure threshold.
func newThresholdLevels(thresholds ...diagnosis.Threshold) func(*history.Snapshot, history.Metric) []referenceLine {
	return func(s *history.Snapshot, metric history.Metric) (levels []referenceLine) {
		for i, t := range thresholds {
			if color := []string{"warn", "fail"}[i]; t.Unit == metric.Unit() && t.GetValue(s) > 0 {
				levels = append(levels, referenceLine{Label: color + " " + t.FormatValue(s), Color: color,
					value: t.GetValue(s)})
			}
		}
		return levels
	}
}

func newLimitLevel(
	name string, read func(*history.Snapshot) (history.Reading, bool),
) func(*history.Snapshot, history.Metric) []referenceLine {
	return func(s *history.Snapshot, _ history.Metric) []referenceLine {
		if limit, isKnown := read(s); isKnown {
			return []referenceLine{{Label: name + " " + limit.String(), Color: "manual", value: limit.Value}}
		}
		return nil
	}
}

// chartMetricsBySubject names the charts that come first for a fault of the CPU or the heap.
var chartMetricsBySubject = map[resources.Type][]history.Metric{
	resources.CPU: {history.CPU}, resources.Heap: {history.HeapAlloc, history.GCShare},
}

// buildCharts returns a chart of each measured kind, those of the episode's subject first. episode may be nil.
func buildCharts(inc *incident.Incident, primaryTarget incident.Target, episode *Episode) []chart {
	if primaryTarget.FromFiles() || inc.At.Sub(inc.Start) < time.Second {
		return nil
	}
	var first, charts []chart
	for _, kind := range chartKinds {
		i := slices.IndexFunc(kind.metrics, func(m history.Metric) bool {
			return len(primaryTarget.Series(m).Points) > 0
		})
		switch {
		case i < 0:
		case episode != nil && slices.Contains(chartMetricsBySubject[episode.Finding.Subject.Type], kind.metrics[0]):
			first = append(first, kind.buildChart(inc, primaryTarget, kind.metrics[i]))
		default:
			charts = append(charts, kind.buildChart(inc, primaryTarget, kind.metrics[i]))
		}
	}
	return append(first, charts...)
}

func (k chartKind) buildChart(inc *incident.Incident, primaryTarget incident.Target, metric history.Metric) chart {
	series := primaryTarget.ChartSeries(metric)
	formatPoint := func(p *history.Point) string {
		if p == nil {
			return ""
		}
		return history.Reading{Point: *p, Metric: metric}.String()
	}
	samples := downsampleSeries(series.Points, inc.Start, inc.At)
	highest := samples.findPeak()
	var peers []chartSamples
	for _, t := range inc.SortTargetsByPriority() {
		if t.Target != primaryTarget.Target && len(peers) < maxPeers {
			peers = append(peers, downsampleSeries(t.ChartSeries(metric).Points, inc.Start, inc.At))
		}
	}
	c := chart{
		Title: metric.Label(), Color: k.color, Source: series.Source.Name(), Peak: formatPoint(highest),
		Last:     formatPoint(&series.Points[len(series.Points)-1]),
		Tooltips: strings.Join(mapSlice(samples, formatPoint), "|"),
	}
	if _, isCurrent := primaryTarget.Current(metric); !isCurrent {
		c.Last = "was " + c.Last
	}
	var axisMax float64
	for _, p := range append(mapSlice(peers, chartSamples.findPeak), highest) {
		if p != nil {
			axisMax = max(axisMax, p.Value)
		}
	}
	if k.getLevels != nil {
		// A reference line far above the data would compress the plot.
		c.Levels = filterSlice(k.getLevels(primaryTarget.Snapshot, metric), func(l referenceLine) bool {
			return l.value <= 3*axisMax
		})
	}
	for _, l := range c.Levels {
		axisMax = max(axisMax, l.value)
	}
	axisMax = roundUpAxisMax(axisMax, metric.Unit())
	for i, l := range c.Levels {
		c.Levels[i].Y = scaleToY(l.value, axisMax)
	}
	c.Ticks = [3]string{metric.Unit().Format(axisMax), metric.Unit().Format(axisMax / 2), "0"}
	c.Line, c.Area = samples.buildPaths(axisMax)
	c.Peers = mapSlice(peers, func(peer chartSamples) string {
		line, _ := peer.buildPaths(axisMax)
		return line
	})
	return c
}

// roundUpAxisMax returns a round number above v, whose half is round too.
func roundUpAxisMax(v float64, unit units.Unit) float64 {
	if v <= 0 {
		return 2
	}
	v *= 1.02
	if unit == units.Bytes || unit == units.BytesPerSecond {
		quarter := math.Exp2(math.Ceil(math.Log2(v)) - 2)
		return math.Ceil(v/quarter) * quarter
	}
	step := 2 * math.Pow(10, math.Floor(math.Log10(v/2)))
	if v < 2*step {
		step /= 5
	}
	if unit == units.Count {
		step = max(step, 2)
	}
	return math.Ceil(v/step) * step
}

func scaleToY(v, axisMax float64) float64 {
	return math.Round(10*chartHeight*(1-max(0, v)/axisMax)) / 10
}

// chartSamples holds the highest point in each column of a chart, or nil where nothing was measured.
type chartSamples []*history.Point

func downsampleSeries(points []history.Point, from, to time.Time) chartSamples {
	toColumn := func(t time.Time) float64 { return chartColumns * t.Sub(from).Seconds() / to.Sub(from).Seconds() }
	samples := make(chartSamples, chartColumns)
	for i, p := range points {
		// A point takes the columns whose middle it covers, and at least the one that it ends in.
		last := min(int(math.Round(toColumn(p.At))), chartColumns) - 1
		start := p.At.Add(-p.Span)
		if i > 0 && points[i-1].Run == p.Run && start.Sub(points[i-1].At).Abs() < p.Span/2 {
			// A span on the target's clock differs slightly from the local one. That is not a gap.
			start = points[i-1].At
		}
		first := min(int(math.Round(toColumn(start))), last)
		for column := max(0, first); column <= max(0, last); column++ {
			if isFinite(p.Value) && (samples[column] == nil || p.Value > samples[column].Value) {
				samples[column] = &points[i]
			}
		}
	}
	return samples
}

func (c chartSamples) findPeak() (highest *history.Point) {
	for _, p := range c {
		if p != nil && (highest == nil || p.Value > highest.Value) {
			highest = p
		}
	}
	return highest
}

// buildPaths returns the SVG paths of a step chart, with breaks at unmeasured columns.
func (c chartSamples) buildPaths(axisMax float64) (line, area string) {
	var lines, areas strings.Builder
	for column := 0; column < len(c); column++ {
		if c[column] == nil {
			continue
		}
		start, y := column, scaleToY(c[column].Value, axisMax)
		run := fmt.Sprintf("M%d %g", column, y)
		for ; column < len(c) && c[column] != nil; column++ {
			if next := scaleToY(c[column].Value, axisMax); next != y {
				run, y = run+fmt.Sprintf("H%dV%g", column, next), next
			}
		}
		fmt.Fprintf(&lines, "%sH%d", run, column)
		fmt.Fprintf(&areas, "%sH%dV%dH%dZ", run, column, chartHeight, start)
	}
	return lines.String(), areas.String()
}

// chartMarker is a timeline entry, drawn on every chart.
type chartMarker struct {
	// X is a percentage of the width.
	X           float64
	Color, Text string
}

func (r *Report) buildChartMarkers(target string) []chartMarker {
	const maxMarkers = 40
	var markers []chartMarker
	for _, e := range r.Timeline {
		column := 100 * e.At.Sub(r.Start).Seconds() / r.End.Sub(r.Start).Seconds()
		if (e.Target == "" || e.Target == target) && e.Severity != string(diagnosis.Info) && column >= 0 &&
			column <= 100 && len(markers) < maxMarkers {
			markers = append(markers,
				chartMarker{math.Round(column*10) / 10, e.Color(), r.FormatTime(e.At) + " " + e.Text})
		}
	}
	return markers
}

// Color returns the CSS class of the entry's marker.
func (e Entry) Color() string {
	switch e.Kind {
	case incident.Raised:
		return e.Severity
	case incident.Cleared, incident.Reconnected:
		return "pass"
	case incident.Disconnected, incident.Restarted:
		return "fail"
	default:
		return "info"
	}
}
