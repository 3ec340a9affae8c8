package parsing

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
)

// maxQuotingDepth allows for a JSON log inside Docker's JSON inside a log collector's JSON.
const maxQuotingDepth = 3

// colorCodePattern matches the ANSI sequences that a logger or grep --color writes.
var colorCodePattern = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// LogFormat describes a line-based format that may be embedded in a log.
type LogFormat struct {
	// MatchLine reports whether line is a line of the format. The line may have a prefix, but is not quoted.
	MatchLine func(line []byte) bool
	// IsReversed reports whether lines are in newest-first order.
	IsReversed func(lines iter.Seq2[int, []byte]) bool
}

// logRecord is a line of a log, or one cell of a CSV export, with its 1-based line number.
type logRecord struct {
	lineNumber int
	text       []byte
}

// ReadLines yields the non-empty lines of body in the order that the process wrote them, with their line numbers.
// It removes CSV columns, JSON and logfmt quoting, color codes and trailing white space, but not line prefixes.
func (f LogFormat) ReadLines(body []byte) iter.Seq2[int, []byte] {
	records := readCSVColumn(body)
	lines := f.ReadLinesInOrder(body)
	readRecords := func(yield func(int, []byte) bool) { f.newReader(body, yield).readRecords(records) }
	if records != nil {
		lines = readRecords
	}
	if !f.IsReversed(lines) {
		return lines
	}
	if records == nil {
		for line := range bytes.Lines(body) {
			records = append(records, logRecord{len(records) + 1, line})
		}
	}
	slices.Reverse(records)
	return readRecords
}

// ReadLinesInOrder is ReadLines for a body that is known to be neither a CSV table nor in newest-first order.
func (f LogFormat) ReadLinesInOrder(body []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		reader, lineNumber := f.newReader(body, yield), 0
		for line := range bytes.Lines(body) {
			lineNumber++
			if !reader.readLine(lineNumber, line, 0) {
				return
			}
		}
	}
}

func (f LogFormat) newReader(body []byte, yield func(int, []byte) bool) *logReader {
	return &logReader{f, bytes.IndexByte(body, '\x1b') >= 0, bytes.IndexByte(body, '"') >= 0, yield}
}

// logReader passes unwrapped lines to yield. Its methods return false once yield has.
type logReader struct {
	format LogFormat
	// hasColor and hasQuote are true if the log contains an unescaped color code, and a double quote.
	hasColor, hasQuote bool
	yield              func(lineNumber int, line []byte) bool
}

func (r *logReader) readRecords(records []logRecord) {
	for _, record := range records {
		if !r.readText(record.lineNumber, record.text, 0) {
			return
		}
	}
}

func (r *logReader) readText(lineNumber int, text []byte, depth int) bool {
	for line := range bytes.Lines(text) {
		if !r.readLine(lineNumber, line, depth) {
			return false
		}
	}
	return true
}

func (r *logReader) readLine(lineNumber int, line []byte, depth int) bool {
	if (r.hasColor || depth > 0) && bytes.IndexByte(line, '\x1b') >= 0 {
		line = colorCodePattern.ReplaceAll(line, nil)
	}
	for len(line) > 0 && line[len(line)-1] <= ' ' {
		line = line[:len(line)-1]
	}
	if r.hasQuote && depth < maxQuotingDepth && bytes.IndexByte(line, '"') >= 0 && !r.format.MatchLine(line) {
		if message, found := r.format.extractMessage(line); found {
			return r.readText(lineNumber, message, depth+1)
		}
	}
	return len(line) == 0 || r.yield(lineNumber, line)
}

// goroutineHeaderPattern matches the start of a debug=2 goroutine header.
var goroutineHeaderPattern = regexp.MustCompile(`goroutine \d+ (\[|gp=)`)

// containsStackText reports whether text has a marker of debug=1 or debug=2 output, at any quoting depth.
func containsStackText(text []byte) bool {
	for _, marker := range []string{"+0x", " @ 0x", " profile: total "} {
		if bytes.Contains(text, []byte(marker)) {
			return true
		}
	}
	return goroutineHeaderPattern.Match(text)
}
