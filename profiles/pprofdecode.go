package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/ianlancetaylor/demangle"
)

// This file decodes profile.proto straight into a Profile. Going through pprof's own types takes over twice
// the time and memory, and a live target sends a profile about every second.

// These limits bound decoding. Both are over ten times the size of the largest real profiles.
const (
	maxRecords     = 5_000_000
	maxStackFrames = 128_000_000
)

var (
	errTooManyRecords = fmt.Errorf("profile exceeds the limit of %d million samples, locations and names",
		maxRecords/1_000_000)
	errTooManyFrames = fmt.Errorf("profile stacks exceed the limit of %d million frames", maxStackFrames/1_000_000)
)

// The fields of profile.proto's Profile.
const (
	fieldSampleType  = 1
	fieldSample      = 2
	fieldMapping     = 3
	fieldLocation    = 4
	fieldFunction    = 5
	fieldString      = 6
	fieldDropFrames  = 7
	fieldTime        = 9
	fieldDuration    = 10
	fieldDefaultType = 14
)

// profileMessage is a profile whose top level has been checked and counted.
type profileMessage struct {
	// By field number, counts holds the number of records, and starts holds the message from the first record
	// onward.
	counts                      [fieldString + 1]int
	starts                      [fieldString + 1][]byte
	time, duration, defaultType uint64
	dropsFrames                 bool

	strings   []string
	mappings  idTable[string]
	functions idTable[*pprofFunction]
	locations idTable[callSpan]
	// calls holds the frames of every location, each with its inlined calls first.
	calls  []FrameID
	frames []Frame
	// frameIDs is keyed by a function's index and a line.
	frameIDs          map[uint64]FrameID
	distinctFunctions FrameTable
	lines             [][]byte
	err               error
}

// callSpan is a location's part of profileMessage.calls. It is zero for an undefined location.
type callSpan struct{ start, count int32 }

type pprofFunction struct {
	Frame
	// index is the same for functions with the same name and file.
	index FrameID
}

func indexProfileMessage(body []byte) (*profileMessage, error) {
	m := &profileMessage{}
	reader := fieldReader{rest: body}
	for recordCount, recordStart := 0, body; reader.readField(); recordCount, recordStart = recordCount+1, reader.rest {
		switch {
		case recordCount == maxRecords && m.counts[fieldSampleType]+m.counts[fieldSample]+m.counts[fieldString] > 0:
			return nil, errTooManyRecords
		case reader.number == 0:
			return nil, ErrNotProfile
		case reader.number <= fieldString:
			m.counts[reader.number]++
			if m.counts[reader.number] == 1 {
				m.starts[reader.number] = recordStart
			}
		case reader.number == fieldDropFrames:
			m.dropsFrames = reader.value != 0
		case reader.number == fieldTime:
			if m.time != 0 && reader.bytes == nil && m.counts[fieldString] > 0 {
				return nil, errors.New("input is several concatenated profiles: pass each as a separate file")
			}
			m.time = reader.value
		case reader.number == fieldDuration:
			m.duration = reader.value
		case reader.number == fieldDefaultType:
			m.defaultType = reader.value
		}
	}
	if reader.isMalformed || m.counts[fieldSampleType] == 0 || m.counts[fieldString] == 0 {
		return nil, ErrNotProfile
	}
	return m, nil
}

func (m *profileMessage) decodeProfile() (*Profile, error) {
	m.strings = make([]string, 0, m.counts[fieldString])
	m.mappings, m.functions = newIDTable[string](m.counts[fieldMapping]),
		newIDTable[*pprofFunction](m.counts[fieldFunction])
	m.locations = newIDTable[callSpan](m.counts[fieldLocation])
	m.frames, m.frameIDs = make([]Frame, 0, m.counts[fieldLocation]), make(map[uint64]FrameID, m.counts[fieldLocation])
	m.distinctFunctions.ids = make(map[Frame]FrameID, m.counts[fieldFunction])
	p := &Profile{Default: m.counts[fieldSampleType] - 1, Duration: time.Duration(m.duration)}
	if m.time != 0 {
		p.Start = time.Unix(0, int64(m.time))
	}
	// Each kind of record refers to those before it here, but the file may hold them in any order.
	m.forEachRecord(fieldString, func(b []byte) { m.strings = append(m.strings, string(b)) })
	m.forEachRecord(fieldSampleType, func(b []byte) {
		f := m.readScalars(b)
		p.Types = append(p.Types, SampleType{m.lookUpString(f[1]), m.lookUpString(f[2])})
		if m.defaultType != 0 && m.lookUpString(f[1]) == m.lookUpString(m.defaultType) {
			p.Default = len(p.Types) - 1
		}
	})
	m.forEachRecord(fieldMapping, func(b []byte) {
		f := m.readScalars(b)
		m.mappings.setValue(f[1], m.lookUpString(f[5]))
	})
	m.forEachRecord(fieldFunction, m.readFunction)
	m.forEachRecord(fieldLocation, m.readLocation)
	p.Frames, p.Samples = m.frames, m.decodeSamples(len(p.Types))
	if m.err != nil {
		return nil, m.err
	}
	return p, nil
}

func (m *profileMessage) forEachRecord(number uint64, readRecord func([]byte)) {
	for reader, remainingCount := (fieldReader{rest: m.starts[number]}), m.counts[number]; remainingCount > 0 &&
		m.err == nil && reader.readField(); {
		if reader.number == number {
			readRecord(reader.bytes)
			remainingCount--
		}
	}
}

func (m *profileMessage) checkCondition(condition bool, description string) {
	if !condition && m.err == nil {
		m.err = errors.New("malformed or truncated profile: " + description)
	}
}

// readScalars returns the first fields of a message of numbers, by field number.
func (m *profileMessage) readScalars(message []byte) (fields [6]uint64) {
	reader := fieldReader{rest: message}
	for reader.readField() {
		if reader.number < uint64(len(fields)) {
			fields[reader.number] = reader.value
		}
	}
	m.checkCondition(!reader.isMalformed, "invalid record encoding")
	return fields
}

func (m *profileMessage) lookUpString(index uint64) string {
	if index < uint64(len(m.strings)) {
		return m.strings[index]
	}
	m.checkCondition(false, "string index is out of range")
	return ""
}

func (m *profileMessage) readFunction(message []byte) {
	f := m.readScalars(message)
	name, symbol := m.lookUpString(f[2]), m.lookUpString(f[3])
	if name == "" || name == symbol {
		// C++ and Rust symbols are shortened as pprof does.
		name = symbol
		if strings.HasPrefix(symbol, "_") {
			name = demangle.Filter(symbol, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams)
		}
	}
	frame := Frame{Function: name, File: m.lookUpString(f[4])}
	m.functions.setValue(f[1], &pprofFunction{frame, m.distinctFunctions.Intern(frame)})
}

func (m *profileMessage) readLocation(message []byte) {
	var id, mapping uint64
	start := len(m.calls)
	m.lines = m.lines[:0]
	reader := fieldReader{rest: message}
	for reader.readField() {
		switch reader.number {
		case 1:
			id = reader.value
		case 2:
			mapping = reader.value
		case 4:
			m.lines = append(m.lines, reader.bytes)
		}
	}
	m.checkCondition(!reader.isMalformed, "invalid location encoding")
	for _, message := range m.lines {
		line := m.readScalars(message)
		function := m.functions.getValue(line[1])
		m.checkCondition(function != nil, "location has an undefined function ID")
		if function == nil || function.Function == "" {
			function = m.getUnsymbolizedFunction(mapping)
		}
		m.calls = append(m.calls, m.internFrame(function, int32(line[2])))
	}
	if len(m.lines) == 0 {
		m.calls = append(m.calls, m.internFrame(m.getUnsymbolizedFunction(mapping), 0))
	}
	m.locations.setValue(id, callSpan{int32(start), int32(len(m.calls) - start)})
}

func (m *profileMessage) getUnsymbolizedFunction(mapping uint64) *pprofFunction {
	frame := Frame{Function: UnknownFunction}
	if file := m.mappings.getValue(mapping); file != "" {
		frame.Function = "[" + path.Base(file) + "]"
	}
	return &pprofFunction{frame, m.distinctFunctions.Intern(frame)}
}

func (m *profileMessage) internFrame(function *pprofFunction, line int32) FrameID {
	key := uint64(function.index)<<32 | uint64(uint32(line))
	id, found := m.frameIDs[key]
	if !found {
		id = FrameID(len(m.frames))
		m.frames, m.frameIDs[key] = append(m.frames, Frame{function.Function, function.File, int(line)}), id
	}
	return id
}

// decodeSamples divides a large profile's samples among the cores.
func (m *profileMessage) decodeSamples(columnCount int) []Sample {
	const minSamplesPerWorker, maxWorkers = 10_000, 4
	samples := make([]Sample, m.counts[fieldSample])
	decoders := make([]sampleDecoder, max(1, min(len(samples)/minSamplesPerWorker, maxWorkers, runtime.GOMAXPROCS(0))))
	var workers sync.WaitGroup
	for i := range decoders {
		decoder := &decoders[i]
		*decoder = sampleDecoder{profileMessage: *m, columnCount: columnCount, maxFrames: maxStackFrames / len(decoders)}
		index, start, end := 0, i*len(samples)/len(decoders), (i+1)*len(samples)/len(decoders)
		decoder.counts[fieldSample] = end
		workers.Go(func() {
			decoder.forEachRecord(fieldSample, func(record []byte) {
				if index >= start {
					samples[index] = decoder.readRecord(record)
				}
				index++
			})
		})
	}
	workers.Wait()
	for _, decoder := range decoders {
		m.err = cmp.Or(m.err, decoder.err)
	}
	return samples
}

// sampleDecoder has its own copy of the message, of which it changes only counts and err.
type sampleDecoder struct {
	profileMessage
	columnCount           int
	frameCount, maxFrames int
	locationIDs, numbers  []uint64
	stacks                arena[FrameID]
	values                arena[int64]
	labels                arena[Label]
}

func (d *sampleDecoder) readRecord(message []byte) Sample {
	d.locationIDs, d.numbers = d.locationIDs[:0], d.numbers[:0]
	reader := fieldReader{rest: message}
	for reader.readField() {
		switch reader.number {
		case 1:
			d.locationIDs = reader.appendRepeated(d.locationIDs)
		case 2:
			d.numbers = reader.appendRepeated(d.numbers)
		case 3:
			if label := d.readScalars(reader.bytes); label[2] != 0 {
				d.labels.appendValue(Label{d.lookUpString(label[1]), d.lookUpString(label[2])})
			}
		}
	}
	d.checkCondition(!reader.isMalformed && len(d.numbers) == d.columnCount, "invalid sample encoding or value count")
	for _, v := range d.numbers {
		d.values.appendValue(int64(v))
	}
	depth := 0
	for _, id := range d.locationIDs {
		count := d.locations.getValue(id).count
		d.checkCondition(count > 0, "sample has an undefined location ID")
		depth += int(count)
	}
	d.frameCount += depth
	if d.frameCount > d.maxFrames {
		d.err = errTooManyFrames
		return Sample{}
	}
	stack := d.stacks.allocateSlice(depth)
	for _, id := range d.locationIDs {
		span := d.locations.getValue(id)
		//nolint:staticcheck // Most spans have one frame, for which the loop is faster than a call to memmove.
		for _, call := range d.calls[span.start : span.start+span.count] {
			stack = append(stack, call)
		}
	}
	return Sample{Stack: stack, Values: d.values.finishSlice(), Labels: sortLabels(d.labels.finishSlice())}
}

// idTable maps IDs to values. It uses a slice for the consecutive IDs that most encoders write.
type idTable[T any] struct {
	dense  []T
	sparse map[uint64]T
}

func newIDTable[T any](count int) idTable[T] { return idTable[T]{make([]T, count+1), map[uint64]T{}} }

func (t *idTable[T]) setValue(id uint64, v T) {
	if id < uint64(len(t.dense)) {
		t.dense[id] = v
	} else {
		t.sparse[id] = v
	}
}

func (t *idTable[T]) getValue(id uint64) T {
	if id < uint64(len(t.dense)) {
		return t.dense[id]
	}
	return t.sparse[id]
}
