// Package overview is screen 1: the findings, worst first, over charts of what the runtime is doing.
package overview

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	list ui.Document
	// openedFinding is the finding whose page is shown, or nil. It stays readable after the finding has cleared.
	openedFinding                             *diagnosis.Finding
	page                                      ui.Document
	totalWaiterCounter, resourceWaiterCounter chart.GoroutineCounter
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Overview" }

// ApplyFocus opens a finding's page, unless it is the finding's evidence that points here.
func (o *screen) ApplyFocus(_ *ui.ViewContext, focus ui.Focus) {
	o.openedFinding = nil
	if focus.Finding != nil && focus.Text == "" {
		o.openFinding(*focus.Finding)
	}
}

func (o *screen) openFinding(f diagnosis.Finding) { o.openedFinding, o.page = &f, ui.Document{} }

func (o *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	if o.openedFinding != nil && o.openedFinding.Target != s.Target.Target {
		o.openedFinding = nil
	}
	if o.openedFinding != nil {
		o.drawFinding(c, s)
		return
	}
	page := ui.NewPage(c.PadSides(1))
	maxHeight := max(c.H*2/5, c.H-24, 4)
	if s.Target.Status().State == history.Disconnected {
		// The next step matters more than a second row of stale charts.
		maxHeight = max(maxHeight, c.H-7)
	}
	o.addDiagnosis(page, s, true)
	if len(page.Lines())+2 > maxHeight {
		page = ui.NewPage(c.PadSides(1))
		o.addDiagnosis(page, s, false)
	}
	// Charts keep the space for two rows, however much is wrong.
	diagnosisCanvas, chartCanvas := c.SplitTop(min(len(page.Lines())+2, maxHeight))
	verdict := format.GetVerdictMark(s.Target.Health)
	o.list.Draw(diagnosisCanvas.DrawBox(ui.Box{
		Title: ui.Strong.S("Diagnosis"), Border: verdict.AlertColor(), Footer: o.formatNextStep(s),
		CornerLabel: ui.JoinWith(" ", ui.Muted.S("checklist "), format.StatusCounts(s.Target.Checklist, c.W/2)),
	}), page)
	if s.Target.FromFiles() {
		chart.DrawGrid(chartCanvas, 2, func(c ui.Canvas) { drawMetrics(c, s) },
			func(c ui.Canvas) { drawChecklist(c, s) })
		return
	}
	o.drawCards(chartCanvas, s)
}

func (o *screen) Keys(s *ui.ViewContext) []ui.Binding {
	if o.openedFinding != nil {
		backBinding := ui.Bind("esc left h", "back", "back to the overview", func() { o.openedFinding = nil })
		var actionKeys []ui.Binding
		if f := o.findActiveFinding(s); f != nil {
			actionKeys = format.BindTryFix(s, f, f.Suggestions)
		}
		if o.openedFinding.Kind == diagnosis.HeapLeak {
			actionKeys = append(actionKeys, s.BindHeapCapture()...)
		}
		return slices.Concat(actionKeys, o.page.Keys(), []ui.Binding{backBinding})
	}
	var keys []ui.Binding
	if f := o.getSelectedFinding(s); f != nil {
		keys = append(keys, ui.Bind("enter right l", "why", "the finding's evidence and advice", func() {
			o.openFinding(*f)
		}))
	}
	if f := o.findFixableFinding(s); f != nil {
		keys = append(keys, format.BindTryFix(s, f, f.Suggestions)...)
	}
	return slices.Concat(keys, o.list.Keys(), []ui.Binding{ui.Bind("i", "", "what the target offers and lacks", func() {
		s.Dialog = &ui.Choice{Title: "Sources", Body: formatSources(s, true), CloseLabel: "close"}
	})})
}

func (o *screen) getSelectedFinding(s *ui.ViewContext) *diagnosis.Finding {
	if rankedItem := orderByCause(s.Target.Findings); o.list.Cursor() < len(rankedItem) {
		return rankedItem[o.list.Cursor()].Finding
	}
	return nil
}

// findFixableFinding returns the finding under the cursor if a setting can help it, or else the first that one can.
func (o *screen) findFixableFinding(s *ui.ViewContext) *diagnosis.Finding {
	if f := o.getSelectedFinding(s); f != nil && format.FindFix(f.Suggestions) != nil {
		return f
	}
	for _, rankedItem := range orderByCause(s.Target.Findings) {
		if format.FindFix(rankedItem.Suggestions) != nil && rankedItem.Severity != diagnosis.Info {
			return rankedItem.Finding
		}
	}
	return nil
}
