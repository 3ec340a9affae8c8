package ui

import (
	"math/rand/v2"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
)

var fragments = []string{"a", "word", " ", " ", "漢字", "e\u0301", "\x1b[2J", "🙂", "averyveryverylongword", "\t"}

func generateText(random *rand.Rand) string {
	var text strings.Builder
	for range random.IntN(12) {
		text.WriteString(fragments[random.IntN(len(fragments))])
	}
	return text.String()
}

func TestOverdrawPreservesRowWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var surface Surface
	for range 500 {
		c := surface.BeginFrame(1+random.IntN(30), 1, Theme{})
		for range 6 {
			c.Sub(random.IntN(34)-4, 0, random.IntN(30), 1).DrawLine(random.IntN(10)-5, 0,
				Plain.S(generateText(random)))
		}
		c.Set(c.W-1, 0, '|', Plain)
		if row := surface.Text(); lipgloss.Width(row) != c.W || strings.Contains(row, "\x1b") {
			t.Fatalf("%q is not %d cells of text", row, c.W)
		}
	}
}

func TestWrapKeepsNumberWithUnit(t *testing.T) {
	if lines := Wrap(Plain.S("seen over 7.7 s ago"), 14); len(lines) != 2 || lines[1].String() != "7.7 s ago" {
		t.Errorf("Wrap returned %q, which separates a number from its unit", lines)
	}
}

func TestWrapPreservesTextWithinWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	getTrimmedLine := strings.NewReplacer(" ", "").Replace
	for range 2000 {
		line, width := Join(Plain.S(generateText(random)), Strong.S(generateText(random))), 2+random.IntN(25)
		lines := Wrap(line, width)
		for _, part := range lines {
			if part.Width() > width {
				t.Fatalf("%q is wider than %d", part, width)
			}
		}
		if getTrimmedLine(Join(lines...).String()) != getTrimmedLine(line.String()) {
			t.Fatalf("%q became %q", line, lines)
		}
	}
}

func TestCursorTracksOnlyUserSelectedRow(t *testing.T) {
	var table Table
	table.SetRowIDs([]string{"a", "b", "c"})
	table.SetRowIDs([]string{"c", "b", "a"})
	if table.Cursor != 0 {
		t.Errorf("an untouched cursor moved to %d", table.Cursor)
	}
	table.MoveTo(2)
	table.SetRowIDs([]string{"a", "c", "b"})
	if table.Cursor != 0 {
		t.Errorf("the cursor is on %d, not on its row", table.Cursor)
	}
}

func TestSearchMatchesLiteralsAndRegexps(t *testing.T) {
	for pattern, expected := range map[string]bool{"(*DB).conn": true, "db..conn$": true, "SQL|redis": true, "[": false,
		"redis": false, "": true} {
		var search Search
		search.Set(pattern)
		if search.Matches("database/sql.(*DB).conn") != expected {
			t.Errorf("%q: expected %v", pattern, expected)
		}
	}
}
