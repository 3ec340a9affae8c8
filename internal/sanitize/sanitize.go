// Package sanitize converts input from a target or a user to text that cannot control a terminal.
package sanitize

import (
	"strings"
	"unicode"
)

// Line turns line breaks and tabs into spaces, and other control characters, direction overrides and
// invalid bytes into U+FFFD.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' {
			return ' '
		}
		return replaceControlRune(r)
	}, s)
}

// Text is Line, but keeps line feeds.
func Text(s string) string { return strings.Map(replaceControlRune, s) }

func replaceControlRune(r rune) rune {
	switch {
	case r >= ' ' && r < 0x7f, r == '\n':
		return r
	case r == '\r':
		return -1
	case r == '\t', r == '\u2028', r == '\u2029':
		return ' '
	case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}
