package scrub

import (
	"encoding/binary"
	"fmt"
)

// Trace overwrites with asterisks, in place, each trace.Log message and each task or region name that holds a secret.
// Lengths do not change, so the trace stays valid. It fails for a format whose strings it cannot locate.
func Trace(body []byte) error {
	const headerLength, firstBatchedVersion, lastKnownVersion = 16, 22, 26
	var minorVersion int
	_, err := fmt.Sscanf(string(body[:min(len(body), headerLength)]), "go 1.%d trace", &minorVersion)
	if err != nil {
		return fmt.Errorf("parse trace header: %w", err)
	}
	if minorVersion > lastKnownVersion {
		return fmt.Errorf("trace format go 1.%d is not supported", minorVersion)
	}
	scanner := traceScanner{strings: map[stringID][]byte{}}
	events := &traceReader{body[min(len(body), headerLength):]}
	if minorVersion < firstBatchedVersion {
		scanner.scanLegacyEvents(events)
	} else {
		scanner.scanBatches(events)
	}
	scanner.maskSecrets()
	return nil
}

// traceReader returns zero values once its data has ended, so that a truncated trace is scanned as far as it goes.
type traceReader struct{ data []byte }

func (r *traceReader) readBytes(count uint64) []byte {
	field := r.data[:min(count, uint64(len(r.data)))]
	r.data = r.data[len(field):]
	return field
}

func (r *traceReader) readByte() byte {
	if field := r.readBytes(1); len(field) == 1 {
		return field[0]
	}
	return 0
}

func (r *traceReader) readVarint() uint64 {
	value, length := binary.Uvarint(r.data)
	if length <= 0 {
		length = len(r.data)
	}
	r.data = r.data[length:]
	return value
}

// readArguments reads count varints, of which no event has more than five.
func (r *traceReader) readArguments(count byte) (arguments [5]uint64) {
	for i := range count {
		arguments[i] = r.readVarint()
	}
	return arguments
}

func (r *traceReader) readLengthPrefixed() []byte { return r.readBytes(r.readVarint()) }

// stringID is unique in a trace: each generation has a string table of its own.
type stringID struct{ generation, index uint64 }

// userString is a string that the traced program supplied. Before Go 1.22, a log message is inline.
type userString struct {
	key, value stringID
	inline     []byte
}

type traceScanner struct {
	strings     map[stringID][]byte
	userStrings []userString
}

// The event types of Go 1.22 and later, from internal/trace/tracev2.
const (
	eventBatch           = 1
	eventStrings         = 4
	eventString          = 5
	firstTimedEvent      = 9
	eventUserTaskBegin   = 40
	eventUserRegionBegin = 42
	eventUserRegionEnd   = 43
	eventUserLog         = 44
	eventExperimental    = 49
	eventEndOfGeneration = 52
)

// argumentCounts is indexed by event type minus firstTimedEvent.
var argumentCounts = [...]byte{
	3, 3, 1, 4, 3, 4, 2, 3, 1, 1, 3, 3, 4, 3, 1, 1, 4, 3, 1, 2,
	3, 2, 2, 2, 3, 2, 2, 1, 2, 2, 2, 5, 3, 4, 4, 5, 3, 3, 4, 5,
}

func (s *traceScanner) scanBatches(r *traceReader) {
	for len(r.data) > 0 {
		switch r.readByte() {
		case eventBatch:
			generation := r.readArguments(3)[0]
			s.scanBatch(&traceReader{r.readLengthPrefixed()}, generation)
		case eventExperimental:
			r.readArguments(4)
			r.readLengthPrefixed()
		case eventEndOfGeneration:
		default:
			return
		}
	}
}

func (s *traceScanner) scanBatch(r *traceReader, generation uint64) {
	for len(r.data) > 0 {
		eventType := r.readByte()
		switch {
		case eventType == eventStrings:
			continue
		case eventType == eventString:
			id := stringID{generation, r.readVarint()}
			s.strings[id] = r.readLengthPrefixed()
			continue
		case eventType < firstTimedEvent || int(eventType) >= firstTimedEvent+len(argumentCounts):
			return // A batch of stacks, CPU samples or clock data has no user strings.
		}
		arguments := r.readArguments(argumentCounts[eventType-firstTimedEvent])
		thirdArgument, fourthArgument := stringID{generation, arguments[2]}, stringID{generation, arguments[3]}
		switch eventType {
		case eventUserLog:
			s.userStrings = append(s.userStrings, userString{key: thirdArgument, value: fourthArgument})
		case eventUserTaskBegin:
			s.userStrings = append(s.userStrings, userString{value: fourthArgument})
		case eventUserRegionBegin, eventUserRegionEnd:
			s.userStrings = append(s.userStrings, userString{value: thirdArgument})
		}
	}
}

// scanLegacyEvents scans the format of Go 1.21 and earlier, in which an event's first byte holds its type and its
// argument count.
func (s *traceScanner) scanLegacyEvents(r *traceReader) {
	const legacyString, legacyUserTask, legacyUserRegion, legacyUserLog, maxInlineArguments = 37, 45, 47, 48, 3
	for len(r.data) > 0 {
		header := r.readByte()
		eventType, argumentCount := header&0x3f, header>>6+1
		if eventType == legacyString {
			id := stringID{index: r.readVarint()}
			s.strings[id] = r.readLengthPrefixed()
			continue
		}
		if argumentCount <= maxInlineArguments {
			r.readArguments(argumentCount)
			continue
		}
		arguments := (&traceReader{r.readLengthPrefixed()}).readArguments(4)
		switch eventType {
		case legacyUserLog:
			message := userString{key: stringID{index: arguments[2]}, inline: r.readLengthPrefixed()}
			s.userStrings = append(s.userStrings, message)
		case legacyUserTask, legacyUserRegion:
			s.userStrings = append(s.userStrings, userString{value: stringID{index: arguments[3]}})
		}
	}
}

func (s *traceScanner) maskSecrets() {
	isSecret := map[[2]string]bool{}
	for _, user := range s.userStrings {
		value := user.inline
		if value == nil {
			value = s.strings[user.value]
		}
		pair := [2]string{string(s.strings[user.key]), string(value)}
		if _, isCached := isSecret[pair]; !isCached {
			isSecret[pair] = scrubValue(pair[0], pair[1]) != pair[1]
		}
		if isSecret[pair] {
			for i := range value {
				value[i] = '*'
			}
		}
	}
}
