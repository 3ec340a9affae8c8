package goroutinedump

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/internal/parsing"
)

// ErrNoGoroutines reports text that is not a goroutine dump.
var ErrNoGoroutines = errors.New(`input has no goroutine header such as "goroutine 1 [running]:"`)

const (
	// headerlessID and headerlessStatus stand in for the header that an excerpt's first goroutine lacks.
	headerlessID     = math.MaxUint64
	headerlessStatus = "unknown]"
	// elidedFunction replaces the frames that the runtime excludes of a deep stack.
	elidedFunction = "<frames elided>"
)

// Parse reads a debug=2, panic or SIGQUIT dump, also from among other lines of a log, behind a prefix or
// quoted in JSON. Of several dumps in one text, it returns the largest.
func Parse(body []byte) (*Dump, error) {
	p := dumpParser{interner: newInterner()}
	for lineNumber, line := range dumpFormat.ReadLines(body) {
		p.lineNumber = lineNumber
		p.readLine(line)
	}
	p.warnOfTruncation()
	p.endGoroutine(betweenGoroutines)
	return p.buildResult()
}

// dumpSection identifies the owner of the frames being parsed.
type dumpSection uint8

const (
	betweenGoroutines dumpSection = iota
	inGoroutine
	inOtherStack // a thread's own stack, an ancestor's, or one whose header is lost
)

type dumpParser struct {
	interner   *interner
	goroutines []parsedGoroutine
	lineNumber int
	section    dumpSection
	current    parsedGoroutine
	// stack encodes the current goroutine's frames as "function\x00file:line\n", with "\x01" before the creator.
	// Most goroutines share a stack, so frames are built only for a new encoding.
	stack []byte

	// call is the function whose location line is expected next.
	call          []byte
	isCreatorCall bool
	callArguments []byte
	// arguments holds the argument text of each of the current goroutine's frames.
	arguments [][]byte
	// hasHeader is true once any header has been read.
	hasHeader        bool
	prefixFieldCount int
	// A prefix with no trailing space, such as grep's "app.log:12:", ends after prefixDelimiterCount delimiters.
	prefixDelimiter      byte
	prefixDelimiterCount int

	previousLine []byte
	panicMessage string
	warnings     parsing.Warnings
}

func (p *dumpParser) readLine(line []byte) {
	if p.readFrame(line) || line[len(line)-1] == ':' && p.readHeader(line) {
		return
	}
	p.readOtherLine(line)
}

func (p *dumpParser) readFrame(line []byte) bool {
	if call, arguments, found := cutCall(line); found {
		return p.readCall(call, arguments)
	}
	location, found := cutOffsets(line)
	if !found {
		return false
	}
	if len(p.call) == 0 {
		return p.readUnpairedLocation(line, location)
	}
	p.addFrame(p.trimLocationPrefix(location))
	return true
}

// readCall starts a frame. It reports false if call does not end in a function name.
func (p *dumpParser) readCall(call, arguments []byte) bool {
	prefix, field := parsing.CutLastField(call)
	if !p.hasHeader {
		p.prefixDelimiter, p.prefixDelimiterCount = ':', bytes.Count(field, []byte(":"))
	}
	function := p.trimDelimitedPrefix(field)
	if bytes.IndexByte(function, '.') <= 0 && string(function) != "panic" {
		return false
	}
	p.startCall(prefix, function, false)
	p.callArguments = arguments
	if len(function) == len(field) {
		// Only the header had the prefix, as after log.Printf("stack:%s", debug.Stack()).
		p.prefixDelimiterCount = 0
	}
	return true
}

// trimLocationPrefix removes the log prefix before a file name. Names may contain spaces, so without a tab it uses
// the prefix length of the previous line.
func (p *dumpParser) trimLocationPrefix(location []byte) []byte {
	if location[0] == '\t' && len(location) > 1 && !parsing.IsBlank(location[1]) {
		return location[1:]
	}
	if tabIndex := bytes.LastIndexByte(location, '\t'); tabIndex >= 0 {
		location = location[tabIndex:]
	} else {
		location = p.trimDelimitedPrefix(dropFields(location, p.prefixFieldCount))
	}
	// Syslog writes a tab as its octal code.
	return bytes.TrimPrefix(bytes.TrimSpace(location), []byte("#011"))
}

// readUnpairedLocation handles a location that follows no Go call: a C frame, or part of a malformed one.
func (p *dumpParser) readUnpairedLocation(line, location []byte) bool {
	switch offsets := line[len(location):]; {
	case p.section != inGoroutine || len(offsets) == 0:
		return false
	case bytes.HasPrefix(offsets, []byte(" pc=")):
		p.call, p.previousLine = append(p.call, dropFields(p.previousLine, p.prefixFieldCount)...), p.previousLine[:0]
	default:
		p.warnings.Add(p.lineNumber, "a frame of "+p.current.formatName()+" has no function")
		p.call = append(p.call, profiles.UnknownFunction...)
	}
	p.isCreatorCall = false
	p.addFrame(p.trimLocationPrefix(location))
	return true
}

func (p *dumpParser) trimDelimitedPrefix(field []byte) []byte {
	for range p.prefixDelimiterCount {
		delimiterIndex := bytes.IndexByte(field, p.prefixDelimiter)
		if delimiterIndex < 0 {
			break
		}
		field = field[delimiterIndex+1:]
	}
	return field
}

func (p *dumpParser) startCall(prefix, function []byte, isCreator bool) {
	if len(p.call) > 0 && p.section == inGoroutine {
		p.warnings.Add(p.lineNumber, fmt.Sprintf("skipped the preceding call %.100q, which has no location", p.call))
	}
	p.call, p.isCreatorCall, p.prefixFieldCount = append(p.call[:0], function...), isCreator, countFields(prefix)
}

func (p *dumpParser) addFrame(location []byte) {
	if !p.hasHeader && !p.isCreatorCall {
		p.warnings.Add(p.lineNumber,
			"the first goroutine has no header, so its state and its innermost frames are unknown")
		p.section, p.hasHeader = inGoroutine, true
		status := p.interner.internStatus([]byte(headerlessStatus))
		p.current = parsedGoroutine{id: headerlessID, lineNumber: p.lineNumber, status: status,
			panicMessage: p.panicMessage}
		p.panicMessage = ""
	}
	switch p.section {
	case betweenGoroutines:
		p.warnings.Add(p.lineNumber, "skipped a stack whose goroutine's header is missing")
		p.section = inOtherStack
	case inGoroutine:
		if p.isCreatorCall {
			p.stack = append(p.stack, creatorPrefix...)
		} else {
			p.arguments = append(p.arguments, p.callArguments)
		}
		if bytes.HasSuffix(p.call, []byte("(*Mutex).lockSlow")) {
			p.current.lockAddress = parseFirstArgument(p.callArguments)
		}
		p.stack = append(append(p.stack, p.call...), locationSeparator...)
		p.stack = append(append(p.stack, location...), '\n')
	case inOtherStack:
	}
	p.call, p.callArguments = p.call[:0], nil
	if p.isCreatorCall {
		p.endGoroutine(betweenGoroutines)
	}
}

func (p *dumpParser) readHeader(line []byte) bool {
	if bytes.HasSuffix(line, []byte("runtime stack:")) || bytes.Contains(line, []byte("[originating from goroutine ")) {
		p.endGoroutine(inOtherStack)
		p.hasHeader = true
		return true
	}
	header, found := parseHeader(line)
	if !found {
		return false
	}
	p.prefixDelimiterCount, p.hasHeader = 0, true
	if _, attachedPrefix := parsing.CutLastField(header.prefix); len(attachedPrefix) > 0 {
		p.prefixDelimiter = attachedPrefix[len(attachedPrefix)-1]
		p.prefixDelimiterCount = bytes.Count(attachedPrefix, []byte{p.prefixDelimiter})
	}
	// Goroutine 0 is a thread's own stack.
	if header.id == 0 {
		p.endGoroutine(inOtherStack)
		return true
	}
	p.endGoroutine(inGoroutine)
	p.current = parsedGoroutine{id: header.id, lineNumber: p.lineNumber, status: p.interner.internStatus(header.status),
		panicMessage: p.panicMessage}
	p.panicMessage = ""
	return true
}

func (p *dumpParser) readOtherLine(line []byte) {
	p.previousLine = append(p.previousLine[:0], line...)
	if prefix, function, found := cutCreator(line); found {
		prefix, _ = parsing.CutLastField(prefix)
		p.startCall(prefix, function, true)
		return
	}
	if p.section == inGoroutine {
		if bytes.HasSuffix(line, []byte("frames elided...")) {
			p.addPlaceholderFrame(elidedFunction)
		} else if bytes.HasSuffix(line, []byte("stack unavailable")) {
			p.addPlaceholderFrame(profiles.UnknownFunction)
		}
	}
	// The signal line of a nil dereference follows the panic message, which is more specific.
	if p.panicMessage != "" && bytes.Contains(line, []byte("[signal SIG")) {
		return
	}
	for _, marker := range []string{"panic: ", "fatal error: ", "panic serving ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: ",
		"SIGBUS: ", "SIGILL: "} {
		if i := bytes.Index(line, []byte(marker)); i >= 0 {
			p.panicMessage = string(line[i:])
			return
		}
	}
}

func (p *dumpParser) addPlaceholderFrame(function string) {
	p.stack = append(p.stack, function+locationSeparator+"\n"...)
	p.arguments = append(p.arguments, nil)
}

func (p *dumpParser) endGoroutine(next dumpSection) {
	if p.section == inGoroutine {
		if len(p.call) > 0 || len(p.stack) == 0 {
			p.warnings.Add(p.current.lineNumber, "the stack of "+p.current.formatName()+" is truncated")
		}
		if len(p.stack) == 0 {
			p.addPlaceholderFrame(profiles.UnknownFunction)
		}
		p.current.stack = p.interner.internStack(p.stack, p.arguments)
		p.goroutines = append(p.goroutines, p.current)
	}
	p.section, p.stack, p.call = next, p.stack[:0], p.call[:0]
	p.arguments = p.arguments[:0]
}

// warnOfTruncation checks the state at the end of the text.
func (p *dumpParser) warnOfTruncation() {
	if p.section == inGoroutine && len(p.call) == 0 && len(p.stack) > 0 && !isCompleteStack(string(p.stack)) {
		p.warnings.Add(p.current.lineNumber,
			"the dump ends inside "+p.current.formatName()+", so goroutines may be missing")
	} else if header, found := findHeader(p.previousLine); found && bytes.IndexByte(header.status, ']') < 0 {
		p.warnings.Add(p.lineNumber, fmt.Sprintf("the header of goroutine %d is truncated", header.id))
	}
}

func (p *dumpParser) buildResult() (*Dump, error) {
	if len(p.goroutines) == 0 {
		return nil, ErrNoGoroutines
	}
	dump := groupGoroutines(selectLargestDump(p.goroutines, &p.warnings))
	dump.Warnings = p.warnings.Messages()
	return dump, nil
}

// isCompleteStack reports whether a stack with no creator ends in a root function.
func isCompleteStack(stack string) bool {
	root := stack[strings.LastIndexByte(stack[:len(stack)-1], '\n')+1:]
	function, _, _ := strings.Cut(root, locationSeparator)
	return function == "main.main" || function == "runtime.goexit" || strings.Contains(function, ".init")
}
