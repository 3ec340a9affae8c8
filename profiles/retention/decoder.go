package retention

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errTruncated = errors.New("object graph is truncated: capture or copy it again")

// decoder reads the fields that agent.ObjectGraphMagic describes. After an error every read returns zero.
type decoder struct {
	data    []byte
	cursor  int
	strings []string
	err     error
}

func (d *decoder) setError(err error) {
	if d.err == nil {
		d.err = err
	}
	d.cursor = len(d.data)
}

func (d *decoder) setCorrupt(format string, args ...any) {
	d.setError(fmt.Errorf("object graph is corrupt at byte %d: %s", d.cursor, fmt.Sprintf(format, args...)))
}

func (d *decoder) readUint() uint64 {
	if d.cursor < len(d.data) && d.data[d.cursor] < 0x80 {
		d.cursor++
		return uint64(d.data[d.cursor-1])
	}
	value, length := binary.Uvarint(d.data[d.cursor:])
	switch {
	case length == 0:
		d.setError(errTruncated)
	case length < 0:
		d.setCorrupt("integer exceeds 64 bits")
	default:
		d.cursor += length
	}
	return value
}

// readRelative reads a difference, and returns its sum with base.
func (d *decoder) readRelative(base uint64) uint64 {
	zigzag := d.readUint()
	return base + (zigzag>>1 ^ -(zigzag & 1))
}

func (d *decoder) readLine() int { return int(min(d.readUint(), math.MaxInt32)) }

func (d *decoder) readString() string {
	index := d.readUint()
	if index > uint64(len(d.strings)) {
		d.setCorrupt("string index %d exceeds %d", index, len(d.strings))
		return ""
	}
	if index > 0 {
		return d.strings[index-1]
	}
	length := d.readUint()
	if length > uint64(len(d.data)-d.cursor) {
		d.setError(errTruncated)
		return ""
	}
	text := string(d.data[d.cursor : d.cursor+int(length)])
	d.cursor += len(text)
	d.strings = append(d.strings, text)
	return text
}

// pointerList locates an encoded list of pointers, and has the address of the memory that holds them.
type pointerList struct {
	position int
	address  uint64
}

// skipPointers returns the list at the cursor, and its length.
func (d *decoder) skipPointers(address uint64) (list pointerList, count int) {
	list = pointerList{d.cursor, address}
	for d.readUint() != 0 {
		d.readUint()
		count++
	}
	return list, count
}

// visitPointers calls visit with the offset and the value of each pointer in list.
func (d *decoder) visitPointers(list pointerList, visit func(offset, value uint64)) {
	d.cursor = list.position
	var offset uint64
	for step := d.readUint(); step != 0; step = d.readUint() {
		offset += step - 1
		visit(offset, d.readRelative(list.address))
	}
}
