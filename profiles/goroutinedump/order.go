package goroutinedump

import (
	"iter"

	"github.com/workbench/workbench/profiles/internal/parsing"
)

// lineKind classifies a line of a dump.
type lineKind uint8

const (
	unrelatedLine lineKind = iota
	headerLine
	callLine
	creatorLine
	locationLine
)

var dumpFormat = parsing.LogFormat{
	MatchLine:  func(line []byte) bool { return classifyLine(line) != unrelatedLine },
	IsReversed: isReversed,
}

// classifyLine returns the kind of a non-empty line, which may have a prefix.
func classifyLine(line []byte) lineKind {
	if _, _, found := cutCall(line); found {
		return callLine
	}
	if _, found := cutOffsets(line); found {
		return locationLine
	}
	if _, found := parseHeader(line); found {
		return headerLine
	}
	if prefix, _, found := cutCreator(line); found && parsing.IsOutsideQuotes(prefix) {
		return creatorLine
	}
	return unrelatedLine
}

// isReversed reports whether calls precede their goroutine headers instead of following them. Without a header, it
// reports whether the text starts with a location and ends with a call.
func isReversed(lines iter.Seq2[int, []byte]) bool {
	// decisiveMargin is the number of headers by which one order must lead to end the scan early.
	const decisiveMargin = 3
	var firstKind, previousKind lineKind
	margin, hasHeader := 0, false
	for _, line := range lines {
		kind := classifyLine(line)
		switch {
		case kind == unrelatedLine:
			continue
		case previousKind == unrelatedLine:
			firstKind = kind
		case kind == headerLine && previousKind == callLine:
			margin++
		case kind == callLine && previousKind == headerLine:
			margin--
		}
		if max(margin, -margin) == decisiveMargin {
			break
		}
		previousKind, hasHeader = kind, hasHeader || kind == headerLine
	}
	return margin > 0 || !hasHeader && firstKind == locationLine && previousKind == callLine
}
