package ui

import "cmp"

// Dialog is drawn over the screen and takes every key until it closes. Esc closes any dialog.
type Dialog interface {
	// Draw is given the screen's canvas, with the screen already on it.
	Draw(c Canvas, s *ViewContext)
	Keys(s *ViewContext) []Binding
}

// CloseDialog closes the dialog.
func (s *ViewContext) CloseDialog() { s.Dialog = nil }

// dialogWidth is a comfortable measure for prose that fits 80 columns.
const dialogWidth = 72

// DrawPopup dims the canvas, and returns the inside of a box in its middle with space for w by h cells.
func DrawPopup(c Canvas, title string, w, h int) Canvas {
	for y := range c.H {
		for x := range c.W {
			cell := c.getCell(x, y)
			cell.style = Faint
			if cell.r >= '▁' && cell.r <= '█' {
				cell.style.Fg = SelectionColor
			}
		}
	}
	c.OnClick(func(int, int) {})
	c.OnWheel(func(int, int, int) {})
	w, h = min(w+4, c.W), min(h+2, c.H)
	box := c.Sub((c.W-w)/2, (c.H-h)/2, w, h)
	box.FillArea(' ', Plain)
	return box.DrawBox(Box{Title: Strong.S(title), Border: Blue}).PadSides(1)
}

// Choice is a dialog with some text and a few keys, each of which closes it.
type Choice struct {
	Title string
	// Body is wrapped, and scrolls where it is long.
	Body    []Line
	Options []Binding
	// CloseLabel labels Esc where there is nothing to cancel.
	CloseLabel string
	pager      Pager
}

// Confirm asks before doing something. Only y agrees, so that a stray Enter changes nothing.
func (s *ViewContext) Confirm(title string, body []Line, confirmLabel string, onConfirm func()) {
	s.Dialog = &Choice{Title: title, Body: body,
		Options: []Binding{Bind("y", confirmLabel, "", onConfirm), Bind("n", "", "", func() {})}}
}

// Draw implements Dialog.
func (d *Choice) Draw(c Canvas, s *ViewContext) {
	width := min(dialogWidth, c.W-4)
	lines := WrapAll(d.Body, width-1)
	content := DrawPopup(c, d.Title, width, len(lines)+3)
	d.pager.Draw(content.Sub(0, 1, content.W, content.H-3), lines)
	DrawHints(content.Row(content.H-1), d.Keys(s))
}

// Keys implements Dialog.
func (d *Choice) Keys(s *ViewContext) (keys []Binding) {
	for _, option := range d.Options {
		keys = append(keys, Binding{option.Keys, option.Label, option.Help, func() {
			s.CloseDialog()
			option.Action()
		}})
	}
	return append(append(keys, d.pager.Keys()...), Bind("esc", cmp.Or(d.CloseLabel, "cancel"), "", s.CloseDialog))
}

// Menu is a dialog that picks one of a list.
type Menu struct {
	Title    string
	Items    []Line
	OnSelect func(i int)
	// Table holds the cursor.
	Table Table
}

// Draw implements Dialog.
func (m *Menu) Draw(c Canvas, s *ViewContext) {
	width := max(40, Width(m.Title)+4)
	for _, item := range m.Items {
		width = max(width, item.Width()+3)
	}
	m.Table.OnActivate = func() { m.selectItem(s) }
	m.Table.Draw(DrawPopup(c, m.Title, width, len(m.Items)), []Column{{}}, len(m.Items), func(i int) []Line {
		return m.Items[i : i+1]
	})
}

// Keys implements Dialog.
func (m *Menu) Keys(s *ViewContext) []Binding {
	return append(m.Table.Keys(), Bind("enter", "choose", "", func() { m.selectItem(s) }),
		Bind("esc q", "cancel", "", s.CloseDialog))
}

func (m *Menu) selectItem(s *ViewContext) {
	s.CloseDialog()
	if m.Table.Cursor < len(m.Items) {
		m.OnSelect(m.Table.Cursor)
	}
}
