package format

import (
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/views/ui"
)

// Headline is a finding's mark and summary, wrapped.
func Headline(f diagnosis.Finding, width int) []ui.Line {
	return ui.WrapIndented(GetSeverityMark(f.Severity).With(""), ui.Strong.S(f.Summary), width)
}

// FindFix returns the first suggestion that has settings, or nil.
func FindFix(suggestions []diagnosis.Suggestion) *diagnosis.Suggestion {
	if i := slices.IndexFunc(suggestions, func(s diagnosis.Suggestion) bool { return len(s.Settings) > 0 }); i >= 0 {
		return &suggestions[i]
	}
	return nil
}

// BindTryFix returns the binding that hands the first suggestion with settings to the Tune screen, if there is one.
// f may be nil.
func BindTryFix(s *ui.ViewContext, f *diagnosis.Finding, suggestions []diagnosis.Suggestion) []ui.Binding {
	suggestion := FindFix(suggestions)
	if suggestion == nil {
		return nil
	}
	return []ui.Binding{ui.Bind("a", "try the fix", "try the suggested setting", newTuneAction(s, f, suggestion))}
}

func newTuneAction(s *ui.ViewContext, f *diagnosis.Finding, suggestion *diagnosis.Suggestion) func() {
	return func() {
		focus := ui.FocusScreen(ui.OnTune)
		focus.Finding, focus.Suggestion = f, suggestion
		s.Open(focus)
	}
}

// AddEvidence adds a finding's evidence to a page, each piece a link to where it can be seen.
func AddEvidence(page *ui.Page, s *ui.ViewContext, f diagnosis.Finding) {
	for _, evidence := range f.Evidence {
		text := ui.Plain.S(evidence.Text)
		if evidence.Source != "" {
			text = ui.Join(text, ui.Muted.S(" ("+evidence.Source.Name()+")"))
		}
		var onOpen func()
		if evidence.Screen != "" {
			text = ui.Join(text, ui.Accent.S(" →\u00a0"+string(evidence.Screen)))
			onOpen = func() { s.Open(ui.Focus{Evidence: evidence, Finding: &f}) }
		}
		page.AddLink(ui.WrapIndented(ui.Muted.S("• "), text, page.Width), onOpen)
	}
}

// AddAdvice adds ranked suggestions to a page. One with settings is a link to the Tune screen. f may be nil.
func AddAdvice(page *ui.Page, s *ui.ViewContext, f *diagnosis.Finding, suggestions []diagnosis.Suggestion) {
	const indent = "   "
	for i := range suggestions {
		suggestion := &suggestions[i]
		lines := ui.WrapIndented(ui.Accent.S(strconv.Itoa(i+1)+". "), ui.Plain.S(suggestion.Text), page.Width)
		var onOpen func()
		if len(suggestion.Settings) > 0 {
			onOpen = newTuneAction(s, f, suggestion)
			lines = append(lines, ui.WrapIndented(ui.Plain.S(indent),
				ui.Strong.S(tuning.FormatSettings(suggestion.Settings)), page.Width)...)
		}
		if suggestion.Effect != "" {
			lines = append(lines, ui.WrapIndented(ui.Plain.S(indent), ui.Muted.S(suggestion.Effect), page.Width)...)
		}
		page.AddLink(lines, onOpen)
		if suggestion.Code != "" && len(suggestion.Settings) == 0 {
			page.Add(ui.Muted.S(indent + "Example (not this service's code):"))
		}
		for line := range strings.Lines(suggestion.Code) {
			page.Add(ui.Join(ui.Faint.S(indent+"│ "), GoCode(strings.TrimSuffix(line, "\n"))))
		}
	}
}
