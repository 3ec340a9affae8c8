package format

import (
	"fmt"
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/ui"
)

// Frame formats a function and its position: "main.saveOrder orders.go:41".
func Frame(f profiles.Frame) ui.Line {
	return ui.JoinWith(" ", ui.Code.S(f.ShortName()), ui.Muted.S(f.Location()))
}

// GetStackKey names a stack, for a table to follow its row.
func GetStackKey(stack *stacks.Stack) string { return strconv.FormatUint(uint64(stack.ID), 16) }

// Stack lists frames, innermost first. The application's stand out, and an arrow marks the nearest.
func Stack(stack *stacks.Stack, width int) []ui.Line {
	nameWidth, pathWidth := 0, 0
	for _, f := range stack.Frames {
		nameWidth, pathWidth = max(nameWidth, ui.Width(f.Function)), max(pathWidth, ui.Width(formatLocation(f)))
	}
	getName, location := func(f profiles.Frame) string { return f.Function }, formatLocation
	if nameWidth+pathWidth+4 > width {
		getName, location, nameWidth = profiles.Frame.ShortName, profiles.Frame.Location, 0
		for _, f := range stack.Frames {
			nameWidth = min(width*3/5, max(nameWidth, ui.Width(f.ShortName())))
		}
	}
	lines, isCallerMarked := make([]ui.Line, len(stack.Frames)), !stack.HasCaller()
	for i, f := range stack.Frames {
		arrow, style, locationStyle := "  ", ui.Muted, ui.Muted
		if f.Origin() >= profiles.Dependency {
			style = ui.Code
		}
		if f == stack.Caller && !isCallerMarked {
			arrow, style, locationStyle, isCallerMarked = "→ ", ui.Code.Bold(), ui.Plain, true
		}
		padding := strings.Repeat(" ", 2+max(0, nameWidth-ui.Width(getName(f))))
		lines[i] = ui.Join(style.S(arrow+getName(f)), locationStyle.S(padding+location(f)))
	}
	return lines
}

// StackExcerpt is Stack for a few rows, in which the nearest application frame must be seen.
func StackExcerpt(stack *stacks.Stack, width, rowCount int) []ui.Line {
	lines := Stack(stack, width)
	rowCount = max(0, min(rowCount, len(lines)))
	return lines[max(0, min(slices.Index(stack.Frames, stack.Owner())+2-rowCount, len(lines)-rowCount)):][:rowCount]
}

// GetStackMark returns the mark of the worst finding that cites the stack or whose resource blocks it, or none.
func GetStackMark(t incident.Target, stack *stacks.Stack) Mark {
	for _, f := range t.Findings {
		isCited := slices.ContainsFunc(f.Evidence, func(e diagnosis.Evidence) bool {
			return e.Stack != nil && e.Stack.ID == stack.ID
		})
		if isCited || f.Resource != nil && f.Resource.IsWaiter(stack) {
			return GetSeverityMark(f.Severity)
		}
	}
	return Mark{}
}

func formatLocation(f profiles.Frame) string {
	if f.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// BindCopyStack returns the binding that copies a stack, laid out as a panic prints it.
func BindCopyStack(s *ui.ViewContext, heading string, stack *stacks.Stack) ui.Binding {
	return ui.Bind("c", "copy", "copy this stack", func() {
		var text strings.Builder
		text.WriteString(heading + "\n")
		for _, f := range stack.Frames {
			fmt.Fprintf(&text, "%s\n\t%s\n", f.Function, formatLocation(f))
		}
		s.Copy("the stack", strings.ReplaceAll(text.String(), "\t", "    "))
	})
}

// GoCode colors one line of Go.
func GoCode(line string) (highlightedLine ui.Line) {
	line = strings.ReplaceAll(line, "\t", "    ")
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(line))
	s.Init(file, []byte(line), nil, scanner.ScanComments)
	offset := 0
	for pos, kind, text := s.Scan(); kind != token.EOF; pos, kind, text = s.Scan() {
		style := ui.Code
		switch {
		case kind == token.COMMENT:
			style = ui.Muted
		case kind.IsKeyword():
			style = ui.Style{Fg: ui.Purple}
		case kind == token.IDENT || !kind.IsLiteral():
			continue
		}
		start := max(offset, file.Offset(pos))
		end := min(len(line), start+len(text))
		highlightedLine, offset = ui.Join(highlightedLine, ui.Plain.S(line[offset:start]), style.S(line[start:end])),
			end
	}
	return ui.Join(highlightedLine, ui.Plain.S(line[offset:]))
}
