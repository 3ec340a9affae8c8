// Package uitest drives one screen without a terminal.
package uitest

import (
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

// Driver replaces the shell, and keeps what the screen asked of it.
type Driver struct {
	ViewContext *ui.ViewContext
	Surface     ui.Surface
	Theme       ui.Theme
	W, H        int

	OpenedFocuses []ui.Focus
	CopiedText    string

	screen ui.Screen
}

// New shows the incident's first target at 120x36. backend may be nil for a screen that sends no commands.
func New(t testing.TB, screen ui.Screen, displayedIncident *incident.Incident, backend command.Backend) *Driver {
	d := &Driver{W: 120, H: 36, screen: screen}
	d.ViewContext = ui.NewViewContext(t.Context(), d, backend)
	d.ViewContext.IsAttached = true
	d.SetIncident(displayedIncident)
	return d
}

// SetIncident replaces the incident.
func (d *Driver) SetIncident(displayedIncident *incident.Incident) {
	d.ViewContext.Incident, d.ViewContext.NewestIncident, d.ViewContext.Target = displayedIncident, displayedIncident,
		displayedIncident.Targets[0]
}

// Draw draws one frame, without waiting for background work.
func (d *Driver) Draw() {
	c := d.Surface.BeginFrame(d.W, d.H, d.Theme)
	d.screen.Draw(c, d.ViewContext)
	if d.ViewContext.Dialog != nil {
		d.ViewContext.Dialog.Draw(c, d.ViewContext)
	}
}

// Text waits for background work, and returns the screen without styles.
func (d *Driver) Text() string {
	for d.Draw(); d.ViewContext.HasPendingWork(); d.Draw() {
		(<-d.ViewContext.Callbacks())()
	}
	return d.Surface.Text()
}

// PressKeys presses keys, formatted as in bindings, and returns the screen.
func (d *Driver) PressKeys(keys ...string) string {
	for _, key := range keys {
		d.Text()
		d.ViewContext.HandleInput(Key(key), func() []ui.Binding { return d.screen.Keys(d.ViewContext) })
	}
	return d.Text()
}

// PasteText pastes text into the open prompt, and returns the screen.
func (d *Driver) PasteText(text string) string {
	d.ViewContext.HandleInput(tea.PasteMsg{Content: text}, nil)
	return d.Text()
}

// Key returns the message for a key, formatted as in bindings.
func Key(name string) tea.KeyPressMsg {
	for _, key := range []tea.KeyPressMsg{
		{Code: tea.KeyEnter}, {Code: tea.KeyEscape}, {Code: tea.KeyBackspace}, {Code: tea.KeySpace, Text: " "},
		{Code: tea.KeyLeft}, {Code: tea.KeyRight}, {Code: 'u', Mod: tea.ModCtrl},
	} {
		if key.String() == name {
			return key
		}
	}
	return tea.KeyPressMsg{Code: []rune(name)[0], Text: name}
}

// Open implements ui.Shell.
func (d *Driver) Open(focus ui.Focus) { d.OpenedFocuses = append(d.OpenedFocuses, focus) }

// Select implements ui.Shell.
func (d *Driver) Select(target string) {
	d.ViewContext.Target, _ = d.ViewContext.Incident.Target(target)
}

// Compare implements ui.Shell.
func (d *Driver) Compare(target string) {
	d.ViewContext.Base, d.ViewContext.BaseIncident = nil, nil
	if base, found := d.ViewContext.Incident.Target(target); found {
		d.ViewContext.Base, d.ViewContext.BaseIncident = &base, d.ViewContext.Incident
	}
}

// Copy implements ui.Shell.
func (d *Driver) Copy(_, text string) { d.CopiedText = text }
