package profiles

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/workbench/workbench/profiles/internal/parsing"
)

var (
	errMissingClockRate = errors.New(
		`parse debug=1 profile: the "cycles/second" line is missing, so delays have no unit`)
	errMissingHeapHeader = errors.New(
		`parse debug=1 heap profile: the "heap profile:" line is missing, so the sampling rate is unknown`)
)

// foreignTextMarkers identify the text formats of the C++ and Java profilers, which google/pprof parses.
var foreignTextMarkers = []string{
	"MAPPED_LIBRARIES:", "--- Memory map:", "--- heapz", "--- contentionz", "--- threadz", "@ heap_v2",
	"@ heapprofile", "@ growth", "@ fragmentation",
}

// debugProfile accumulates one debug=1 profile: records of values and addresses, each followed by its symbols.
type debugProfile struct {
	*profileBuilder
	firstLineNumber int
	// valueCount is the number of values before a record's "@".
	valueCount int
	// scaleValues converts them to one value for each sample type.
	scaleValues     func(values []int64) []int64
	cyclesPerSecond float64
	// declaredTotal is the total in a count profile's header, or -1.
	declaredTotal int64

	values    []int64
	addresses string
	stack     []FrameID
	labels    []Label
	// frameIDsBySymbol caches parsed symbol lines, since most repeat.
	frameIDsBySymbol map[string]FrameID
}

// debugTextParser reads the debug=1 profiles in a text.
type debugTextParser struct {
	parsedProfiles []*debugProfile
	current        *debugProfile
	warnings       parsing.Warnings
}

// isDebugText reports whether body may contain the Go runtime's debug=1 text.
func isDebugText(body []byte) bool {
	// A profile with no records has only its header. Each marker starts with a rare byte, which keeps the search fast.
	const headerSearchSize = 4096
	bodyPrefix := body[:min(len(body), headerSearchSize)]
	contains := func(marker string) bool { return bytes.Contains(body, []byte(marker)) }
	hasHeader := bytes.Contains(bodyPrefix, []byte(" profile: ")) ||
		bytes.Contains(bodyPrefix, []byte("cycles/second="))
	return (hasHeader || contains("@ 0x")) && !slices.ContainsFunc(foreignTextMarkers, contains)
}

// parseDebugText parses debug=1 text, which may be embedded in a log. It returns the largest of several profiles,
// and ErrNotProfile if there is none.
func parseDebugText(body []byte) (*Profile, error) {
	var parser debugTextParser
	var lastLineNumber int
	var lastLine []byte
	for lineNumber, line := range debugTextFormat.ReadLines(body) {
		if err := parser.parseLine(lineNumber, line); err != nil {
			return nil, err
		}
		lastLineNumber, lastLine = lineNumber, line
	}
	parser.startProfile(nil)
	if len(parser.parsedProfiles) == 0 {
		return nil, ErrNotProfile
	}
	largestProfile := slices.MaxFunc(parser.parsedProfiles, func(a, b *debugProfile) int {
		return cmp.Compare(a.buildProfile().Total(0), b.buildProfile().Total(0))
	})
	if largestProfile.valueCount == 2 && len(largestProfile.samples) > 0 && largestProfile.cyclesPerSecond <= 0 {
		return nil, errMissingClockRate
	}
	if len(parser.parsedProfiles) > 1 {
		parser.warnings.Add(largestProfile.firstLineNumber,
			fmt.Sprintf("read only the profile that starts here, the largest of %d", len(parser.parsedProfiles)))
	}
	result := largestProfile.buildProfile()
	if largestProfile.declaredTotal >= 0 && largestProfile.declaredTotal != result.Total(0) {
		parser.warnings.Add(lastLineNumber,
			fmt.Sprintf("the records sum to %d, but the header declares %d", result.Total(0),
				largestProfile.declaredTotal))
	} else if !bytes.HasSuffix(body, []byte("\n")) && isTruncatedDebugLine(lastLine) {
		parser.warnings.Add(lastLineNumber, "the last record is truncated")
	}
	result.Warnings = parser.warnings.Messages()
	return result, nil
}

// isTruncatedDebugLine reports whether an unterminated last line is an incomplete record or symbol.
func isTruncatedDebugLine(line []byte) bool {
	kind, content := classifyDebugLine(line)
	return kind == recordLine || kind == symbolLine && bytes.ContainsAny(content, " \t") &&
		parseSymbol(string(content), "").Line == 0
}

func (p *debugTextParser) parseLine(lineNumber int, line []byte) error {
	kind, content := classifyDebugLine(line)
	if kind == headerLine {
		p.startProfile(newDebugProfile(lineNumber, debugHeaderPattern.FindStringSubmatch(string(content))))
		return nil
	}
	if p.current == nil {
		if err := p.startExcerpt(lineNumber, kind, content); err != nil || p.current == nil {
			return err
		}
	}
	switch kind {
	case clockRateLine:
		p.current.cyclesPerSecond, _ = strconv.ParseFloat(string(content), 64) // parseDebugText rejects 0
	case labelsLine:
		p.current.labels = ParseLabels(string(content))
	case symbolLine:
		p.current.addSymbol(content)
	case recordLine:
		if !p.current.startRecord(content) {
			p.warnings.Add(lineNumber, "skipped a record with malformed values")
		}
	default:
	}
	return nil
}

// startExcerpt infers the type of a profile that has no header from its first record or clock rate line.
func (p *debugTextParser) startExcerpt(lineNumber int, kind debugLineKind, content []byte) error {
	switch {
	case kind == clockRateLine:
		p.current = newDebugProfile(lineNumber, make([]string, 4))
	case kind != recordLine || !bytes.Contains(content, []byte(" @ 0x")):
	case bytes.Contains(content, []byte("] @")):
		return errMissingHeapHeader
	case contentionRecordPattern.Match(content):
		return errMissingClockRate
	default:
		p.current = newDebugProfile(lineNumber, []string{"", "goroutine", "", ""})
		p.warnings.Add(lineNumber, "the header is missing: read as an excerpt of a goroutine profile")
	}
	return nil
}

// contentionRecordPattern matches an unprefixed record of a mutex or block profile.
var contentionRecordPattern = regexp.MustCompile(`^\d+ \d+ @`)

// startProfile completes the current profile, and makes next current.
func (p *debugTextParser) startProfile(next *debugProfile) {
	if p.current != nil {
		p.current.endRecord()
		p.parsedProfiles = append(p.parsedProfiles, p.current)
	}
	p.current = next
}

// newDebugProfile returns an empty profile for the submatches of debugHeaderPattern.
func newDebugProfile(lineNumber int, header []string) *debugProfile {
	d := &debugProfile{firstLineNumber: lineNumber, declaredTotal: -1, frameIDsBySymbol: map[string]FrameID{}}
	name, total, doubleRate := header[1], header[2], header[3]
	switch {
	case name != "":
		d.profileBuilder, d.valueCount = newProfileBuilder(SampleType{name, "count"}), 1
		d.scaleValues = func(values []int64) []int64 { return values }
		if declaredTotal, err := strconv.ParseInt(total, 10, 64); err == nil {
			d.declaredTotal = declaredTotal
		}
	case doubleRate != "":
		d.profileBuilder = newProfileBuilder(SampleType{"alloc_objects", "count"}, SampleType{"alloc_space", "bytes"},
			SampleType{"inuse_objects", "count"}, SampleType{"inuse_space", "bytes"})
		d.valueCount = 4
		rate, _ := strconv.ParseFloat(doubleRate, 64) // the pattern matches only digits
		d.scaleValues = func(values []int64) []int64 {
			return append(scaleHeapSample(values[2], values[3], rate/2),
				scaleHeapSample(values[0], values[1], rate/2)...)
		}
	default:
		d.profileBuilder = newProfileBuilder(SampleType{"contentions", "count"}, SampleType{"delay", "nanoseconds"})
		d.valueCount = 2
		// Since Go 1.20 the runtime has already multiplied the values by the sampling period.
		d.scaleValues = func(values []int64) []int64 {
			return []int64{values[1], int64(float64(values[0]) / (d.cyclesPerSecond / 1e9))}
		}
	}
	return d
}

// scaleHeapSample estimates all allocations from those sampled once every rate bytes, as the runtime does.
func scaleHeapSample(objectCount, size int64, rate float64) []int64 {
	if objectCount == 0 || size == 0 {
		return []int64{0, 0}
	}
	scale := 1.0
	if rate > 1 {
		scale = 1 / (1 - math.Exp(-float64(size)/float64(objectCount)/rate))
	}
	return []int64{int64(float64(objectCount) * scale), int64(float64(size) * scale)}
}

// startRecord completes the current record and starts another. It reports whether the values are well formed.
func (d *debugProfile) startRecord(line []byte) bool {
	d.endRecord()
	valueText, addresses, _ := bytes.CutLast(line, []byte("@"))
	values := parseRecordValues(valueText, d.valueCount)
	if values == nil {
		return false
	}
	d.values, d.addresses = d.scaleValues(values), string(addresses)
	return true
}

func (d *debugProfile) addSymbol(symbol []byte) {
	id, found := d.frameIDsBySymbol[string(symbol)]
	if !found {
		text := string(symbol)
		id = d.Intern(parseSymbol(text, d.addresses))
		d.frameIDsBySymbol[text] = id
	}
	d.stack = append(d.stack, id)
}

func (d *debugProfile) endRecord() {
	if d.values != nil {
		if len(d.stack) == 0 && d.addresses != "" {
			d.stack = append(d.stack, d.Intern(Frame{Function: UnknownFunction}))
		}
		d.addSample(d.stack, d.labels, d.values...)
	}
	d.values, d.stack, d.labels = nil, d.stack[:0], nil
}
