package uitest

import (
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/views/ui"
)

// MeasureKeys presses a script of keys in each round of a benchmark, at 200x50. It reports, in milliseconds:
//
//	key      from the slowest key of the script to its rendered frame, as a median over the rounds
//	worst    the same for the slowest single press
//	draw     drawing and rendering the most expensive screen of the script again, as a median
//	settled  from the slowest key to the frame that shows the result of its background work, as a median
func (d *Driver) MeasureKeys(b *testing.B, script []string) {
	d.W, d.H = 200, 50
	d.Text()
	measureFrame := func(startTime time.Time) time.Duration {
		d.Draw()
		d.Surface.Render()
		return time.Since(startTime)
	}
	durations := map[string][][]time.Duration{}
	for _, name := range []string{"key", "draw", "settled"} {
		durations[name] = make([][]time.Duration, len(script))
	}
	var maxDuration time.Duration
	for b.Loop() {
		for i, key := range script {
			pressTime := time.Now()
			d.ViewContext.HandleInput(Key(key), func() []ui.Binding { return d.screen.Keys(d.ViewContext) })
			elapsed := measureFrame(pressTime)
			maxDuration, durations["key"][i] = max(maxDuration, elapsed), append(durations["key"][i], elapsed)
			d.Text()
			durations["settled"][i] = append(durations["settled"][i], time.Since(pressTime))
			durations["draw"][i] = append(durations["draw"][i], measureFrame(time.Now()))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(maxDuration.Seconds()*1e3, "worst-ms")
	for name, steps := range durations {
		medians := make([]time.Duration, len(steps))
		for i, roundDurations := range steps {
			slices.Sort(roundDurations)
			medians[i] = roundDurations[len(roundDurations)/2]
		}
		slowestIndex := slices.Index(medians, slices.Max(medians))
		b.ReportMetric(medians[slowestIndex].Seconds()*1e3, name+"-ms")
		b.Logf("%s is slowest at step %d, %q", name, slowestIndex, script[slowestIndex])
	}
}
