package configfile

import (
	"fmt"
	"regexp"
	"strings"
)

// assignment is one NAME=value of a .env file. The value lies from start to end, without its quotes.
type assignment struct {
	name             string
	line, start, end int
	// lineStart and lineEnd bound the whole statement, without its line ending.
	lineStart, lineEnd   int
	isExported, isQuoted bool
	// isContinued is true if this line or the previous one ends in a backslash.
	isContinued bool
	// isInherited marks a name without "=", whose value Docker takes from the environment.
	isInherited bool
}

// statementPattern matches a blank line, a comment or an assignment, with its line ending. A quoted value may run
// over several lines, and a bare one ends at a blank before "#". A no-break space counts as a blank.
var statementPattern = regexp.MustCompile(strings.NewReplacer("␣", `[ \t\x{a0}]`).Replace(
	`^␣*(?:(export␣+)?([A-Za-z_][\w.-]*)(?:␣*(=)(?:␣*(?:` +
		`"((?:[^"\\]|\\(?s:.))*)"|'([^']*)'|([^\s\x{a0}"'#][^\r\n]*?))|(#[^\r\n]*?|)))?)?` +
		`(?:␣+#[^\r\n]*|␣*)(?:\r\n?|\n|$)|^␣*[#;][^\r\n]*(?:\r\n?|\n|$)`))

// The offsets of statementPattern's groups in a submatch index.
const (
	exportGroup    = 2
	nameGroup      = 4
	equalsGroup    = 6
	quotedGroup    = 8
	bareValueGroup = 12
)

// parseDotenv returns the assignments, and the offset at which a new line may be inserted. That is the end of text,
// unless the last lines end in a backslash: systemd and shells would join a line appended there to them.
func parseDotenv(text string) (assignments []assignment, insertOffset int, err error) {
	for offset, line := 0, 1; offset < len(text); {
		match := statementPattern.FindStringSubmatchIndex(text[offset:])
		if match == nil {
			return nil, 0, newSyntaxError(text[offset:], line)
		}
		source := text[offset : offset+match[1]]
		content := strings.TrimRight(source, "\r\n")
		endsInBackslash := strings.HasSuffix(content, `\`)
		if match[nameGroup] >= 0 {
			result := newAssignment(text, offset, match)
			result.line, result.lineEnd = line, offset+len(content)
			result.isContinued = endsInBackslash || insertOffset < offset
			assignments = append(assignments, result)
		}
		line += len(lineEndingPattern.FindAllStringIndex(source, -1))
		offset += len(source)
		if !endsInBackslash {
			insertOffset = offset
		}
	}
	return assignments, insertOffset, nil
}

// newAssignment parses a match of statementPattern that starts at offset in text.
func newAssignment(text string, offset int, match []int) assignment {
	result := assignment{
		name: text[offset+match[nameGroup] : offset+match[nameGroup+1]], lineStart: offset,
		isExported: match[exportGroup] >= 0, isInherited: match[equalsGroup] < 0,
	}
	for group := quotedGroup; group < len(match); group += 2 {
		if match[group] >= 0 {
			result.start, result.end = offset+match[group], offset+match[group+1]
			result.isQuoted = group < bareValueGroup
		}
	}
	return result
}

// replaceValue returns text with the assignment's value replaced. It moves an inline comment to the line above and
// drops trailing blanks, because systemd and docker --env-file pass them to the process as part of the value.
func (a assignment) replaceValue(text, value string) string {
	valueEnd := a.end
	if a.isQuoted {
		valueEnd++
	}
	comment := strings.TrimSpace(text[valueEnd:a.lineEnd])
	if comment != "" {
		comment += detectLineEnding(text)
	}
	return text[:a.lineStart] + comment + text[a.lineStart:a.start] + value + text[a.end:valueEnd] + text[a.lineEnd:]
}

// newSyntaxError returns the error for an unparsable line. It does not quote the line, which may contain a secret.
func newSyntaxError(rest string, line int) error {
	if templatePattern.MatchString(lineEndingPattern.Split(rest, 2)[0]) {
		return fmt.Errorf("line %d is a template; change the template's input", line)
	}
	return fmt.Errorf("line %d is neither NAME=value nor a comment, or has an unterminated quote", line)
}

func (e *Edit) setInDotenv(v variable) (oldValue, newText string, err error) {
	text := e.newText
	assignments, insertOffset, err := parseDotenv(text)
	if err != nil {
		return "", "", err
	}
	var existingAssignment *assignment
	usesExport := len(assignments) > 0
	for _, a := range assignments {
		usesExport = usesExport && a.isExported
		if a.name != v.name {
			continue
		}
		if existingAssignment != nil {
			return "", "", fmt.Errorf("%s is set on both line %d and line %d, and parsers differ on which takes "+
				"precedence; remove one", v.name, existingAssignment.line, a.line)
		}
		existingAssignment = &a
	}
	if existingAssignment == nil {
		prefix := appendAssignment(text[:insertOffset], v, usesExport, detectLineEnding(text))
		return "", prefix + text[insertOffset:], nil
	}
	oldValue = text[existingAssignment.start:existingAssignment.end]
	switch {
	case existingAssignment.isInherited:
		return "", "", newInheritedValueError(existingAssignment.line, v.name)
	case existingAssignment.isContinued:
		return "", "", fmt.Errorf("line %d, which sets %s, is joined to another by a backslash; separate the lines",
			existingAssignment.line, v.name)
	case templatePattern.MatchString(oldValue):
		return "", "", newIndirectValueError(existingAssignment.line, v.name)
	case strings.ContainsAny(oldValue, "\r\n=#;"):
		return "", "", fmt.Errorf("line %d has more than a value for %s; put the assignment on its own line",
			existingAssignment.line, v.name)
	}
	if strings.Contains(text[existingAssignment.end:existingAssignment.lineEnd], "#") {
		e.addNote("The comment after %s moves to the line above: "+
			"systemd and Docker would read it as part of the value.", v.name)
	}
	return oldValue, existingAssignment.replaceValue(text, v.value), nil
}

func appendAssignment(text string, v variable, usesExport bool, lineEnding string) string {
	line := v.name + "=" + v.value
	if usesExport {
		line = "export " + line
	}
	if text == "" || strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\r") {
		return text + line + lineEnding
	}
	return text + lineEnding + line
}
