package configfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
)

// Diff returns the change as a unified diff that is safe for a terminal. It has no context lines, and elides all but
// the changed variables within a line, because their neighbours often hold secrets. The hunk headers are formatted
// here because udiff.ToUnified misnumbers an insertion that has no context.
func (e *Edit) Diff() string {
	if e.file.text == e.newText {
		return ""
	}
	var diff strings.Builder
	fmt.Fprintf(&diff, "--- %s\n+++ %[1]s\n", sanitize.Line(e.Path))
	oldText, lineDelta := normalizeLineEndings(e.file.text), 0
	for _, edit := range udiff.Lines(oldText, normalizeLineEndings(e.newText)) {
		precedingLineCount, removedText := strings.Count(oldText[:edit.Start], "\n"), oldText[edit.Start:edit.End]
		fmt.Fprintf(&diff, "@@ -%s +%s @@\n", formatHunkRange(precedingLineCount, removedText),
			formatHunkRange(precedingLineCount+lineDelta, edit.New))
		for line := range strings.Lines(removedText) {
			fmt.Fprintf(&diff, "-%s\n", e.elideUnrelated(line))
		}
		for line := range strings.Lines(edit.New) {
			fmt.Fprintf(&diff, "+%s\n", e.elideUnrelated(line))
		}
		lineDelta += strings.Count(edit.New, "\n") - strings.Count(removedText, "\n")
	}
	return sanitize.Text(diff.String())
}

var (
	// keyValuePattern matches NAME=value or key: value, and captures the key and the scalar value with its quotes.
	keyValuePattern = regexp.MustCompile(`(?:export\s+|Environment\s*=\s*)?["']?([\w.-]+)["']?\s*[:=]\s*` +
		`("[^"]*"|'[^']*'|[^\s,\[\]{}]*)`)
	// punctuationPattern matches text that has only the structure of YAML, JSON or a unit file.
	punctuationPattern = regexp.MustCompile(`^\s*(- |\[Service\])?[\s,\[\]{}"'\\]*$`)
)

// elideUnrelated returns line with an ellipsis for everything but the changed variables and punctuation.
func (e *Edit) elideUnrelated(line string) string {
	line = strings.TrimSuffix(line, "\n")
	var visibleText strings.Builder
	offset := 0
	for _, match := range keyValuePattern.FindAllStringSubmatchIndex(line, -1) {
		key, value := line[match[2]:match[3]], strings.Trim(line[match[4]:match[5]], `"'\`)
		if e.isChangedPair(key, value) {
			visibleText.WriteString(elideText(line[offset:match[0]]) + line[match[0]:match[1]])
			offset = match[1]
		}
	}
	return strings.TrimRight(visibleText.String()+elideText(line[offset:]), " ")
}

// collectionKeys are the keys that an edit may add, to hold a variable.
var collectionKeys = []string{"env", "environment", "data", "literals"}

func (e *Edit) isChangedPair(key, value string) bool {
	if value == "" && slices.Contains(collectionKeys, key) {
		return true
	}
	return slices.ContainsFunc(e.Variables, func(v event.KnobChange) bool {
		isValueKey := key == "value" || key == v.Name || key == e.valueKey
		return key == "name" && value == v.Name || isValueKey && (value == strings.Trim(v.From, `"'`) || value == v.To)
	})
}

func elideText(text string) string {
	content := strings.TrimLeft(text, " \t")
	indent := text[:len(text)-len(content)]
	switch {
	case punctuationPattern.MatchString(text):
		return text
	case strings.HasPrefix(content, "#"):
		return indent + "# … "
	default:
		return indent + "… "
	}
}

// normalizeLineEndings ends every line with "\n", so that a last line that only gains an ending is not in the diff.
func normalizeLineEndings(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(lineEndingPattern.ReplaceAllString(text, "\n"), "\n") + "\n"
}

func formatHunkRange(precedingLineCount int, lines string) string {
	n := strings.Count(lines, "\n")
	switch n {
	case 0:
		return fmt.Sprintf("%d,0", precedingLineCount)
	case 1:
		return fmt.Sprint(precedingLineCount + 1)
	default:
		return fmt.Sprintf("%d,%d", precedingLineCount+1, n)
	}
}
