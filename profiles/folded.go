package profiles

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/profiles/internal/parsing"
)

// ErrNotFolded reports text that is not folded stacks.
var ErrNotFolded = errors.New(`input is not folded stacks: expected lines of the form "main;work;leaf 12"`)

// decimalCountPattern matches a stack of several frames whose count has a fraction or an exponent.
var decimalCountPattern = regexp.MustCompile(`^[^\s;][^;]*;\S.*\s(-?(?:\d*[.,]\d+|\d+(?:\.\d+)?[eE][-+]?\d+))$`)

// ParseFolded reads lines of the form "root;caller;leaf 12". It skips comments, and lists other lines in Lost.
func ParseFolded(body []byte) (*Profile, error) {
	b := newProfileBuilder(SampleType{"samples", "count"})
	ids := map[string]FrameID{}
	var stack []FrameID
	var warnings parsing.Warnings
	var lineNumber, parsedCount, skippedCount, twoColumnCount int
	// hasStack distinguishes stacks from prose that ends in a number, which has spaces and no semicolons.
	hasStack := false
	for line := range bytes.Lines(body) {
		lineNumber++
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' || bytes.HasPrefix(line, []byte("//")) {
			continue
		}
		names, count, found := cutCount(line)
		if !found && decimalCountPattern.Match(line) {
			return nil, fmt.Errorf("line %d: folded stack count %s is not an integer: "+
				"scale the counts to integers, such as microseconds", lineNumber,
				decimalCountPattern.FindSubmatch(line)[1])
		}
		if !found {
			skippedCount++
			warnings.Add(lineNumber, "expected a stack and an integer count")
			continue
		}
		if _, _, found := cutCount(names); found {
			twoColumnCount++
		}
		stack = stack[:0]
		for name := range bytes.SplitSeq(names, []byte(";")) {
			id, found := ids[string(name)]
			if !found {
				id = b.Intern(Frame{Function: strings.TrimSpace(string(name))})
				ids[string(name)] = id
			}
			stack = append(stack, id)
		}
		slices.Reverse(stack)
		b.addSample(stack, nil, count)
		parsedCount++
		hasStack = hasStack || len(stack) > 1 || !bytes.ContainsAny(names, " \t")
	}
	if !hasStack || parsedCount < skippedCount {
		return nil, ErrNotFolded
	}
	if twoColumnCount == parsedCount {
		return nil, errors.New("each folded stack has two counts: write each column to a separate file, and compare them with --base")
	}
	p := b.buildProfile()
	p.Warnings = warnings.Messages()
	return p, nil
}

func cutCount(line []byte) (names []byte, count int64, found bool) {
	names, digits := parsing.CutLastField(line)
	if len(names) == 0 || !parsing.IsDigit(digits[len(digits)-1]) {
		return nil, 0, false
	}
	count, err := strconv.ParseInt(string(digits), 10, 64)
	return bytes.TrimSpace(names), count, err == nil
}

// WriteFolded writes one line for each distinct path of functions, in order of name. A semicolon in a name
// becomes a comma.
func (p *Profile) WriteFolded(w io.Writer, column int) error {
	var functions functionTable
	ids := functions.internFunctions(p)
	names := make([]string, len(functions.frames))
	for id, f := range functions.frames {
		names[id] = strings.ReplaceAll(sanitize.Line(f.Function), ";", ",")
	}
	// Sorting samples takes far less memory than sorting output lines.
	compareStacks := func(a, b Sample) int {
		for i, j := len(a.Stack)-1, len(b.Stack)-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
			if x, y := ids[a.Stack[i]], ids[b.Stack[j]]; x != y {
				return strings.Compare(functions.frames[x].Function, functions.frames[y].Function)
			}
		}
		return len(a.Stack) - len(b.Stack)
	}
	samples := slices.Clone(p.Samples)
	slices.SortFunc(samples, compareStacks)
	output := bufio.NewWriterSize(w, 64<<10)
	var total int64
	for i, s := range samples {
		total += s.Values[column]
		if total == 0 || i+1 < len(samples) && compareStacks(s, samples[i+1]) == 0 {
			continue
		}
		leaf := UnknownFunction
		for depth, id := range slices.Backward(s.Stack) {
			leaf = names[ids[id]]
			if depth > 0 {
				_, _ = output.WriteString(leaf) // the line's last write reports the error
				_ = output.WriteByte(';')
			}
		}
		if _, err := fmt.Fprintf(output, "%s %d\n", leaf, total); err != nil {
			return err
		}
		total = 0
	}
	return output.Flush()
}
