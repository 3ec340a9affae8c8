package checklist

import (
	"fmt"
	"strings"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func buildItemPage(c ui.Canvas, s *ui.ViewContext, item checklist.Item) *ui.Page {
	page := ui.NewPage(c)
	page.AddText(ui.Strong.S(item.Question))
	page.Add(nil)
	addStatus(page, s, item)
	if len(item.Findings) > 0 || item.Screen != "" {
		page.AddHeading("Evidence")
	}
	for _, f := range item.Findings {
		if !strings.Contains(item.Detail, f.Summary) {
			page.Add(format.Headline(f, page.Width)...)
		}
		format.AddEvidence(page, s, f)
	}
	if len(item.Findings) == 0 && item.Screen != "" {
		page.AddLink([]ui.Line{ui.Accent.S("→ " + string(item.Screen))}, func() { s.Open(ui.FocusScreen(item.Screen)) })
	}
	page.AddHeading("Why it matters")
	page.AddText(ui.Plain.S(item.Why))
	f, suggestions := listSuggestions(item)
	if item.Status == checklist.Pass && len(suggestions) == 0 {
		page.AddHeading("If it stops passing")
	} else {
		page.AddHeading("What to do")
	}
	format.AddAdvice(page, s, f, suggestions)
	if len(suggestions) > 0 {
		page.Add(nil)
	}
	page.AddText(ui.Plain.S(item.Advice))
	return page
}

// addStatus adds the item's measurement, threshold, earlier result, answer and notes.
func addStatus(page *ui.Page, s *ui.ViewContext, item checklist.Item) {
	page.AddField(map[bool]string{true: "Measured", false: "Status"}[item.Measured], ui.Plain.S(item.Detail))
	if violation := item.Earlier; violation != nil {
		mark := format.GetItemMark(item.OverPeriod())
		page.AddField("Earlier", ui.Join(mark.With("until "+format.Clock(violation.Until)+": "),
			ui.Plain.S(violation.Detail)))
	}
	page.AddField("Threshold", ui.Plain.S(item.Threshold))
	if len(item.Findings) > 0 && item.Findings[0].Severity != diagnosis.Info {
		page.AddField("Culprit", format.Frame(item.Findings[0].Culprit))
	}
	if baselineMark, isChanged := getBaselineMark(s, item); isChanged {
		page.AddField("Baseline", baselineMark.Line())
	}
	switch {
	case item.Answer != nil:
		page.AddField("Answer", ui.JoinWith(": ", ui.Strong.S(string(item.Answer.Reply)), ui.Plain.S(item.Answer.Text)))
	case item.Status == checklist.Manual:
		page.AddField("Answer", ui.JoinWith("  ", ui.FormatKeyHint("y", "yes"), ui.FormatKeyHint("x", "no"),
			ui.FormatKeyHint("w", "waive")))
	}
	for _, note := range item.Notes {
		page.AddField("Note", ui.JoinWith(" ", ui.Plain.S(note.Text), ui.Muted.S(format.Clock(note.At))))
	}
}

func (sc *screen) bindAnswerKeys(s *ui.ViewContext, item checklist.Item) (keys []ui.Binding) {
	target := s.Target.Target
	submitAnswer := func(reply event.Reply, text string) {
		ui.Execute(s, command.Submit{Event: event.Event{Target: target,
			Answer: &event.Answer{Item: item.ID, Reply: reply, Text: text}}}, nil)
	}
	newPromptAction := func(title, hint string, onSubmit func(text string) error) func() {
		return func() {
			// The cursor must stay on this item while the list moves under the prompt.
			sc.table.MoveTo(sc.table.Cursor)
			s.OpenPrompt(ui.Prompt{Title: title, Body: []ui.Line{ui.Strong.S(item.Question), ui.Muted.S(hint)},
				OnSubmit: func(text string) error {
					return onSubmit(strings.TrimSpace(text))
				}})
		}
	}
	newReplyHandler := func(reply event.Reply) func(string) error {
		return func(text string) error {
			if reply == event.Waived && text == "" {
				return fmt.Errorf("waive %s: the reason is empty", item.ID)
			}
			submitAnswer(reply, text)
			sc.table.MoveTo(sc.table.Cursor + 1)
			return nil
		}
	}
	if !item.Measured {
		const optionalHint = "Say how you know, or just press Enter."
		keys = append(keys, ui.Bind("y", "yes", "answer yes",
			newPromptAction("Yes", optionalHint, newReplyHandler(event.Yes))),
			ui.Bind("x", "no", "answer no", newPromptAction("No", optionalHint, newReplyHandler(event.No))))
	}
	if item.Answer != nil {
		keys = append(keys, ui.Bind("u", "withdraw", "withdraw the answer or waiver", func() {
			submitAnswer(event.Withdrawn, "")
		}))
	}
	return append(keys,
		ui.Bind("w", "waive", "waive the item, with a reason",
			newPromptAction("Waive "+item.ID, "Why does it not count here?", newReplyHandler(event.Waived))),
		ui.Bind("m", "note", "add a note to the item",
			newPromptAction("Note on "+item.ID, "It goes into the report.", func(text string) error {
				if text != "" {
					ui.Execute(s, command.Submit{Event: event.Event{Target: target,
						Note: &event.Note{At: s.Target.At, Item: item.ID, Text: text}}}, nil)
				}
				return nil
			})))
}
