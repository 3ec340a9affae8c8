package ui

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
)

// Prompt asks for a line of text. Open one with ViewContext.OpenPrompt.
type Prompt struct {
	Title string
	// Body explains what is asked for. A prompt without one takes only the bottom line of the screen.
	Body []Line
	// Value is the text to start from.
	Value string
	// OnChange, where set, is called as the text changes, and with Value if the prompt is cancelled.
	OnChange func(text string)
	// OnSubmit is called on Enter. An error is shown and keeps the prompt open.
	OnSubmit func(text string) error

	input textinput.Model
	err   error
}

// OpenPrompt opens a prompt.
func (s *ViewContext) OpenPrompt(p Prompt) {
	p.input = newTextInput(p.Value)
	s.Dialog = &p
}

// Keys implements Dialog.
func (p *Prompt) Keys(s *ViewContext) []Binding {
	return []Binding{
		Bind("enter", "done", "", func() {
			s.CloseDialog()
			if p.OnSubmit == nil {
				return
			}
			p.err = p.OnSubmit(p.input.Value())
			if p.err != nil {
				s.Dialog = p
			}
		}),
		Bind("esc", "cancel", "", func() {
			s.CloseDialog()
			if p.OnChange != nil {
				p.OnChange(p.Value)
			}
		}),
	}
}

func (p *Prompt) updateInput(msg tea.Msg) {
	previousText := p.input.Value()
	p.input, _ = p.input.Update(msg)
	p.err = nil
	if p.input.Value() != previousText && p.OnChange != nil {
		p.OnChange(p.input.Value())
	}
}

// Draw implements Dialog.
func (p *Prompt) Draw(c Canvas, _ *ViewContext) {
	var errorLine Line
	if p.err != nil {
		errorLine = Bad.S("✗ " + p.err.Error())
	}
	if len(p.Body) == 0 {
		row := c.Row(c.H - 1)
		row.FillArea(' ', Plain)
		_, field := row.SplitLeft(row.DrawLine(1, 0, Key.S(p.Title+" ")))
		drawTextInput(field, p.input)
		row.DrawRightAligned(0, errorLine)
		return
	}
	width := min(dialogWidth, c.W-4)
	body, errorLines := WrapAll(p.Body, width), Wrap(errorLine, width)
	content := DrawPopup(c, p.Title, width, len(body)+len(errorLines)+3)
	text, inputCanvas := content.SplitTop(content.H - len(errorLines) - 1)
	text.Sub(0, 1, text.W, text.H-2).DrawLines(body)
	drawTextInput(inputCanvas.Sub(inputCanvas.DrawLine(0, 0, Key.S("› ")), 0, inputCanvas.W, 1), p.input)
	inputCanvas.Sub(0, 1, inputCanvas.W, inputCanvas.H).DrawLines(errorLines)
}
