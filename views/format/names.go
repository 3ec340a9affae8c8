package format

import (
	"strings"

	"github.com/workbench/workbench/profiles"
)

// FunctionNames holds ever shorter names of a function: "shop.(*store).save", "store.save" and "save".
type FunctionNames [3]string

var receiverReplacer = strings.NewReplacer("(*", "", "(", "", ")", "")

// AbbreviateFunction returns a function's names, without its import path and type arguments.
func AbbreviateFunction(f profiles.Frame) FunctionNames {
	// Other languages' names, in folded stacks, have no such parts.
	if f.Package() == "" || strings.ContainsAny(f.Package(), " :(") {
		return FunctionNames{f.Function, f.Function, f.Function}
	}
	shortName := f.ShortName()
	if openIndex, closeIndex := strings.IndexByte(shortName, '['),
		strings.LastIndexByte(shortName, ']'); openIndex > 0 && closeIndex > openIndex {
		shortName = shortName[:openIndex] + "[…]" + shortName[closeIndex+1:]
	}
	_, unqualifiedName, _ := strings.Cut(shortName, ".")
	names := FunctionNames{shortName, receiverReplacer.Replace(unqualifiedName), unqualifiedName}
	if _, method, found := strings.Cut(unqualifiedName, ")."); found {
		names[2] = method
	}
	return names
}

// FitToWidth returns the longest name that fits, or else the shortest.
func (s FunctionNames) FitToWidth(width int) string {
	for _, name := range s {
		if len(name) <= width {
			return name
		}
	}
	return s[len(s)-1]
}
