package profiles

import (
	"encoding/binary"
	"slices"
)

// UnknownFunction is pprof's name for code that has neither a symbol nor a mapping.
const UnknownFunction = "<unknown>"

// FrameTable gives each distinct frame an ID.
type FrameTable struct {
	// Frames is indexed by FrameID.
	Frames []Frame
	ids    map[Frame]FrameID
}

// Intern returns the ID of f, and adds f to the table if it is new.
func (t *FrameTable) Intern(f Frame) FrameID {
	id, found := t.ids[f]
	if !found {
		if t.ids == nil {
			t.ids = map[Frame]FrameID{}
		}
		id = FrameID(len(t.Frames))
		t.Frames = append(t.Frames, f)
		t.ids[f] = id
	}
	return id
}

// profileBuilder makes a profile in which equal stacks with equal labels share a sample.
type profileBuilder struct {
	FrameTable
	types         []SampleType
	samples       []Sample
	sampleIndexes map[string]int
	key           []byte
}

func newProfileBuilder(types ...SampleType) *profileBuilder {
	return &profileBuilder{types: types, sampleIndexes: map[string]int{}}
}

// addSample keeps labels, but copies stack and values.
func (b *profileBuilder) addSample(stack []FrameID, labels []Label, values ...int64) {
	b.key = AppendStackKey(b.key[:0], stack)
	for _, l := range labels {
		b.key = appendLengthPrefixed(appendLengthPrefixed(b.key, l.Key), l.Value)
	}
	if i, found := b.sampleIndexes[string(b.key)]; found {
		for column, v := range values {
			b.samples[i].Values[column] += v
		}
		return
	}
	b.sampleIndexes[string(b.key)] = len(b.samples)
	b.samples = append(b.samples, Sample{Stack: slices.Clone(stack), Values: slices.Clone(values), Labels: labels})
}

// buildProfile makes the last sample type the default, as pprof does.
func (b *profileBuilder) buildProfile() *Profile {
	return &Profile{Types: b.types, Default: len(b.types) - 1, Frames: b.Frames, Samples: b.samples}
}

// AppendStackKey appends to key an encoding of stack that is unique to it.
func AppendStackKey(key []byte, stack []FrameID) []byte {
	key = binary.AppendUvarint(key, uint64(len(stack)))
	for _, id := range stack {
		key = binary.AppendUvarint(key, uint64(id))
	}
	return key
}

func appendLengthPrefixed(key []byte, s string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(s))), s...)
}
