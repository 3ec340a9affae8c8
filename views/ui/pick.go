package ui

// Option is one line of a menu, with what choosing it does.
type Option struct {
	Label Line
	// IsCurrent puts the cursor on it.
	IsCurrent bool
	Action    func()
}

// OpenMenu opens a menu.
func (s *ViewContext) OpenMenu(title string, options []Option) {
	menu := &Menu{Title: title, OnSelect: func(i int) { options[i].Action() }}
	for i, option := range options {
		menu.Items = append(menu.Items, option.Label)
		if option.IsCurrent {
			menu.Table.Cursor = i
		}
	}
	s.Dialog = menu
}

// CenterOnRow puts the cursor on a row, in the middle of a table of some height.
func (t *Table) CenterOnRow(row, height int) { t.Cursor, t.scrollOffset = row, row-height/2 }
