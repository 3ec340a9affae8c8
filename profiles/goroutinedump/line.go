package goroutinedump

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/profiles/internal/parsing"
)

// These functions recognize a dump line by its suffix, so a log prefix does not affect them.

// dumpHeader is a parsed line such as "goroutine 7 [chan receive, 3 minutes]:".
type dumpHeader struct {
	prefix []byte
	id     uint64
	// status runs from after the opening bracket to before the final colon.
	status []byte
}

// findHeader finds the start of a header anywhere in a line. The caller checks how the line ends.
func findHeader(line []byte) (header dumpHeader, found bool) {
	const word = "goroutine "
	for offset := 0; ; {
		i := bytes.Index(line[offset:], []byte(word))
		if i < 0 {
			return header, false
		}
		header = dumpHeader{prefix: line[:offset+i]}
		offset += i + len(word)
		digits := offset
		for ; offset < len(line) && parsing.IsDigit(line[offset]); offset++ {
			header.id = header.id*10 + uint64(line[offset]-'0')
		}
		rest := line[offset:]
		if bytes.HasPrefix(rest, []byte(" gp=")) {
			const maxAddressesLength = 80
			rest = rest[max(0, bytes.Index(rest[:min(len(rest), maxAddressesLength)], []byte(" ["))):]
		}
		if status, found := bytes.CutPrefix(rest, []byte(" [")); found && offset > digits {
			header.status = bytes.TrimSuffix(status, []byte(":"))
			return header, true
		}
	}
}

// parseHeader is findHeader for a line that must also end as a header does.
func parseHeader(line []byte) (header dumpHeader, found bool) {
	if !bytes.HasSuffix(line, []byte("]:")) && !bytes.HasSuffix(line, []byte("}:")) {
		return header, false
	}
	return findHeader(line)
}

// goroutineStatus is the parsed status of a header.
type goroutineStatus struct {
	state  string
	labels string
	wait   time.Duration
	leaked bool
}

// parseStatus reads `select (leaked), 3 minutes, locked to thread labels:{"k": "v"}]` or `select] {k: v}`.
func parseStatus(text string) goroutineStatus {
	var s goroutineStatus
	bracketText, after, _ := strings.Cut(text, "]")
	if before, _, found := strings.Cut(bracketText, " labels:"); found {
		bracketText, after = before, strings.TrimSuffix(text[len(before)+len(" labels:"):], "]")
	}
	s.labels, s.leaked = strings.TrimSpace(after), strings.Contains(bracketText, " (leaked)")
	state, annotations, _ := strings.Cut(bracketText, ", ")
	for _, suffix := range []string{" (leaked)", " (scan)", " (durable)", " (synctest)"} {
		state = strings.Replace(state, suffix, "", 1)
	}
	s.state = state
	if number, _, found := strings.Cut(annotations, " minutes"); found {
		minutes, _ := strconv.ParseUint(number, 10, 27) // more would overflow a Duration
		s.wait = time.Duration(minutes) * time.Minute
	}
	return s
}

// argumentBytes holds what the runtime prints between a call's parentheses.
var argumentBytes = func() (set [256]bool) {
	for _, c := range []byte("0123456789abcdefx{}?_., ") {
		set[c] = true
	}
	return set
}()

// cutCall splits "main.(*T).run(0xc000, {0x1, 0x2})" into "main.(*T).run", with any prefix, and its arguments.
func cutCall(line []byte) (call, arguments []byte, found bool) {
	if line[len(line)-1] != ')' {
		return nil, nil, false
	}
	i := len(line) - 2
	for i >= 0 && argumentBytes[line[i]] {
		i--
	}
	if i < 1 || line[i] != '(' || parsing.IsBlank(line[i-1]) {
		return nil, nil, false
	}
	return line[:i], line[i+1 : len(line)-1], true
}

// parseFirstArgument returns the first argument word, or 0 if it is absent, in braces or marked "?" as inexact.
func parseFirstArgument(arguments []byte) uint64 {
	word, _, _ := bytes.Cut(arguments, []byte(","))
	digits, isHexadecimal := bytes.CutPrefix(word, []byte("0x"))
	if !isHexadecimal || bytes.HasSuffix(digits, []byte("?")) {
		return 0
	}
	value, _ := strconv.ParseUint(string(digits), 16, 64) // malformed digits give 0
	return value
}

// cutCreator splits "created by main.start in goroutine 1" into its prefix and "main.start".
func cutCreator(line []byte) (prefix, function []byte, found bool) {
	prefix, function, found = bytes.Cut(line, []byte("created by "))
	function, _, _ = bytes.Cut(function, []byte(" in goroutine "))
	return prefix, function, found && bytes.IndexByte(function, '.') > 0 && bytes.IndexByte(function, ' ') < 0
}

// cutOffsets turns "/src/main.go:41 +0x1d fp=0x1 sp=0x2 pc=0x3" into "/src/main.go:41". It reports false for
// a line that does not end in a line number and such offsets.
func cutOffsets(line []byte) (location []byte, found bool) {
	for {
		i := len(line)
		for i > 0 && isHex(line[i-1]) {
			i--
		}
		switch start := line[:i]; {
		case i == len(line) || i == 0:
			return nil, false
		case line[i-1] == ':':
			return line, parsing.IsDigit(line[i]) && parsing.IsDigit(line[len(line)-1])
		case i > 4 && string(start[i-4:]) == " +0x":
			line = line[:i-4]
		case i > 6 && string(start[i-3:]) == "=0x" && line[i-6] == ' ':
			line = line[:i-6]
		default:
			return nil, false
		}
	}
}

func dropFields(line []byte, fieldCount int) []byte {
	line = bytes.TrimSpace(line)
	for range fieldCount {
		separatorIndex := bytes.IndexAny(line, " \t")
		if separatorIndex < 0 {
			break
		}
		line = bytes.TrimSpace(line[separatorIndex:])
	}
	return line
}

func countFields(text []byte) int {
	fieldCount := 0
	for i, c := range text {
		if !parsing.IsBlank(c) && (i == 0 || parsing.IsBlank(text[i-1])) {
			fieldCount++
		}
	}
	return fieldCount
}

func isHex(c byte) bool { return parsing.IsDigit(c) || c-'a' < 6 }
