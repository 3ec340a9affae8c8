package configfile

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// source is a YAML file's text, with the byte range of each line, excluding its ending.
type source struct {
	text  string
	lines [][2]int
}

// yamlLineBreakPattern matches what the parser counts as the end of a line.
var yamlLineBreakPattern = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

func newSource(text string) source {
	s, start := source{text: text}, 0
	for _, lineEnding := range yamlLineBreakPattern.FindAllStringIndex(text, -1) {
		s.lines, start = append(s.lines, [2]int{start, lineEnding[0]}), lineEnding[1]
	}
	s.lines = append(s.lines, [2]int{start, len(text)})
	return s
}

// getByteOffset converts the line and column of n, which counts characters, to a byte offset.
func (s source) getByteOffset(n *yaml.Node) int {
	offset := s.lines[min(n.Line, len(s.lines))-1][0]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[offset:])
		offset += size
	}
	return offset
}

// setVariable returns the text with v set, or false if the syntax at location cannot be edited.
func (s source) setVariable(location variableLocation, v variable) (string, bool) {
	switch {
	case location.value != nil && location.layout == assignmentList:
		return s.replaceAssignment(location, v)
	case location.value != nil:
		return s.replaceValue(location.value, v.value, location.allowsNumbers())
	case location.item != nil && isFlowStyle(location.item):
		return s.prependToFlow(location.item, `"value": `+strconv.Quote(v.value)), true
	case location.item != nil:
		return s.appendToBlock(location.item, "value: "+strconv.Quote(v.value)), true
	}
	return s.addVariable(location.variableSet, v)
}

// addVariable inserts v, and the collection if set has none.
func (s source) addVariable(set variableSet, v variable) (string, bool) {
	blockLines, flowElement := set.layout.formatBlock(v), set.layout.formatFlow(v)
	flowCollection := "[" + flowElement + "]"
	if set.layout == nameMapping {
		flowCollection = "{" + flowElement + "}"
	}
	owner, collection := set.getOwner(), set.collection
	switch {
	case collection == nil && isFlowStyle(owner):
		return s.prependToFlow(owner, strconv.Quote(set.keyName)+": "+flowCollection), true
	case collection == nil:
		lines := append([]string{set.keyName + ":"}, indentLines(set.indent, blockLines)...)
		return s.appendToBlock(owner, lines...), true
	case isNull(collection) && collection.Value == "" && !isFlowStyle(owner):
		return s.insertAfter(set.key.Line, set.key.Column-1+set.indent, blockLines), true
	case isNull(collection):
		return s.replaceNode(collection, collection.Value, flowCollection)
	case collection.Kind != set.layout.getNodeKind():
		return "", false
	case isFlowStyle(collection):
		return s.prependToFlow(collection, flowElement), true
	}
	return s.appendToBlock(collection, blockLines...), true
}

var (
	// plainStringPattern matches values that every YAML version reads as a string without quotes. Kubernetes rejects
	// a bare 400 or off.
	plainStringPattern = regexp.MustCompile(`^\d+([KMGT]i?B|B|ms|s|m|h)$`)
	// plainNumberPattern matches numbers that are rendered as written. Helm renders 1000000 as 1e+06, and 010 is octal.
	plainNumberPattern = regexp.MustCompile(`^(0|[1-9]\d{0,5})$`)
)

func getQuote(scalar *yaml.Node) string {
	return map[yaml.Style]string{yaml.DoubleQuotedStyle: `"`, yaml.SingleQuotedStyle: `'`}[scalar.Style]
}

// replaceValue replaces a scalar and keeps its quotes. If allowsNumbers is true, a number that replaces a number stays
// one, since a chart's schema may require that type. Any other value is written as a string.
func (s source) replaceValue(scalar *yaml.Node, value string, allowsNumbers bool) (string, bool) {
	quote := getQuote(scalar)
	oldSource := quote + scalar.Value + quote
	staysNumber := allowsNumbers && scalar.ShortTag() == "!!int" && plainNumberPattern.MatchString(value)
	if !staysNumber && !plainStringPattern.MatchString(value) {
		quote = cmp.Or(quote, `"`)
	}
	if oldSource == "" {
		return s.replaceNode(scalar, "", " "+quote+value+quote)
	}
	return s.replaceNode(scalar, oldSource, quote+value+quote)
}

// replaceAssignment replaces the value in a NAME=value scalar. It keeps the YAML quotes, and any inner quotes that the
// format strips.
func (s source) replaceAssignment(location variableLocation, v variable) (string, bool) {
	quote, scalar := getQuote(location.value), location.value.Value
	_, innerQuote := location.parseValue()
	assignment := v.name + "=" + innerQuote + v.value + innerQuote
	escape := strings.NewReplacer()
	switch quote {
	case `"`:
		escape = strings.NewReplacer(`"`, `\"`)
	case `'`:
		escape = strings.NewReplacer(`'`, `''`)
	}
	return s.replaceNode(location.value, quote+escape.Replace(scalar)+quote, quote+escape.Replace(assignment)+quote)
}

// replaceNode replaces the source text old of n. It reports false if the source differs, as for a tag, an escape or
// a block scalar.
func (s source) replaceNode(n *yaml.Node, oldSource, replacement string) (string, bool) {
	start := s.getByteOffset(n)
	rest, ok := strings.CutPrefix(s.text[start:], oldSource)
	return s.text[:start] + replacement + rest, ok
}

// prependToFlow inserts element at the start of a flow-style collection.
func (s source) prependToFlow(collection *yaml.Node, element string) string {
	if len(collection.Content) == 0 {
		contentOffset := s.getByteOffset(collection) + 1
		return s.text[:contentOffset] + element + s.text[contentOffset:]
	}
	first, separator := collection.Content[0], " "
	start := s.getByteOffset(first)
	indent := s.text[s.lines[first.Line-1][0]:start]
	if strings.TrimSpace(indent) == "" {
		separator = detectLineEnding(s.text) + indent
	}
	return s.text[:start] + element + "," + separator + s.text[start:]
}

// appendToBlock appends lines to a block-style collection, after the content of its last element.
func (s source) appendToBlock(collection *yaml.Node, lines ...string) string {
	indent, lastDescendant := collection.Column-1, collection
	for len(lastDescendant.Content) > 0 {
		lastDescendant = lastDescendant.Content[len(lastDescendant.Content)-1]
	}
	lastLine := min(lastDescendant.Line, len(s.lines))
	for line := lastLine + 1; line <= len(s.lines); line++ {
		text := s.text[s.lines[line-1][0]:s.lines[line-1][1]]
		content := strings.TrimLeft(text, " \t")
		if content == "" {
			continue
		}
		// A closing bracket may have the same indentation as its key.
		depth := len(text) - len(content)
		if depth > indent ||
			depth == indent && strings.ContainsAny(content[:1], "]}") {
			lastLine = line
		} else if content[0] != '#' {
			break
		}
	}
	return s.insertAfter(lastLine, indent, lines)
}

func (s source) insertAfter(line, indent int, lines []string) string {
	end, prefix := s.lines[line-1][1], detectLineEnding(s.text)+strings.Repeat(" ", indent)
	return s.text[:end] + prefix + strings.Join(lines, prefix) + s.text[end:]
}
