package chart

import (
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// GetSampleSpans returns the time that each of a source's samples stands for, by its Unix time in nanoseconds. Every
// sample has a goroutine count, whose points know which stretches were measured.
func GetSampleSpans(s *ui.ViewContext, source history.Source) map[int64]time.Duration {
	spans, startTime := map[int64]time.Duration{}, s.Target.At.Add(-s.Window)
	for _, p := range s.Target.SeriesFrom(history.Goroutines, source).Points {
		if !p.At.Before(startTime) {
			spans[p.At.UnixNano()] = p.Span
		}
	}
	return spans
}

// GoroutineCounter charts how many goroutines have a kind of stack. It remembers its counts, since counting every
// sample for every frame would be most of a frame's cost. The zero GoroutineCounter is ready to use.
type GoroutineCounter struct {
	key    string
	counts map[*history.Group]float64
}

func (counter *GoroutineCounter) listPoints(
	s *ui.ViewContext, key string, matches func(*stacks.Stack) bool,
) (points []history.Point) {
	samples, spans := s.Target.GoroutineSamples(s.Window), GetSampleSpans(s, history.Source(event.Goroutines))
	cachedCounts := counter.counts
	if key != counter.key {
		cachedCounts = nil
	}
	*counter = GoroutineCounter{key, make(map[*history.Group]float64, len(samples))}
	for _, sample := range samples {
		if len(sample.Groups) == 0 {
			continue
		}
		count, isCached := cachedCounts[&sample.Groups[0]]
		if !isCached {
			count = float64(sample.CountIf(matches))
		}
		counter.counts[&sample.Groups[0]] = count
		points = append(points, history.Point{At: sample.At, Span: spans[sample.At.UnixNano()], Value: count})
	}
	return points
}

// BuildCard is the card of the goroutines that have a matching stack. key must change when matches does.
func (counter *GoroutineCounter) BuildCard(
	s *ui.ViewContext, title, key string, matches func(*stacks.Stack) bool,
) Card {
	card := Card{Title: title, Value: FormatGoroutineCount(s, s.Target.Snapshot, matches),
		Placeholder: format.ExplainMissingData(s, event.Goroutines),
		Plot: Plot{Unit: units.Count, MinTop: 4,
			Layers: []Layer{{Points: counter.listPoints(s, key, matches), Color: ui.Cyan, ColorByLevel: true}}}}
	if sample, ok := s.Target.Goroutines(); ok {
		card.Source = format.Source(s.Target.Snapshot, history.Source(event.Goroutines), sample.At)
	}
	return card
}

// FormatGoroutineCount formats the number of matching goroutines in snapshot, with its difference from the baseline.
func FormatGoroutineCount(s *ui.ViewContext, snapshot *history.Snapshot, matches func(*stacks.Stack) bool) ui.Line {
	sample, ok := snapshot.Goroutines()
	if !ok {
		return ui.Muted.S("unknown")
	}
	count := float64(sample.CountIf(matches))
	if snapshot.Status().State == history.Disconnected {
		return ui.Muted.S("was " + units.FormatNumber(count))
	}
	var difference ui.Line
	if s.Base != nil {
		if base, ok := s.Base.Goroutines(); ok {
			difference = format.Difference(count-float64(base.CountIf(matches)), units.Count)
		}
	}
	return ui.JoinWith(" ", ui.Strong.S(units.FormatNumber(count)), difference)
}
