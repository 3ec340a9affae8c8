package profiles

import "google.golang.org/protobuf/encoding/protowire"

// fieldReader iterates over the fields of a protobuf message. After malformed input it sets isMalformed and stops.
type fieldReader struct {
	rest        []byte
	isMalformed bool

	// The current field has a number, and either a value or bytes.
	number uint64
	value  uint64
	bytes  []byte
}

// readField advances to the next field, and reports whether there is one.
func (w *fieldReader) readField() bool {
	if len(w.rest) == 0 {
		return false
	}
	// Most fields are a one-byte tag and a one-byte varint.
	if b := w.rest; len(b) > 1 && b[0]&0x87 == 0 && b[1] < 0x80 {
		w.number, w.value, w.bytes, w.rest = uint64(b[0]>>3), uint64(b[1]), nil, b[2:]
		return true
	}
	tag, length := protowire.ConsumeVarint(w.rest)
	if length < 0 {
		return w.markMalformed()
	}
	number, wireType := protowire.DecodeTag(tag)
	rest := w.rest[length:]
	w.number, w.value, w.bytes = uint64(number), 0, nil
	switch wireType {
	case protowire.VarintType:
		w.value, length = protowire.ConsumeVarint(rest)
	case protowire.BytesType:
		w.bytes, length = protowire.ConsumeBytes(rest)
	case protowire.Fixed32Type, protowire.Fixed64Type:
		length = protowire.ConsumeFieldValue(number, wireType, rest)
	default:
		return w.markMalformed()
	}
	if length < 0 {
		return w.markMalformed()
	}
	w.rest = rest[length:]
	return true
}

// markMalformed marks the message as malformed, and returns false.
func (w *fieldReader) markMalformed() bool {
	w.rest, w.isMalformed = nil, true
	return false
}

// appendRepeated appends the current field's varints, whether or not they are packed.
func (w *fieldReader) appendRepeated(numbers []uint64) []uint64 {
	if w.bytes == nil {
		return append(numbers, w.value)
	}
	for packedData := w.bytes; len(packedData) > 0; {
		value, length := protowire.ConsumeVarint(packedData)
		if length < 0 {
			w.markMalformed()
			break
		}
		numbers, packedData = append(numbers, value), packedData[length:]
	}
	return numbers
}
