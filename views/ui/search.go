package ui

import (
	"regexp"
	"strings"
)

// Search is a pattern that the user types after "/". It ignores case, and matches both as plain text
// and as a regular expression. The zero Search is empty and matches everything.
type Search struct {
	text    string
	pattern *regexp.Regexp
}

// Text returns what was typed.
func (q *Search) Text() string { return q.text }

// Pattern returns nil while the search is empty. It is safe to hand to background work.
func (q *Search) Pattern() *regexp.Regexp { return q.pattern }

// Set replaces the pattern.
func (q *Search) Set(text string) {
	q.text, q.pattern = text, nil
	if text == "" {
		return
	}
	// A pasted name such as "(*DB).conn" must find itself, whatever it means as an expression.
	literal := "(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(text, "\ufffd"))
	q.pattern = regexp.MustCompile(literal)
	if _, err := regexp.Compile(text); err != nil {
		return
	}
	if combinedPattern, err := regexp.Compile(literal + "|" + text); err == nil {
		q.pattern = combinedPattern
	}
}

// Matches reports whether any of the texts matches.
func (q *Search) Matches(texts ...string) bool {
	for _, text := range texts {
		if q.findMatch(text) != nil {
			return true
		}
	}
	return q.pattern == nil
}

func (q *Search) findMatch(text string) []int {
	if q.pattern == nil {
		return nil
	}
	return q.pattern.FindStringIndex(text)
}

// HighlightMatches returns text with its first match marked.
func (q *Search) HighlightMatches(text string, style Style) Line {
	matchRange := q.findMatch(text)
	if matchRange == nil {
		return style.S(text)
	}
	return Line{{text[:matchRange[0]], style}, {text[matchRange[0]:matchRange[1]], Match},
		{text[matchRange[1]:], style}}
}

// Caption shows the pattern, for the border of a box.
func (q *Search) Caption() Line {
	if q.text == "" {
		return nil
	}
	return Style{Fg: Purple}.S("/" + q.text)
}

// Keys returns "/" and, while there is a pattern, n, N and Esc. onStep is called with 1 or -1 to move to
// another match, and with 0 when the pattern has changed.
func (q *Search) Keys(s *ViewContext, label string, onStep func(delta int)) []Binding {
	setPattern := func(text string) { q.Set(text); onStep(0) }
	keys := []Binding{Bind("/", label, label+" by text or regular expression", func() {
		s.OpenPrompt(Prompt{Title: "/", Value: q.text, OnChange: setPattern})
	})}
	if q.text == "" {
		return keys
	}
	return append(keys,
		Bind("n", "next", "the next match", func() { onStep(1) }),
		Bind("N", "", "the previous match", func() { onStep(-1) }),
		Bind("esc", "clear", "clear the pattern", func() { setPattern("") }),
	)
}
