package retention

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
)

const heapStart, bssStart = 0xc000000000, 0x500000

// dumpBuilder writes a heap dump as runtime/heapdump.go does.
type dumpBuilder struct{ data []byte }

func (b *dumpBuilder) writeUints(values ...uint64) {
	for _, value := range values {
		b.data = binary.AppendUvarint(b.data, value)
	}
}

func (b *dumpBuilder) writeString(text string) {
	b.writeUints(uint64(len(text)))
	b.data = append(b.data, text...)
}

// writeContents writes size bytes that start with pointers, and are otherwise the letter S.
func (b *dumpBuilder) writeContents(size int, pointers []uint64) {
	contents := bytes.Repeat([]byte("S"), size)
	for i, pointer := range pointers {
		binary.LittleEndian.PutUint64(contents[8*i:], pointer)
	}
	b.writeString(string(contents))
}

func (b *dumpBuilder) writeFields(count int) {
	for i := range count {
		b.writeUints(1, uint64(8*i))
	}
	b.writeUints(0)
}

func (b *dumpBuilder) writeRange(tag, address uint64, size int, pointers ...uint64) {
	b.writeUints(tag, address)
	b.writeContents(size, pointers)
	b.writeFields(len(pointers))
}

// buildDump has objects of 32 bytes. The first global holds a list of 0, 1 and 3, and shares 4 with the second. A
// frame holds 5 and, in a word that the dump does not mark, 6. Object 7 waits for its finalizer, and 8 is garbage.
func buildDump() []byte { return buildDumpWithFrame("main.serve", heapStart+32*5) }

// buildDumpWithFrame is buildDump with another function in the frame, and another target of its marked pointer.
func buildDumpWithFrame(function string, pointer uint64) []byte {
	getAddress := func(slot uint64) uint64 { return heapStart + 32*slot }
	b := dumpBuilder{[]byte(agent.HeapDumpMagic)}
	b.writeUints(6, 0, 8, heapStart, heapStart+64<<20)
	b.writeString("amd64")
	b.writeString("go1.27.0")
	b.writeUints(2)
	b.writeRange(1, getAddress(0), 32, getAddress(1)+8)
	b.writeRange(1, getAddress(1), 32, getAddress(3))
	b.writeRange(1, getAddress(3), 32, getAddress(4))
	for slot := uint64(4); slot <= 8; slot++ {
		b.writeRange(1, getAddress(slot), 32)
	}
	b.writeUints(4, 0, 0, 1, 0, 4, 0, 0, 0)
	b.writeString("select")
	b.writeUints(0, 0, 0, 0)
	b.writeUints(5, heapStart+1<<20, 0, 0)
	b.writeContents(32, []uint64{pointer, getAddress(6), getAddress(1)})
	b.writeUints(0x401000, 0x401010, 0x401010)
	b.writeString(function)
	b.writeFields(1)
	b.writeRange(13, bssStart, 64, getAddress(0), getAddress(4))
	b.writeUints(11, getAddress(7), 0, 0, 0, 0)
	b.writeUints(16, 99, 32, 1)
	b.writeString("main.push")
	b.writeString("list.go")
	b.writeUints(12, 1, 0, 17, getAddress(1), 99, 0)
	return b.data
}

func convertDump(dump []byte) ([]byte, error) {
	var graph bytes.Buffer
	err := agent.ConvertHeapDump(&graph, bytes.NewReader(dump))
	return graph.Bytes(), err
}

func buildGraphFile(t testing.TB) []byte {
	graph, err := convertDump(buildDump())
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func analyzeGraph(graph []byte) (*profiles.Profile, error) {
	snapshot, err := Parse(graph)
	if err != nil {
		return nil, err
	}
	return snapshot.Analyze(nil)
}

func TestRetainedBytesOfEachRoot(t *testing.T) {
	graph := buildGraphFile(t)
	if bytes.Contains(graph, []byte("SSSS")) {
		t.Errorf("graph has object contents: %q", graph)
	}
	profile, err := analyzeGraph(graph)
	if err != nil {
		t.Fatal(err)
	}
	actual := map[string]int64{}
	for _, r := range ListRetainers(profile, profile.Default) {
		actual[strings.Join(append([]string{r.Name}, r.Path...), " > ")] = r.RetainedBytes
	}
	expected := map[string]int64{
		"global bss+0x0 > 32 B objects from main.push":            96,
		"global bss+0x0 + global bss+0x8 (shared) > small values": 32,
		"goroutine main.serve > main.serve > small values":        64,
		"finalizer queue > small values":                          32,
	}
	if !maps.Equal(actual, expected) {
		t.Errorf("retainers are %v, expected %v", actual, expected)
	}
}

func TestObserverSharesNoObjectWithAnotherRoot(t *testing.T) {
	for function, expected := range map[string]bool{"main.serve": true, "a.workbenchAgentServe": false} {
		graph, err := convertDump(buildDumpWithFrame(function, heapStart))
		if err != nil {
			t.Fatal(err)
		}
		profile, err := analyzeGraph(graph)
		if err != nil {
			t.Fatal(err)
		}
		isShared := slices.ContainsFunc(ListRetainers(profile, profile.Default), func(r Retainer) bool {
			return r.Kind == Shared && strings.Contains(r.Name, function)
		})
		if isShared != expected {
			t.Errorf("%s shares the global's list: %v, expected %v", function, isShared, expected)
		}
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	dump, graph := buildDump(), buildGraphFile(t)
	for length := len(agent.HeapDumpMagic); length < len(dump); length++ {
		if _, err := convertDump(dump[:length]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("dump of %d bytes: error is %v, expected truncation", length, err)
		}
	}
	for length := len(agent.ObjectGraphMagic); length < len(graph); length++ {
		if _, err := Parse(graph[:length]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("graph of %d bytes: error is %v, expected truncation", length, err)
		}
	}
}

func TestEveryBitFlipInGraphIsReported(t *testing.T) {
	graph := buildGraphFile(t)
	for bit := range 8 * len(graph) {
		corrupt := bytes.Clone(graph)
		corrupt[bit/8] ^= 1 << (bit % 8)
		if _, err := Parse(corrupt); err == nil {
			t.Errorf("flipping bit %d gave no error", bit)
		}
	}
}

func TestAlignRootNames(t *testing.T) {
	newProfile := func(name string, line int) *profiles.Profile {
		return &profiles.Profile{
			Types:   []profiles.SampleType{{Name: SpaceType}},
			Frames:  []profiles.Frame{{Function: name, File: "cache.go", Line: line}},
			Samples: []profiles.Sample{{Stack: []profiles.FrameID{0}, Values: []int64{1}}},
		}
	}
	for _, test := range []struct {
		base, current string
		currentLine   int
		isSame        bool
	}{
		{"global bss+0x8 from main.decode", "global bss+0x8 from main.insert", 2, true},
		{"global bss+0x8 from main.decode", "global bss+0x10 from main.decode", 1, false},
		{"main.a + main.b (shared)", "main.a + main.c (shared)", 1, true},
		{"main.a + main.b (shared)", "main.a + main.c (shared)", 2, false},
		{"main.a", "main.b", 1, false},
	} {
		alignedProfile := AlignRootNames(newProfile(test.base, 1), newProfile(test.current, test.currentLine))
		if actual := alignedProfile.Frames[0].Function; (actual == test.current) != test.isSame {
			t.Errorf("%+v: base root is named %q", test, actual)
		}
	}
}

func FuzzHeapDump(f *testing.F) {
	f.Add(buildDump())
	f.Fuzz(func(t *testing.T, dump []byte) {
		graph, err := convertDump(dump)
		if err != nil {
			return
		}
		// Parse also rejects what conversion does not check, such as overlapping objects.
		if _, err := analyzeGraph(graph); errors.Is(err, errTruncated) {
			t.Errorf("a converted dump is not a well-formed graph: %v", err)
		}
	})
}

// FuzzObjectGraph appends a valid checksum, so that mutations reach the analysis.
func FuzzObjectGraph(f *testing.F) {
	graph := buildGraphFile(f)
	f.Add(graph[:len(graph)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		profile, err := analyzeGraph(binary.LittleEndian.AppendUint32(bytes.Clone(body), crc32.ChecksumIEEE(body)))
		if err != nil {
			return
		}
		var retainedBytes int64
		for _, r := range ListRetainers(profile, profile.Default) {
			retainedBytes += r.RetainedBytes
		}
		if total := profile.Total(profile.Default); retainedBytes != total {
			t.Errorf("roots retain %d bytes, expected the total of %d", retainedBytes, total)
		}
	})
}
