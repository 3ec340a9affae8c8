package stacks

import (
	"strings"

	"github.com/workbench/workbench/profiles"
)

// GetReceiver returns "main.(*Cache)" for a method with a pointer receiver or a closure in one, and "" otherwise.
func GetReceiver(frame profiles.Frame) string {
	start := strings.Index(frame.Function, ".(*")
	if start < 0 {
		return ""
	}
	end := strings.Index(frame.Function[start:], ").")
	if end < 0 {
		return ""
	}
	return frame.Function[:start+end+1]
}

// IsClosure reports whether the frame's function is a function literal.
func IsClosure(frame profiles.Frame) bool {
	name := strings.TrimRight(frame.Function, "0123456789.")
	if name == frame.Function {
		return false
	}
	// A closure in an inlined function is only numbered, as in "main.adapt.1". So is an init function.
	isNumbered := frame.Function[len(name)] == '.' && !strings.HasSuffix(name, ".init")
	return isNumbered || strings.HasSuffix(name, ".func") || strings.HasSuffix(name, ".gowrap")
}

// IsClosureOf reports whether the frame's function is a function literal inside parent's.
func IsClosureOf(frame, parent profiles.Frame) bool {
	rest, found := strings.CutPrefix(frame.Function, parent.Function)
	return found && parent.Function != "" && strings.HasPrefix(rest, ".")
}
