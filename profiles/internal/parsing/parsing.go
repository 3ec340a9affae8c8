// Package parsing holds the helpers that the profile, goroutine dump and execution trace parsers share.
package parsing

import (
	"bytes"
	"fmt"
)

// maxWarnings bounds the warning list, so that its size does not depend on the input's.
const maxWarnings = 10

// Warnings collects descriptions of the input that a text parser skipped. The zero value is empty.
type Warnings struct {
	messages     []string
	omittedCount int
}

// Add records a warning about a 1-based line number.
func (w *Warnings) Add(lineNumber int, message string) {
	if len(w.messages) == maxWarnings {
		w.omittedCount++
		return
	}
	w.messages = append(w.messages, fmt.Sprintf("line %d: %s", lineNumber, message))
}

// Append adds the warnings about a later part of the input.
func (w *Warnings) Append(later Warnings) {
	keptCount := min(len(later.messages), maxWarnings-len(w.messages))
	w.messages = append(w.messages, later.messages[:keptCount]...)
	w.omittedCount += later.omittedCount + len(later.messages) - keptCount
}

// Messages returns the first warnings, followed by a count of the omitted ones.
func (w *Warnings) Messages() []string {
	if w.omittedCount == 0 {
		return w.messages
	}
	return append(w.messages, fmt.Sprintf("and %d more", w.omittedCount))
}

// RecoverAsError converts a panic to an error in *err. Defer it around a library that panics on malformed input.
func RecoverAsError(err *error) {
	cause := recover()
	if cause != nil {
		*err = fmt.Errorf("decoder panicked: %v", cause)
	}
}

// CutLastField splits line after its last space or tab. prefix is nil if line has neither.
func CutLastField(line []byte) (prefix, field []byte) {
	if bytes.IndexByte(line, ' ') < 0 && bytes.IndexByte(line, '\t') < 0 {
		return nil, line
	}
	i := len(line)
	for !IsBlank(line[i-1]) {
		i--
	}
	return line[:i], line[i:]
}

// IsBlank reports whether c is a space or a tab.
func IsBlank(c byte) bool { return c == ' ' || c == '\t' }

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c-'0' < 10 }
