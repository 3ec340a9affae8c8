package profiles

import (
	"path"
	"strconv"
	"strings"
)

// Frame is one call in a stack.
type Frame struct {
	// Function is the function's full name.
	Function string `json:"function"`
	// File is the source file's path.
	File string `json:"file"`
	// Line is the line number.
	Line int `json:"line"`
}

// Package returns the function's import path.
func (f Frame) Package() string {
	start := f.findPackageNameStart()
	if dot := strings.IndexByte(f.Function[start:], '.'); dot >= 0 {
		return f.Function[:start+dot]
	}
	return ""
}

// ShortName returns the function with its package's name in place of the import path. A version such as "v5" keeps
// the element before it.
func (f Frame) ShortName() string {
	start := f.findPackageNameStart()
	if name := f.Function[start:]; start > 0 && name != "" && name[0] == 'v' {
		if rest := strings.TrimLeft(name[1:], "0123456789"); len(rest) < len(name)-1 && strings.HasPrefix(rest, ".") {
			start = strings.LastIndexByte(f.Function[:start-1], '/') + 1
		}
	}
	return f.Function[start:]
}

// Location returns a location such as "orders.go:41", or "" if the file is unknown.
func (f Frame) Location() string {
	if f.File == "" {
		return ""
	}
	return path.Base(f.File) + ":" + strconv.Itoa(f.Line)
}

func (f Frame) findPackageNameStart() int {
	// Type arguments hold slashes of their own.
	name, _, _ := strings.Cut(f.Function, "[")
	return strings.LastIndexByte(name, '/') + 1
}

// ParseFrame returns the frame of a function at a "file:line" location. It ignores a malformed location.
func ParseFrame(function, location string) Frame {
	file, lineText, _ := strings.CutLast(location, ":")
	line, err := strconv.Atoi(lineText)
	if err != nil {
		return Frame{Function: function}
	}
	return Frame{Function: function, File: file, Line: line}
}
