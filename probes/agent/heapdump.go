package agent

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// HeapDumpMagic starts a file that runtime/debug.WriteHeapDump wrote.
const HeapDumpMagic = "go1.7 heap dump\n"

// The record tags of runtime/heapdump.go.
const (
	dumpEOF = iota
	dumpObject
	dumpOtherRoot
	dumpType
	dumpGoroutine
	dumpStackFrame
	dumpParams
	dumpFinalizer
	dumpItab
	dumpOSThread
	dumpMemStats
	dumpQueuedFinalizer
	dumpData
	dumpBSS
	dumpDefer
	dumpPanic
	dumpMemProf
	dumpAllocSample
)

const (
	dumpPointerField = 1
	// The runtime's _Gsyscall and _Gwaiting.
	goroutineInSyscall, goroutineWaiting = 3, 4
	// memStatsFieldCount is 24 counters, 256 pause times and NumGC.
	memStatsFieldCount = 24 + 256 + 1
)

// ConvertHeapDump writes the object graph of a file that runtime/debug.WriteHeapDump wrote. The only words that it
// copies from an object, a stack or a global variable are addresses.
func ConvertHeapDump(graph io.Writer, dump io.ReaderAt) error {
	w := newGraphWriter(graph)
	if err := convertRecords(w, dump, func(uintptr) string { return "" }); err != nil {
		return err
	}
	return w.writeEnd()
}

// dumpConverter streams a dump, so its memory use does not depend on the size of the heap.
type dumpConverter struct {
	*dumpReader
	graph *graphWriter
	// contents reads the memory ranges that are no longer in the buffer when their pointer offsets are read.
	contents           *dumpReader
	byteOrder          binary.ByteOrder
	pointerBytes       uint64
	heapStart, heapEnd uint64
	previousAddress    uint64
	// findWrapped returns the function that is inlined at a return address in the wrapper of a go statement, or "".
	findWrapped func(pc uintptr) string
}

// memoryRange is the contents of an object, a frame or a segment. position is their offset in the dump.
type memoryRange struct {
	address, size uint64
	position      int64
	// isSegment admits pointers outside the heap, since a variable may point to a statically allocated object.
	isSegment bool
}

func convertRecords(graph *graphWriter, dump io.ReaderAt, findWrapped func(pc uintptr) string) error {
	c := &dumpConverter{
		dumpReader: newDumpReader(dump), contents: newDumpReader(dump), graph: graph, findWrapped: findWrapped,
	}
	if string(c.readBytes(len(HeapDumpMagic))) != HeapDumpMagic || c.readUint() != dumpParams {
		c.setCorrupt("expected the header and the parameters")
	}
	c.convertParams()
	for graph.err == nil && c.contents.err == nil {
		tag := c.readUint()
		if tag == dumpEOF {
			break
		}
		c.convertRecord(tag)
	}
	if c.contents.err == nil && graph.err == nil && len(c.peekBytes(1)) > 0 {
		c.setCorrupt("data follows the end record")
	}
	if c.err != nil {
		return c.err
	}
	return errors.Join(c.contents.err, graph.err)
}

func (c *dumpConverter) convertParams() {
	c.byteOrder = binary.LittleEndian
	if c.readUint() != 0 {
		c.byteOrder = binary.BigEndian
	}
	c.pointerBytes, c.heapStart, c.heapEnd = c.readUint(), c.readUint(), c.readUint()
	if c.pointerBytes != 4 && c.pointerBytes != 8 {
		c.setCorrupt("pointer size is %d, expected 4 or 8", c.pointerBytes)
	}
	c.readString() // GOARCH
	c.graph.writeRecord(GraphVersion)
	c.graph.writeString(c.readString())
	c.skipUints(1)
}

func (c *dumpConverter) convertRecord(tag uint64) {
	switch tag {
	case dumpObject:
		object := c.readRange(c.readUint())
		c.graph.writeRecord(GraphObject)
		c.graph.writeDifference(object.address, c.previousAddress)
		c.graph.writeUint(object.size)
		c.convertPointers(object)
		c.previousAddress = object.address
	case dumpData:
		c.convertSegment("data")
	case dumpBSS:
		c.convertSegment("bss")
	case dumpGoroutine:
		c.convertGoroutine()
	case dumpStackFrame:
		c.convertFrame()
	case dumpFinalizer:
		c.graph.writeRecord(GraphFinalizer, c.readUint(), c.readUint())
		c.skipUints(3)
	case dumpQueuedFinalizer:
		c.graph.writeRecord(GraphQueuedFinalizer, c.readUint(), c.readUint())
		c.skipUints(3)
	case dumpMemStats:
		c.graph.writeRecord(GraphHeapSize, c.readUint())
		c.skipUints(memStatsFieldCount - 1)
	case dumpMemProf:
		c.convertBucket()
	case dumpAllocSample:
		c.graph.writeRecord(GraphSample, c.readUint(), c.readUint())
	default:
		c.skipRecord(tag)
	}
}

// skipRecord skips a record that adds no edge. Defer and panic records are reachable from their goroutine.
func (c *dumpConverter) skipRecord(tag uint64) {
	switch tag {
	case dumpOtherRoot:
		c.readString()
		c.skipUints(1)
	case dumpType:
		c.skipUints(2)
		c.readString()
		c.skipUints(1)
	case dumpItab:
		c.skipUints(2)
	case dumpOSThread:
		c.skipUints(3)
	case dumpDefer:
		c.skipUints(7)
	case dumpPanic:
		c.skipUints(6)
	default:
		c.setCorrupt("unknown record type %d", tag)
	}
}

func (c *dumpConverter) readRange(address uint64) memoryRange {
	size := c.readUint()
	if size > math.MaxInt32 {
		c.setCorrupt("object size %d exceeds the 2 GiB that the runtime can write", size)
		return memoryRange{}
	}
	memory := memoryRange{address: address, size: size, position: c.position()}
	c.seekTo(memory.position + int64(size))
	return memory
}

// readAddress returns the word at offset in memory, and whether it is an address that the graph needs.
func (c *dumpConverter) readAddress(memory memoryRange, offset uint64) (uint64, bool) {
	position := memory.position + int64(offset)
	var word []byte
	if start := position - c.bufferOffset; start >= 0 && start+int64(c.pointerBytes) <= int64(len(c.buffer)) {
		word = c.buffer[start:]
	} else {
		c.contents.seekTo(position)
		word = c.contents.readBytes(int(c.pointerBytes))
	}
	if word == nil {
		return 0, false
	}
	value := uint64(c.byteOrder.Uint32(word))
	if c.pointerBytes == 8 {
		value = c.byteOrder.Uint64(word)
	}
	return value, value != 0 && (memory.isSegment || value >= c.heapStart && value < c.heapEnd)
}

// convertWord writes the word at offset if it is an address, and then sets previousOffset.
func (c *dumpConverter) convertWord(memory memoryRange, offset uint64, previousOffset *uint64) {
	if value, ok := c.readAddress(memory, offset); ok && offset >= *previousOffset {
		c.graph.writeUint(1 + offset - *previousOffset)
		c.graph.writeDifference(value, memory.address)
		*previousOffset = offset
	}
}

func (c *dumpConverter) convertPointers(memory memoryRange) {
	var previousOffset uint64
	for kind := c.readUint(); kind != 0; kind = c.readUint() {
		offset := c.readUint()
		if kind != dumpPointerField {
			c.setCorrupt("unknown field type %d", kind)
		}
		// The runtime lists offsets outside a frame whose callee has more arguments than the frame has space for.
		if offset < memory.size && memory.size-offset >= c.pointerBytes && c.err == nil {
			c.convertWord(memory, offset, &previousOffset)
		}
	}
	c.graph.writeUint(0)
}

func (c *dumpConverter) convertSegment(name string) {
	segment := c.readRange(c.readUint())
	segment.isSegment = true
	c.graph.writeRecord(GraphSegment)
	c.graph.writeString([]byte(name))
	c.graph.writeUint(segment.address)
	c.graph.writeUint(segment.size)
	c.convertPointers(segment)
}

func (c *dumpConverter) convertGoroutine() {
	address := c.readUint()
	c.skipUints(3)
	var isBlocked uint64
	if status := c.readUint(); status == goroutineInSyscall || status == goroutineWaiting {
		isBlocked = 1
	}
	c.skipUints(3)
	c.readString() // the wait reason
	c.skipUints(4)
	c.graph.writeRecord(GraphGoroutine, address, isBlocked)
}

func (c *dumpConverter) convertFrame() {
	address := c.readUint()
	c.skipUints(2)
	frame := c.readRange(address)
	entry, pc := c.readUint(), c.readUint()
	c.skipUints(1)
	function, wrappedFunction := c.readString(), ""
	if bytes.Contains(function, []byte(".gowrap")) {
		wrappedFunction = c.findWrapped(uintptr(pc))
	}
	c.graph.writeRecord(GraphFrame)
	c.graph.writeString(function)
	c.graph.writeString([]byte(wrappedFunction))
	c.graph.writeUint(entry)
	c.graph.writeUint(address)
	c.convertPointers(frame)
	// The dump omits the pointers in address-taken variables and in preempted frames, so every word is a candidate.
	// On a 32-bit platform too much data is in the heap's address range for that to exclude contents.
	var previousOffset uint64
	for offset := uint64(0); c.pointerBytes == 8 && offset+8 <= frame.size && c.err == nil; offset += 8 {
		c.convertWord(frame, offset, &previousOffset)
	}
	c.graph.writeUint(0)
}

func (c *dumpConverter) convertBucket() {
	id := c.readUint()
	c.skipUints(1)
	frameCount := c.readUint()
	c.graph.writeRecord(GraphBucket, id, frameCount)
	for i := uint64(0); i < frameCount && c.err == nil; i++ {
		c.graph.writeString(c.readString())
		c.graph.writeString(c.readString())
		c.graph.writeUint(c.readUint())
	}
	c.skipUints(2)
}
