package agent

import (
	"encoding/binary"
	"hash/crc32"
	"io"
)

// ObjectGraphMagic starts an object graph: a heap dump without the contents of its objects. Records follow, each a
// GraphRecord and its fields. Integers are varints, which are signed where they are a difference.
//
// A string is its index among the distinct strings so far, from 1, or else 0, its length and its bytes. A pointer
// list has, for each pointer, 1 plus its offset from the previous one and then its value less the holder's address.
// The list ends with 0.
const ObjectGraphMagic = "workbench object graph 1\n"

// GraphRecord is the type of a record in an object graph.
type GraphRecord uint64

// The records. The comment on each lists its fields.
const (
	GraphEnd       GraphRecord = iota // the CRC-32 of all earlier bytes, as 4 little-endian bytes
	GraphObject                       // address less the previous object's, size, pointer list
	GraphVersion                      // Go version
	GraphSegment                      // name, address, size, pointer list
	GraphGoroutine                    // address of its descriptor, 1 if it is blocked or else 0
	// function, the one that it wraps, entry PC, address, pointers, possible ones
	GraphFrame
	GraphFinalizer       // object address, closure address
	GraphQueuedFinalizer // object address, closure address
	GraphHeapSize        // bytes of allocated objects
	GraphBucket          // ID, frame count, then each frame's function, file and line
	GraphSample          // object address, bucket ID
	GraphSymbol          // name, address, size
	GraphInlinedCall     // function, file, line
	GraphCapture         // Unix time and pause, both in nanoseconds
	GraphError           // message; the graph is incomplete
)

const graphBufferBytes = 64 << 10

// graphWriter encodes an object graph. After a write error it discards its input.
type graphWriter struct {
	output        io.Writer
	buffer        []byte
	checksum      uint32
	stringIndexes map[string]uint64
	err           error
}

func newGraphWriter(output io.Writer) *graphWriter {
	buffer := append(make([]byte, 0, 2*graphBufferBytes), ObjectGraphMagic...)
	return &graphWriter{output: output, buffer: buffer, stringIndexes: map[string]uint64{}}
}

func (w *graphWriter) writeRecord(record GraphRecord, fields ...uint64) {
	w.writeUint(uint64(record))
	for _, field := range fields {
		w.writeUint(field)
	}
}

func (w *graphWriter) writeUint(value uint64) {
	if len(w.buffer) >= graphBufferBytes {
		w.flushBuffer()
	}
	w.buffer = binary.AppendUvarint(w.buffer, value)
}

func (w *graphWriter) writeDifference(value, base uint64) {
	w.buffer = binary.AppendVarint(w.buffer, int64(value-base))
}

func (w *graphWriter) writeString(text []byte) {
	index := w.stringIndexes[string(text)]
	w.writeUint(index)
	if index == 0 {
		w.stringIndexes[string(text)] = uint64(len(w.stringIndexes) + 1)
		w.writeUint(uint64(len(text)))
		w.buffer = append(w.buffer, text...)
	}
}

func (w *graphWriter) flushBuffer() {
	if w.err == nil {
		w.checksum = crc32.Update(w.checksum, crc32.IEEETable, w.buffer)
		_, w.err = w.output.Write(w.buffer)
	}
	w.buffer = w.buffer[:0]
}

func (w *graphWriter) writeEnd() error {
	w.writeRecord(GraphEnd)
	w.flushBuffer()
	w.buffer = binary.LittleEndian.AppendUint32(w.buffer, w.checksum)
	w.flushBuffer()
	return w.err
}
