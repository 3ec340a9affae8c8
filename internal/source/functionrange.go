package source

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/workbench/workbench/profiles"
)

// contextLineCount is the number of assembly or C lines shown around the sampled lines.
const contextLineCount = 5

// findFunctionRange returns the line range of the function that contains frames, if text declares it at their
// lines.
func findFunctionRange(file string, text []byte, frames []profiles.Frame) (first, last int, found bool) {
	var lines []int
	for _, f := range frames {
		// The compiler assigns line 0 to some generated code.
		if f.Line > 0 {
			lines = append(lines, f.Line)
		}
	}
	names := splitFunctionName(frames[0])
	if len(lines) == 0 || len(names) == 0 {
		return 0, 0, false
	}
	low, high := slices.Min(lines), slices.Max(lines)
	if filepath.Ext(file) != ".go" {
		isInRange := high <= bytes.Count(text, []byte("\n"))+1
		return max(1, low-contextLineCount), high + contextLineCount, isInRange &&
			bytes.Contains(text, []byte(names[len(names)-1]))
	}
	positions := token.NewFileSet()
	// newer syntax still gives most declarations
	parsedFile, _ := parser.ParseFile(positions, file, text, parser.SkipObjectResolution)
	for _, decl := range parsedFile.Decls {
		first, last = positions.PositionFor(decl.Pos(), false).Line, positions.PositionFor(decl.End(), false).Line
		if first > 0 && first <= low && high <= last {
			return first, last, declaresName(decl, names)
		}
	}
	return 0, 0, false
}

// splitFunctionName splits "main.(*Shop).Save.func1" into Shop, Save and func1.
func splitFunctionName(f profiles.Frame) []string {
	return strings.FieldsFunc(strings.TrimPrefix(f.Function, f.Package()), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_'
	})
}

func declaresName(decl ast.Decl, names []string) bool {
	function, ok := decl.(*ast.FuncDecl)
	if !ok {
		// Closures in variable declarations are named after the package's initialization.
		return slices.Contains(names, "init") || slices.Contains(names, "glob")
	}
	// The runtime declares time.Sleep as timeSleep, and sync.runtime_Semacquire as sync_runtime_Semacquire.
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(function.Name.Name, name) })
}
