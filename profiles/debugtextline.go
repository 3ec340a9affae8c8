package profiles

import (
	"bytes"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/workbench/workbench/profiles/internal/parsing"
)

// debugLineKind classifies a line of debug=1 text.
type debugLineKind uint8

const (
	unrelatedLine debugLineKind = iota
	headerLine                  // goroutine profile: total 5
	recordLine                  // 4 @ 0x43 0x44
	labelsLine                  // # labels: {"route":"/cart"}
	symbolLine                  // #  0x42  main.wait+0x1c  main.go:9
	clockRateLine               // cycles/second=1000
)

// debugHeaderPattern matches the first line of debug=1 text. Its groups are a count profile's name and total, and
// twice a heap profile's sampling rate.
var debugHeaderPattern = regexp.MustCompile(
	`(?:([^\s:"]+) profile: total (\d+)|heap profile: .* @ heap/(\d+)|--- (?:mutex|contention):)$`)

var debugTextFormat = parsing.LogFormat{
	MatchLine: func(line []byte) bool {
		kind, _ := classifyDebugLine(line)
		return kind != unrelatedLine
	},
	IsReversed: isDebugTextReversed,
}

// classifyDebugLine returns a line's kind and its content without the log prefix. A record keeps its prefix, since
// only the profile's type says how many of its numbers are values.
func classifyDebugLine(line []byte) (kind debugLineKind, content []byte) {
	// Nearly every line of unwrapped text is a symbol.
	if bytes.HasPrefix(line, []byte("#\t0x")) {
		return symbolLine, line[2:]
	}
	if prefix, labels, found := bytes.Cut(line, []byte("# labels:")); found && parsing.IsOutsideQuotes(prefix) {
		return labelsLine, labels
	}
	if prefix, symbol, found := cutSymbolMarker(line); found && parsing.IsOutsideQuotes(prefix) {
		return symbolLine, symbol
	}
	if prefix, rate, found := bytes.Cut(line, []byte("cycles/second=")); found && parsing.IsOutsideQuotes(prefix) {
		return clockRateLine, rate
	}
	if bytes.HasSuffix(bytes.TrimRight(line, "0123456789abcdefx "), []byte(" @")) {
		return recordLine, line
	}
	mayBeHeader := bytes.Contains(line, []byte(" profile: ")) || bytes.Contains(line, []byte("--- "))
	if mayBeHeader && debugHeaderPattern.Match(line) {
		return headerLine, line
	}
	return unrelatedLine, nil
}

// cutSymbolMarker splits a line around the "#" that precedes an address. Syslog writes a tab as "#011".
func cutSymbolMarker(line []byte) (prefix, symbol []byte, found bool) {
	for offset := 0; ; {
		index := bytes.IndexByte(line[offset:], '#')
		if index < 0 {
			return nil, nil, false
		}
		offset += index + 1
		symbol = bytes.TrimLeft(bytes.TrimPrefix(line[offset:], []byte("#011")), " \t")
		if bytes.HasPrefix(symbol, []byte("0x")) {
			return line[:offset-1], symbol, true
		}
	}
}

// isDebugTextReversed reports whether the text starts with a record's last line and ends with a first line.
func isDebugTextReversed(lines iter.Seq2[int, []byte]) bool {
	lastKind := unrelatedLine
	for _, line := range lines {
		kind, _ := classifyDebugLine(line)
		switch {
		case kind == unrelatedLine:
		case lastKind == unrelatedLine && kind != symbolLine:
			return false
		default:
			lastKind = kind
		}
	}
	return lastKind == headerLine || lastKind == recordLine || lastKind == clockRateLine
}

// parseRecordValues returns the last count numbers of a record's text before its "@", or nil if it has fewer.
func parseRecordValues(text []byte, count int) []int64 {
	values := make([]int64, count)
	for i := count - 1; i >= 0; i-- {
		text = bytes.TrimRight(text, " []:")
		rest := bytes.TrimRight(text, "0123456789")
		value, err := strconv.ParseInt(string(text[len(rest):]), 10, 64)
		if err != nil {
			return nil
		}
		values[i], text = value, rest
	}
	return values
}

const hexCharacters = "0123456789abcdefx"

// parseSymbol parses "0x4a1b2c  main.work+0x2c  /src/main.go:41", of which only the address is always present.
// addresses is the address list of the symbol's record.
func parseSymbol(text, addresses string) Frame {
	text = strings.ReplaceAll(text, "#011", "\t")
	head, tail, found := strings.Cut(text, "+0x")
	if !found {
		return Frame{Function: UnknownFunction}
	}
	if _, function, hasSeparator := strings.Cut(strings.ReplaceAll(head, "\t", " "), " "); hasSeparator {
		return ParseFrame(strings.TrimSpace(function), strings.TrimSpace(strings.TrimLeft(tail, hexCharacters)))
	}
	// Without tabs, the address runs into the function and the offset into the file.
	function := trimSymbolAddress(head, addresses)
	location := strings.TrimLeft(tail, hexCharacters)
	packageIndex := strings.Index(tail, Frame{Function: function}.Package()+"/")
	if packageIndex > 0 && packageIndex < len(tail)-len(location) {
		location = tail[packageIndex:]
	}
	return ParseFrame(function, location)
}

// trimSymbolAddress removes the leading address, which is one of addresses or the byte before it.
func trimSymbolAddress(text, addresses string) string {
	for field := range strings.FieldsSeq(addresses) {
		address, _ := strconv.ParseUint(field, 0, 64) // an invalid address matches nothing
		for _, candidate := range []string{field, "0x" + strconv.FormatUint(address-1, 16)} {
			if function, found := strings.CutPrefix(text, candidate); found {
				return function
			}
		}
	}
	return strings.TrimLeft(text, hexCharacters)
}
