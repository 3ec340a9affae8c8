package ui

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
)

// textDialog is a dialog that receives pastes and unbound keys as text.
type textDialog interface {
	updateInput(msg tea.Msg)
}

// maxInputLength is far more than a note needs, and keeps a stray paste small.
const maxInputLength = 2000

func newTextInput(value string) textinput.Model {
	input := textinput.New()
	input.CharLimit = maxInputLength
	input.KeyMap.Paste.SetEnabled(false)
	input.SetValue(value)
	input.Focus()
	return input
}

func drawTextInput(c Canvas, input textinput.Model) {
	text, cursorIndex := []rune(input.Value()+" "), input.Position()
	prefix := string(text[:cursorIndex])
	x := c.DrawText(min(0, c.W-2-Width(prefix)), 0, prefix, Plain)
	c.DrawText(c.DrawText(x, 0, string(text[cursorIndex]), Plain.With(ReverseAttr)), 0, string(text[cursorIndex+1:]),
		Plain)
}

// DialogKeys returns the open dialog's bindings, with Esc to close it.
func (s *ViewContext) DialogKeys() []Binding {
	return append(s.Dialog.Keys(s), Bind("esc", "close", "", s.CloseDialog))
}

// HandleInput gives a key or a paste to the open dialog, or else a key to the bindings.
func (s *ViewContext) HandleInput(msg tea.Msg, bindings func() []Binding) {
	if s.Dialog != nil {
		bindings = s.DialogKeys
	}
	key, isKeyPress := msg.(tea.KeyPressMsg)
	isHandled := isKeyPress && DispatchKey(bindings(), key.String())
	if dialog, ok := s.Dialog.(textDialog); ok && !isHandled {
		dialog.updateInput(msg)
	}
}
