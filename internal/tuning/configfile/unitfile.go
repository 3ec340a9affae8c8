package configfile

import (
	"fmt"
	"regexp"
	"strings"
)

// directive is a Key=value statement of a systemd unit file, or a section header, which has no key.
type directive struct {
	section, key string
	// value has a blank for each byte of a line continuation or of a comment within it, so offsets are preserved.
	value string
	// valueStart is the offset of value in the file, and end that of the statement's last line ending.
	valueStart, end int
}

// physicalLinePattern matches a line, and captures it without its ending.
var physicalLinePattern = regexp.MustCompile(`([^\r\n]*)(?:\r\n?|\n|$)`)

// parseUnit follows systemd.syntax(7): a backslash continues a line, and comment lines within it are ignored.
func parseUnit(text string) ([]directive, error) {
	var directives []directive
	var statement strings.Builder
	section := ""
	for _, match := range physicalLinePattern.FindAllStringSubmatchIndex(text, -1) {
		line, length := text[match[2]:match[3]], match[1]-match[0]
		content := strings.Trim(line, " \t")
		isComment := strings.HasPrefix(content, "#") || strings.HasPrefix(content, ";")
		switch {
		case isComment && statement.Len() == 0:
			continue
		case isComment:
			line = ""
		case endsInContinuation(line):
			line = line[:len(line)-1]
		case endsInContinuation(content):
			return nil, fmt.Errorf("line %d has whitespace after its backslash, which may disable continuation; remove it",
				findLineNumber(text, match[0]))
		default:
			nextDirective, err := parseDirective(text, statement.String()+line, match[3], section)
			if err != nil {
				return nil, err
			}
			statement.Reset()
			if nextDirective != nil {
				directives, section = append(directives, *nextDirective), nextDirective.section
			}
			continue
		}
		statement.WriteString(line + strings.Repeat(" ", length-len(line)))
	}
	if statement.Len() > 0 {
		return nil, fmt.Errorf("line %d is continued past the end of the file; remove the last backslash",
			findLineNumber(text, len(text)-statement.Len()))
	}
	return directives, nil
}

// endsInContinuation reports whether line ends in a backslash that is not itself escaped.
func endsInContinuation(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// parseDirective parses the statement that ends at offset end of text. It returns nil for one that systemd ignores.
func parseDirective(text, statement string, end int, section string) (*directive, error) {
	content := strings.Trim(statement, " \t")
	key, value, isAssignment := strings.Cut(statement, "=")
	switch {
	case strings.HasPrefix(content, "[") && strings.HasSuffix(content, "]"):
		return &directive{section: content, end: end}, nil
	case templatePattern.MatchString(key):
		return nil, fmt.Errorf("line %d is a template; change the template's input",
			findLineNumber(text, end-len(statement)))
	case strings.HasPrefix(content, "["):
		return nil, fmt.Errorf("line %d is not a valid section header", findLineNumber(text, end-len(statement)))
	case !isAssignment:
		return nil, nil
	}
	return &directive{section, strings.Trim(key, " \t"), value, end - len(value), end}, nil
}

// unitWordPattern matches the next word of a value, with its quotes and C escapes.
var unitWordPattern = regexp.MustCompile(strings.NewReplacer("ESCAPE",
	`\\(?:[abfnrtvs\\"']|x[[:xdigit:]]{2}|[0-3][0-7]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`).Replace(
	`^[ \t]*((?:[^ \t"'\\]|ESCAPE|"(?:[^"\\]|ESCAPE)*"|'(?:[^'\\]|ESCAPE)*')+)(?:[ \t]|$)`))

// unitWord is one word of a directive's value, still quoted.
type unitWord struct {
	text   string
	offset int
}

// splitWords returns the words up to the first unterminated quote or invalid escape, and the rest, which systemd
// ignores.
func (d directive) splitWords() (words []unitWord, rest string) {
	for offset := 0; ; {
		match := unitWordPattern.FindStringSubmatchIndex(d.value[offset:])
		if match == nil {
			return words, strings.TrimSpace(d.value[offset:])
		}
		words = append(words, unitWord{d.value[offset+match[2] : offset+match[3]], d.valueStart + offset + match[2]})
		offset += match[1]
	}
}

// getName returns the part of the word before "=", without quotes.
func (w unitWord) getName() string {
	name, _, _ := strings.Cut(w.text, "=")
	return strings.NewReplacer(`"`, "", "'", "").Replace(name)
}

// findValue returns the file offsets of the value in NAME=value, "NAME=value" or NAME="value". It reports false for
// any other use of quotes, and for an escape.
func (w unitWord) findValue() (start, end int, ok bool) {
	name := w.getName()
	for _, quote := range []string{"", `"`, "'"} {
		for _, prefix := range []string{quote + name + "=", name + "=" + quote} {
			rest, hasPrefix := strings.CutPrefix(w.text, prefix)
			value, hasSuffix := strings.CutSuffix(rest, quote)
			if hasPrefix && hasSuffix && !strings.ContainsAny(value, `"'\`) {
				return w.offset + len(prefix), w.offset + len(prefix) + len(value), true
			}
		}
	}
	return 0, 0, false
}
