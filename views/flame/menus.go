package flame

import (
	"fmt"
	"time"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func (f *Screen) pickKind(s *ui.ViewContext, tabs []*kind) {
	var options []ui.Option
	for _, k := range tabs {
		label := ui.Join(ui.Plain.F("%-18s", k.title), ui.Muted.S(k.description))
		if k.isDisabled(s.Target.Snapshot) {
			label = ui.Join(label, ui.Warn.S(" (off)"))
		}
		options = append(options, ui.Option{Label: label, IsCurrent: k == f.kind, Action: func() { f.selectKind(k) }})
	}
	s.OpenMenu("Profile", options)
}

var windows = []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, 0}

func (f *Screen) pickWindow(s *ui.ViewContext) {
	var options []ui.Option
	for _, window := range windows {
		label := "The last " + format.Duration(window)
		switch {
		case window > 0:
		case f.kind.aggregation == aggregationCumulative:
			label = "Since the process started"
		default:
			label = "All retained samples"
		}
		options = append(options,
			ui.Option{Label: ui.Plain.S(label), IsCurrent: window == f.window && f.startTime.IsZero(), Action: func() {
				f.window, f.startTime = window, time.Time{}
			}})
	}
	at := s.Target.At
	s.OpenMenu("Time window", append(options, ui.Option{
		Label:     ui.Join(ui.Plain.F("From %s on", format.Clock(at)), ui.Muted.S("  [ and ] then move the end")),
		IsCurrent: !f.startTime.IsZero(), Action: func() { f.startTime = at },
	}))
}

func (f *Screen) pickFile(s *ui.ViewContext) {
	captures := f.kind.listCaptures(s.Target.Snapshot)
	var options []ui.Option
	if f.kind.aggregation == aggregationSum {
		options = append(options, ui.Option{Label: ui.Plain.S("All, merged"), Action: func() { f.fileNumber = 0 }})
	}
	for i, c := range captures {
		label := c.File
		if label == "" {
			label = fmt.Sprintf("Trace %d", i+1)
		}
		isCurrent := f.fileNumber == i+1 || f.fileNumber == 0 && f.kind.aggregation != aggregationSum &&
			i == len(captures)-1
		options = append(options, ui.Option{Label: ui.Plain.S(label), IsCurrent: isCurrent, Action: func() {
			f.fileNumber = i + 1
		}})
	}
	s.OpenMenu("File", options)
}

// maxLabelsPerKey keeps a key with a value for each request from filling the menu.
const maxLabelsPerKey = 50

func (f *Screen) pickLabel(s *ui.ViewContext) {
	v := f.view
	options := []ui.Option{{Label: ui.Plain.S("All samples, ungrouped"),
		Action: func() { f.label, f.groupLabelKey = profiles.Label{}, "" }}}
	listedCount := 0
	for i, l := range v.labels {
		if i == 0 || l.Key != v.labels[i-1].Key {
			listedCount = 0
			options = append(options, ui.Option{Label: ui.Strong.S("Group by " + l.Key),
				IsCurrent: f.groupLabelKey == l.Key,
				Action:    func() { f.groupLabelKey, f.focus = l.Key, "" }})
		}
		listedCount++
		if listedCount <= maxLabelsPerKey {
			label := ui.Join(ui.Muted.F("%7s  only ", v.formatShare(l.Total)), ui.Plain.S(l.Key+"="+l.Value))
			options = append(options,
				ui.Option{Label: label, IsCurrent: f.label == l.Label, Action: func() { f.label = l.Label }})
		}
	}
	s.OpenMenu("Labels", options)
}

func (f *Screen) pickBaselineTarget(s *ui.ViewContext) {
	var options []ui.Option
	for _, t := range s.Incident.Targets {
		if t.Target != f.target {
			options = append(options, ui.Option{
				Label: ui.Join(ui.Plain.S(t.Target), ui.Muted.S("  "+string(t.Health))), IsCurrent: s.Base != nil &&
					s.Base.Target == t.Target,
				Action: func() { s.Compare(t.Target); f.isDiff, f.mergesFleet = true, false },
			})
		}
	}
	s.OpenMenu("Compare with", options)
}
