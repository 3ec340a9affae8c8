package ui

import (
	"slices"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
	"github.com/sahilm/fuzzy"

	"github.com/workbench/workbench/internal/sanitize"
)

// PaletteEntry is one row of the command palette.
type PaletteEntry struct {
	// Text is what the query is matched against.
	Text string
	// Category is shown beside Text, such as "screen" or "finding".
	Category string
	// Key runs Action outside the palette. It may be empty.
	Key string
	// Mark is the status that precedes Text. It may be nil.
	Mark   Line
	Action func()
}

// palette is a dialog that filters its entries as the user types, and runs the selected one.
type palette struct {
	entries []PaletteEntry
	// texts holds the sanitized Text of each entry.
	texts   []string
	matches fuzzy.Matches
	input   textinput.Model
	table   Table
}

// OpenPalette opens the command palette. Among entries whose Text starts with the query, the earliest is selected.
func (s *ViewContext) OpenPalette(entries []PaletteEntry) {
	p := &palette{entries: entries, input: newTextInput("")}
	for _, entry := range entries {
		p.texts = append(p.texts, sanitize.Line(entry.Text))
	}
	p.filterEntries()
	s.Dialog = p
}

// filterEntries lists the entry whose key is the query, then those that start with it, then the fuzzy matches.
func (p *palette) filterEntries() {
	query := strings.TrimSpace(p.input.Value())
	fuzzyMatches := fuzzy.Find(query, p.texts)
	var keyMatches, prefixMatches fuzzy.Matches
	for i, entry := range p.entries {
		switch {
		case query != "" && entry.Key == query:
			keyMatches = append(keyMatches, fuzzy.Match{Index: i})
		case strings.HasPrefix(strings.ToLower(p.texts[i]), strings.ToLower(query)):
			match := fuzzy.Match{Index: i}
			for offset := range query {
				match.MatchedIndexes = append(match.MatchedIndexes, offset)
			}
			prefixMatches = append(prefixMatches, match)
		}
	}
	isListed := make([]bool, len(p.entries))
	p.matches, p.table = nil, Table{}
	for _, match := range slices.Concat(keyMatches, prefixMatches, fuzzyMatches) {
		if !isListed[match.Index] {
			isListed[match.Index], p.matches = true, append(p.matches, match)
		}
	}
	p.table.resizeColumns(len(p.matches))
}

func (p *palette) updateInput(msg tea.Msg) {
	previousText := p.input.Value()
	p.input, _ = p.input.Update(msg)
	if p.input.Value() != previousText {
		p.filterEntries()
	}
}

func (p *palette) runSelectedEntry(s *ViewContext) {
	if len(p.matches) > 0 {
		s.CloseDialog()
		p.entries[p.matches[p.table.Cursor].Index].Action()
	}
}

// Keys implements Dialog. It binds no printable key, since those go to the query.
func (p *palette) Keys(s *ViewContext) []Binding {
	return []Binding{
		Bind("enter", "run", "", func() { p.runSelectedEntry(s) }),
		Bind("down tab ctrl+n", "next", "", func() { p.table.Step(1) }),
		Bind("up shift+tab ctrl+p", "previous", "", func() { p.table.Step(-1) }),
		Bind("pgdown", "", "", func() { p.table.MoveTo(p.table.Cursor + p.table.pageSize) }),
		Bind("pgup", "", "", func() { p.table.MoveTo(p.table.Cursor - p.table.pageSize) }),
	}
}

// Draw implements Dialog. The size is fixed, so that the query stays in one position while the matches change.
func (p *palette) Draw(c Canvas, s *ViewContext) {
	const maxWidth, maxHeight, keyWidth, categoryWidth = 100, 24, 9, 10
	content := DrawPopup(c, "Commands", maxWidth, maxHeight)
	inputRow, list := content.SplitTop(1)
	countX := inputRow.DrawRightAligned(0, Muted.F(" %d of %d", len(p.matches), len(p.entries)))
	inputX := inputRow.DrawLine(0, 0, Key.S(": "))
	drawTextInput(inputRow.Sub(inputX, 0, countX-inputX, 1), p.input)
	if len(p.matches) == 0 {
		list.DrawCentered(Muted.S("No command matches"))
		return
	}
	columns := []Column{{Width: keyWidth, IsRightAligned: true}, {}, {Width: categoryWidth, MinTableWidth: 60}}
	p.table.OnActivate = func() { p.runSelectedEntry(s) }
	p.table.Draw(list, columns, len(p.matches), func(i int) []Line {
		match := p.matches[i]
		entry := p.entries[match.Index]
		return []Line{
			Key.S(FormatKey(entry.Key)),
			JoinWith(" ", entry.Mark, highlightRunes(p.texts[match.Index], match.MatchedIndexes)),
			Muted.S(entry.Category),
		}
	})
}

// highlightRunes returns text with the runes at the byte offsets in the Match style.
func highlightRunes(text string, offsets []int) (line Line) {
	for offset, r := range text {
		style := Plain
		if slices.Contains(offsets, offset) {
			style = Match
		}
		line = append(line, Span{string(r), style})
	}
	return line
}
