package chart

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// Card is a plot in a box, titled with its name, current value and status mark.
type Card struct {
	// ShortTitle replaces a Title that does not fit.
	Title, ShortTitle string
	Value             ui.Line
	Mark              format.Mark
	// CornerLabel is drawn at the top right. It defaults to the legend.
	CornerLabel ui.Line
	Source      ui.Line
	Plot
	// Placeholder is shown in place of a plot that has no points.
	Placeholder []ui.Line

	// currentValue is the number that Value formats, where that is a metric's.
	currentValue float64
}

// NewMetricCard returns the card of one metric. probe is the one whose failure explains a lack of points.
func NewMetricCard(s *ui.ViewContext, metric history.Metric, color ui.Color, probe event.Probe) Card {
	card := Card{
		Title: metric.Label(), ShortTitle: metric.ShortLabel(), Value: format.Value(s, metric),
		Source: format.MetricSource(s.Target.Snapshot, metric),
		Unit:   metric.Unit(), Layers: []Layer{NewMetricLayer(s, metric, "", color)},
		Placeholder: explainEmptySeries(s, probe),
	}
	sample, _ := format.ReadMetric(s.Target.Snapshot, metric)
	card.currentValue, card.Layers[0].ColorByLevel = sample.Value, true
	if base, ok := format.ReadBaseline(s, metric); ok {
		card.Levels, card.MinTop = []Level{{Value: base.Value, Name: "baseline", Color: ui.Purple}}, base.Value
	}
	return card
}

// firstSampleTimeout is the time after attaching by which a source that responds has given all its metrics.
const firstSampleTimeout = 10 * time.Second

// explainEmptySeries distinguishes a metric that is still to be measured from one whose source responds but has no
// observations, such as the pauses of a service that has not run a GC cycle. The agent replaces the other sources.
func explainEmptySeries(s *ui.ViewContext, probe event.Probe) []ui.Line {
	hasSource := s.Target.Probe(probe).IsSucceeding() || s.Target.Probe(event.Agent).IsSucceeding()
	if hasSource && !s.Target.FromFiles() && s.Target.At.Sub(s.Target.StartTime()) >= firstSampleTimeout {
		return []ui.Line{ui.Muted.S("No samples")}
	}
	return format.ExplainMissingData(s, probe)
}

// NewMetricLayer returns a metric's layer.
func NewMetricLayer(s *ui.ViewContext, metric history.Metric, name string, color ui.Color) Layer {
	return Layer{Name: name, Points: s.Target.ChartSeries(metric).Points, Color: color}
}

// NewAlertLevels returns the levels at which a measure warns and fails.
func NewAlertLevels(s *ui.ViewContext, warnThreshold, failThreshold diagnosis.Threshold) []Level {
	return []Level{
		{Value: warnThreshold.GetValue(s.Target.Snapshot), Color: ui.Yellow, IsAlert: true},
		{Value: failThreshold.GetValue(s.Target.Snapshot), Color: ui.Red, IsAlert: true},
	}
}

// Draw draws the card.
func (card Card) Draw(c ui.Canvas, s *ui.ViewContext) {
	isEmpty := !slices.ContainsFunc(card.Layers, func(l Layer) bool { return len(l.Points) > 0 })
	if card.CornerLabel == nil && !s.Target.FromFiles() {
		card.CornerLabel = card.buildLegend(c.Theme())
	}
	content := card.drawFrame(c)
	switch {
	case isEmpty:
		content.DrawCentered(card.Placeholder...)
	case s.Target.FromFiles():
		content.DrawCentered(card.Value, ui.Muted.S("at the moment of the file"))
	default:
		card.Plot.Draw(content, s)
		card.drawTime(c, s)
	}
}

var abbreviations = strings.NewReplacer("under ", "<", " to ", "–", "was ", "")

// drawFrame shortens the title before it cuts the value or the mark.
func (card Card) drawFrame(c ui.Canvas) ui.Canvas {
	// A passing item may tolerate one spike, but a pass mark beside that value would mislead.
	if card.Mark == format.Pass &&
		slices.ContainsFunc(card.Levels, func(l Level) bool { return l.IsAlert && card.currentValue > l.Value }) {
		card.Mark = format.Mark{}
	}
	value := ui.JoinWith(" ", card.Value, card.Mark.Line())
	title := ui.JoinWith("  ", ui.Plain.S(card.Title), value)
	for _, name := range []string{card.Title, cmp.Or(card.ShortTitle, card.Title)} {
		if title.Width() > c.W-5 {
			title = ui.JoinWith(" ", ui.Plain.S(name), value)
		}
	}
	if title.Width() > c.W-5 {
		for i, span := range title {
			title[i].Text = abbreviations.Replace(span.Text)
		}
	}
	if title.Width() > c.W-5 {
		// A truncated difference would read as another number.
		title = slices.DeleteFunc(title, func(span ui.Span) bool { return span.Style == format.BaselineStyle })
	}
	if card.Source.Width() > c.W-5 && len(card.Source) > 0 {
		// The age matters more than the name.
		card.Source = card.Source[len(card.Source)-1:]
	}
	return c.DrawBox(ui.Box{Title: title, CornerLabel: card.CornerLabel, Footer: card.Source,
		Border: card.Mark.AlertColor()})
}

func (card Card) drawTime(c ui.Canvas, s *ui.ViewContext) {
	drawTicks(c.Sub(1+gutterWidth, c.H-1, c.W-gutterWidth-2, 1), s, card.Source.Width()+4-gutterWidth)
}

func (p Plot) buildLegend(theme ui.Theme) ui.Line {
	var entries []ui.Line
	for i, layer := range p.Layers {
		if symbol := "■"; layer.Name != "" && len(layer.Points) > 0 {
			if layer.IsLine {
				symbol = "─"
			} else if theme.IsMonochrome || theme.ASCII {
				symbol = string(getLayerShade(p.findFrontLayerIndex() - i))
			}
			entries = append(entries, ui.Join(ui.Style{Fg: layer.Color}.S(symbol), ui.Muted.S(" "+layer.Name)))
		}
	}
	return ui.JoinWith("  ", entries...)
}
