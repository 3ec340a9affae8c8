// Package timeline draws an execution trace: a lane for each processor and each goroutine, from seconds down
// to microseconds, with the worst waits and what ran instead.
package timeline

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// Page is the timeline. It stays on one trace until the user picks another. The zero Page is closed.
type Page struct {
	isOpen bool
	target string
	trace  history.RawTrace
	// partOffsets holds where each part of a long trace begins, up to the one on screen.
	partOffsets []time.Duration
	cancel      func()
	// viewer is nil while the trace is being read, or if that failed with err.
	viewer *viewer
	err    error
	// request is to be selected once the trace has been read. It may be nil.
	request *exectrace.Request
}

// Open shows the page, on the newest trace.
func (p *Page) Open(s *ui.ViewContext) {
	p.close()
	p.isOpen, p.target = true, s.Target.Target
}

// OpenRequest shows the page, zoomed to one of a trace's requests.
func (p *Page) OpenRequest(s *ui.ViewContext, trace history.RawTrace, request *exectrace.Request) {
	p.readTrace(s, trace, []time.Duration{0})
	p.request = request
}

// IsVisible reports whether the page is open.
func (p *Page) IsVisible() bool { return p.isOpen }

// close releases the timeline, which may be large.
func (p *Page) close() {
	if p.cancel != nil {
		p.cancel()
	}
	*p = Page{}
}

// ListProbeRequests asks for traces, so that a newer one is available.
func (p *Page) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	return []event.ProbeRequest{{Target: s.Target.Target, Probe: event.Trace, IsDisplayed: p.trace.Body == nil}}
}

func (p *Page) readTrace(s *ui.ViewContext, trace history.RawTrace, partOffsets []time.Duration) {
	p.Open(s)
	p.trace, p.partOffsets = trace, partOffsets
	p.cancel = s.Go(func(ctx context.Context) func() {
		t, err := exectrace.ReadTimeline(ctx, bytes.NewReader(trace.Body), partOffsets[len(partOffsets)-1])
		if err != nil {
			return func() { p.err = err }
		}
		v := newViewer(t)
		return func() {
			p.viewer = v
			v.selectRequest(p.request)
		}
	})
}

// syncTrace reads the newest trace when there is none on screen, or the target or the moment has left it behind.
func (p *Page) syncTrace(s *ui.ViewContext) {
	if p.target != s.Target.Target || p.trace.At.After(s.Target.At) {
		p.Open(s)
	}
	if traces := s.Target.RawTraces(); p.trace.Body == nil && len(traces) > 0 {
		p.readTrace(s, traces[len(traces)-1], []time.Duration{0})
	}
}

// Draw draws the page over the whole of a screen's space.
func (p *Page) Draw(c ui.Canvas, s *ui.ViewContext) {
	p.syncTrace(s)
	box := ui.Box{Title: ui.Strong.S("Timeline")}
	switch {
	case p.err != nil:
		c.DrawBox(box).DrawCentered(ui.Bad.S("✗ " + p.err.Error()))
	case p.trace.Body == nil:
		c.DrawBox(box).DrawCentered(append([]ui.Line{ui.Plain.S("The timeline needs an execution trace."), nil},
			format.ExplainMissingData(s, event.Trace)...)...)
	case p.viewer == nil:
		c.DrawBox(box).DrawCentered(ui.Muted.F("Reading a trace of %s…",
			units.Bytes.Format(float64(len(p.trace.Body)))))
	default:
		box.Title = ui.JoinWith(separator, box.Title, p.formatOrigin(s))
		p.viewer.drawTimeline(c, box)
	}
}

func (p *Page) formatOrigin(s *ui.ViewContext) (line ui.Line) {
	t, traces := p.viewer.Timeline, s.Target.RawTraces()
	if !s.Target.FromFiles() {
		line = ui.Muted.S("traced at " + format.Clock(p.trace.At))
	}
	if t.HasMore || len(p.partOffsets) > 1 {
		line = ui.JoinWith(separator, line, ui.Warn.F("part %d of a long trace", len(p.partOffsets)))
	}
	if t.Truncated {
		line = ui.JoinWith(separator, line, ui.Warn.S("truncated"))
	}
	if n := len(traces); n > 0 && traces[n-1].At.After(p.trace.At) {
		line = ui.JoinWith(separator, line, ui.FormatKeyHint("r", "newer"))
	}
	return line
}

// Keys lists the bindings that apply now.
func (p *Page) Keys(s *ui.ViewContext) (keys []ui.Binding) {
	if v := p.viewer; v != nil {
		keys = v.listKeys(s)
		if v.HasMore {
			keys = append(keys, ui.Bind(")", "next part", "the next part of this trace", func() {
				p.readTrace(s, p.trace, append(p.partOffsets, v.End))
			}))
		}
		if n := len(p.partOffsets); n > 1 {
			keys = append(keys, ui.Bind("(", "", "the previous part of this trace", func() {
				p.readTrace(s, p.trace, p.partOffsets[:n-1])
			}))
		}
	}
	if traces := s.Target.RawTraces(); len(traces) > 1 || len(traces) == 1 && traces[0].At.After(p.trace.At) {
		keys = append(keys, ui.Bind("r", "traces", "choose another trace", func() { p.pickTrace(s, traces) }))
	}
	return append(keys, ui.Bind("esc T", "close", "close the timeline", p.close))
}

func (p *Page) pickTrace(s *ui.ViewContext, traces []history.RawTrace) {
	var options []ui.Option
	for _, trace := range slices.Backward(traces) {
		label := ui.Join(ui.Plain.S(format.Clock(trace.At)), ui.Muted.S("  longest wait "),
			ui.Plain.S(units.FormatDuration(trace.LongestWait)))
		options = append(options, ui.Option{Label: label, Action: func() { p.readTrace(s, trace, []time.Duration{0}) }})
	}
	s.OpenMenu("Trace", options)
}
