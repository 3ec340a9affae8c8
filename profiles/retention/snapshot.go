// Package retention finds what keeps a Go heap's objects reachable. It reads an object graph, builds its dominator
// tree, and collapses that tree into a profile whose stacks are retention paths.
package retention

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
)

// MaxSize is the limit in bytes on an object graph, which is about a sixth of the size of its heap. It keeps the
// edge count within 31 bits.
const MaxSize = math.MaxInt32

const (
	maxSlotCount = 1 << 30
	maxAddress   = 1 << 62
)

// Snapshot is a parsed object graph. It refers to the bytes that it was parsed from.
type Snapshot struct {
	// Time and Pause are zero unless the agent made the capture.
	Time  time.Time
	Pause time.Duration
	// HeapBytes is the runtime's count of allocated bytes, which includes garbage.
	HeapBytes uint64

	decoder
	objectIndex
	goVersion    string
	pointerCount int
	segments     []segment
	goroutines   []goroutine
	// finalizers holds the addresses of the objects that have one, and queuedFinalizers of those that wait for theirs.
	finalizers, queuedFinalizers []finalizer
	symbols                      []symbol
	// bucketPositions has the offset of each heap profile bucket's frame count.
	bucketPositions map[uint64]int
	samples         []allocationSample
	// inlinedCalls maps a file and line to the function that was inlined there.
	inlinedCalls map[profiles.Frame]string
}

// segment is the data or bss segment, which hold the global variables.
type segment struct {
	name     string
	size     uint64
	pointers pointerList
}

type goroutine struct {
	address   uint64
	isBlocked bool
	// frames is innermost first.
	frames []stackFrame
}

type stackFrame struct {
	// wrappedFunction is the function that was inlined into the wrapper of a go statement, if that is known.
	function, wrappedFunction  string
	entry                      uint64
	pointers, possiblePointers pointerList
}

type finalizer struct{ object, closure uint64 }

// symbol is a global variable, at its address in the executable.
type symbol struct {
	name          string
	address, size uint64
}

type allocationSample struct{ address, bucket uint64 }

// IsObjectGraph reports whether header starts an object graph.
func IsObjectGraph(header []byte) bool {
	return bytes.HasPrefix(header, []byte(agent.ObjectGraphMagic))
}

// IsHeapDump reports whether header starts a file that debug.WriteHeapDump wrote.
func IsHeapDump(header []byte) bool { return bytes.HasPrefix(header, []byte(agent.HeapDumpMagic)) }

// Parse reads an object graph, as the agent or agent.ConvertHeapDump writes it.
func Parse(data []byte) (*Snapshot, error) {
	if !IsObjectGraph(data) {
		return nil, errors.New("input is not an object graph")
	}
	s := &Snapshot{
		decoder:         decoder{data: data, cursor: len(agent.ObjectGraphMagic)},
		bucketPositions: map[uint64]int{}, inlinedCalls: map[profiles.Frame]string{},
	}
	var address uint64
	previous := agent.GraphEnd
	for record := s.readRecordType(); record != agent.GraphEnd; record = s.readRecordType() {
		if record == agent.GraphObject {
			address = s.readRelative(address)
			s.parseObject(address, previous == agent.GraphObject)
		} else {
			s.parseRecord(record)
		}
		previous = record
	}
	switch trailer := data[s.cursor:]; {
	case s.err != nil:
		return nil, s.err
	case len(trailer) < crc32.Size:
		return nil, errTruncated
	case len(trailer) > crc32.Size || binary.LittleEndian.Uint32(trailer) != crc32.ChecksumIEEE(data[:s.cursor]):
		return nil, errors.New("object graph is corrupt: its checksum does not match")
	case !s.buildLookupTable():
		return nil, errors.New("object graph is corrupt: two objects overlap")
	}
	return s, nil
}

func (d *decoder) readRecordType() agent.GraphRecord { return agent.GraphRecord(d.readUint()) }

func (s *Snapshot) parseObject(address uint64, followsObject bool) {
	position := s.cursor
	size := s.readUint()
	switch {
	case size == 0 || size > math.MaxInt32 || address > maxAddress:
		s.setCorrupt("object at %#x has size %d", address, size)
	case s.slotCount > maxSlotCount:
		s.setError(fmt.Errorf("object graph exceeds the limit of %d objects", maxSlotCount))
	default:
		s.addObject(address, uint32(size), position, followsObject)
		s.readPointerList(address)
	}
}

func (s *Snapshot) readPointerList(address uint64) pointerList {
	list, count := s.skipPointers(address)
	s.pointerCount += count
	return list
}

func (s *Snapshot) parseRecord(record agent.GraphRecord) {
	switch record {
	case agent.GraphVersion:
		s.goVersion = s.readString()
	case agent.GraphSegment:
		name, address, size := s.readString(), s.readUint(), s.readUint()
		s.segments = append(s.segments, segment{name, size, s.readPointerList(address)})
	case agent.GraphGoroutine:
		s.goroutines = append(s.goroutines, goroutine{address: s.readUint(), isBlocked: s.readUint() != 0})
	case agent.GraphFrame:
		s.parseFrame()
	case agent.GraphFinalizer:
		s.finalizers = append(s.finalizers, finalizer{s.readUint(), s.readUint()})
	case agent.GraphQueuedFinalizer:
		s.queuedFinalizers = append(s.queuedFinalizers, finalizer{s.readUint(), s.readUint()})
	case agent.GraphHeapSize:
		s.HeapBytes = s.readUint()
	case agent.GraphBucket:
		id := s.readUint()
		s.bucketPositions[id] = s.cursor
		for frameCount := s.readUint(); frameCount > 0 && s.err == nil; frameCount-- {
			s.readFrame()
		}
	case agent.GraphSample:
		s.samples = append(s.samples, allocationSample{s.readUint(), s.readUint()})
	case agent.GraphSymbol:
		s.symbols = append(s.symbols, symbol{s.readString(), s.readUint(), s.readUint()})
	case agent.GraphInlinedCall:
		frame := s.readFrame()
		s.inlinedCalls[profiles.Frame{File: frame.File, Line: frame.Line}] = frame.Function
	case agent.GraphCapture:
		s.Time, s.Pause = time.Unix(0, int64(s.readUint())), time.Duration(s.readUint())
	case agent.GraphError:
		s.setError(fmt.Errorf("the agent could not read its heap dump: %s", s.readString()))
	default:
		s.setCorrupt("unknown record type %d", record)
	}
}

func (d *decoder) readFrame() profiles.Frame {
	return profiles.Frame{Function: d.readString(), File: d.readString(), Line: d.readLine()}
}

func (s *Snapshot) parseFrame() {
	if len(s.goroutines) == 0 {
		s.setCorrupt("stack frame precedes its goroutine")
		return
	}
	frame := stackFrame{function: s.readString(), wrappedFunction: s.readString(), entry: s.readUint()}
	address := s.readUint()
	frame.pointers, frame.possiblePointers = s.readPointerList(address), s.readPointerList(address)
	g := &s.goroutines[len(s.goroutines)-1]
	g.frames = append(g.frames, frame)
}
