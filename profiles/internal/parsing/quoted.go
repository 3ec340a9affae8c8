package parsing

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// messageKeys lists the fields in which log collectors and `go test -json` put a line of process output.
var messageKeys = []string{
	"log", "message", "@message", "msg", "textpayload", "line", "body", "output", "content", "text", "_raw",
}

// extractMessage returns the unescaped text in a JSON or logfmt record. In order of preference, that is a string
// with stack text, the value of one of messageKeys, or a string that is a line of the format.
func (f LogFormat) extractMessage(record []byte) (text []byte, found bool) {
	var message, matchingValue, key []byte
	for {
		before, rest, hasQuote := bytes.Cut(record, []byte(`"`))
		if !hasQuote {
			break
		}
		value := rest[:findClosingQuote(rest)]
		if containsStackText(value) {
			return unescapeString(value), true
		}
		if name, isLogfmt := bytes.CutSuffix(before, []byte("=")); isLogfmt {
			_, key = CutLastField(name)
		} else if string(bytes.TrimSpace(before)) != ":" {
			key = nil
		}
		switch {
		case message != nil, key == nil:
		case slices.Contains(messageKeys, strings.ToLower(string(key))):
			message = value
		case matchingValue == nil && f.matchEscapedLine(value):
			matchingValue = value
		}
		key, record = value, rest[min(len(value)+1, len(rest)):]
	}
	if message == nil {
		message = matchingValue
	}
	return unescapeString(message), message != nil
}

func (f LogFormat) matchEscapedLine(value []byte) bool {
	line := bytes.TrimSpace(unescapeString(value))
	return len(line) > 0 && f.MatchLine(line)
}

// IsOutsideQuotes reports whether every JSON or logfmt string that opens in prefix also closes in it.
func IsOutsideQuotes(prefix []byte) bool {
	for {
		_, rest, hasQuote := bytes.Cut(prefix, []byte(`"`))
		if !hasQuote {
			return true
		}
		end := findClosingQuote(rest)
		if end == len(rest) {
			return false
		}
		prefix = rest[end+1:]
	}
}

// findClosingQuote returns the index of the first unescaped quote, or len(text) if the record is truncated.
func findClosingQuote(text []byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

// unescapeString decodes the content of a JSON or Go string literal. It returns nil for an invalid one.
func unescapeString(value []byte) []byte {
	lastEscape := bytes.LastIndexByte(value, '\\')
	if lastEscape < 0 {
		return value
	}
	quotedData := slices.Concat([]byte(`"`), value, []byte(`"`))
	var text string
	if err := json.Unmarshal(quotedData, &text); err == nil {
		return []byte(text)
	}
	if text, err := strconv.Unquote(string(quotedData)); err == nil {
		return []byte(text)
	}
	// The record may be truncated inside an escape sequence, of which \u0000 is the longest.
	err := json.Unmarshal(append(quotedData[:lastEscape+1], '"'), &text)
	if err != nil || len(value)-lastEscape >= len(`\u0000`) {
		return nil
	}
	return []byte(text)
}
