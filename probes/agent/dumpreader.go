package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	dumpBufferBytes = 256 << 10
	// maxDumpStringBytes is above the longest function names, which are those of nested generic types.
	maxDumpStringBytes = dumpBufferBytes / 2
)

var errDumpTruncated = errors.New("heap dump is truncated: the disk may have been full, or the copy incomplete")

// dumpReader reads the fields of a heap dump through a fixed buffer. After an error every read returns zero.
type dumpReader struct {
	input io.ReaderAt
	// buffer holds the input from bufferOffset, and cursor indexes its next byte.
	buffer       []byte
	bufferOffset int64
	cursor       int
	err          error
}

func newDumpReader(input io.ReaderAt) *dumpReader {
	return &dumpReader{input: input, buffer: make([]byte, 0, dumpBufferBytes)}
}

func (r *dumpReader) position() int64 { return r.bufferOffset + int64(r.cursor) }

func (r *dumpReader) setError(err error) {
	if r.err == nil {
		r.err = err
	}
	r.buffer, r.cursor = r.buffer[:0], 0
}

func (r *dumpReader) setCorrupt(format string, args ...any) {
	r.setError(fmt.Errorf("heap dump is corrupt at byte %d: %s", r.position(), fmt.Sprintf(format, args...)))
}

// peekBytes returns the buffered input, which has at least count bytes unless the input ends first.
func (r *dumpReader) peekBytes(count int) []byte {
	if len(r.buffer)-r.cursor < count && r.err == nil {
		r.bufferOffset, r.cursor = r.position(), 0
		length, err := r.input.ReadAt(r.buffer[:cap(r.buffer)], r.bufferOffset)
		r.buffer = r.buffer[:length]
		if err != nil && !errors.Is(err, io.EOF) {
			r.setError(err)
		}
	}
	return r.buffer[r.cursor:]
}

func (r *dumpReader) seekTo(position int64) {
	if position >= r.bufferOffset && position-r.bufferOffset <= int64(len(r.buffer)) {
		r.cursor = int(position - r.bufferOffset)
		return
	}
	r.buffer, r.bufferOffset, r.cursor = r.buffer[:0], position, 0
}

func (r *dumpReader) readUint() uint64 {
	if r.cursor < len(r.buffer) && r.buffer[r.cursor] < 0x80 {
		r.cursor++
		return uint64(r.buffer[r.cursor-1])
	}
	value, length := binary.Uvarint(r.peekBytes(binary.MaxVarintLen64))
	switch {
	case length == 0:
		r.setError(errDumpTruncated)
	case length < 0:
		r.setCorrupt("integer exceeds 64 bits")
	default:
		r.cursor += length
	}
	return value
}

func (r *dumpReader) skipUints(count int) {
	for i := 0; i < count; i++ {
		r.readUint()
	}
}

// readBytes returns a slice that is valid until the next read. It is nil after an error.
func (r *dumpReader) readBytes(count int) []byte {
	bufferedData := r.peekBytes(count)
	if len(bufferedData) < count {
		r.setError(errDumpTruncated)
		return nil
	}
	r.cursor += count
	return bufferedData[:count]
}

func (r *dumpReader) readString() []byte {
	length := r.readUint()
	if length > maxDumpStringBytes {
		r.setCorrupt("string length %d exceeds %d", length, maxDumpStringBytes)
		return nil
	}
	return r.readBytes(int(length))
}
