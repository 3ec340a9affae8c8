package profiles

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/pprof/profile"
)

// SumCumulativeCost returns a function's cumulative value in a column.
func SumCumulativeCost(p *Profile, column int, function string) int64 {
	for _, cost := range p.ListFunctionCosts(column) {
		if cost.Frame.Function == function {
			return cost.Cum
		}
	}
	return 0
}

func mustParseProfile(t testing.TB, body []byte) *Profile {
	t.Helper()
	p, err := ParseProfile(body)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func encodeUncompressed(t testing.TB, p *profile.Profile) []byte {
	t.Helper()
	var output bytes.Buffer
	if err := p.WriteUncompressed(&output); err != nil {
		t.Fatal(err)
	}
	return output.Bytes()
}

func compressRepeatedly(body []byte, layerCount int) []byte {
	for range layerCount {
		var output bytes.Buffer
		w := gzip.NewWriter(&output)
		_, _ = w.Write(body)
		w.Close()
		body = output.Bytes()
	}
	return body
}

// resolvedSample is a sample that compares across profiles.
type resolvedSample struct {
	Stack  []Frame
	Values []int64
	Labels []Label
}

func resolveSamples(p *Profile) []resolvedSample {
	var samples []resolvedSample
	for _, s := range p.Samples {
		samples = append(samples, resolvedSample{p.Stack(s), s.Values, s.Labels})
	}
	return samples
}

// newRandomPprof has inlining, recursion, labels, negative values, empty stacks and IDs with gaps.
func newRandomPprof(random *rand.Rand) (*profile.Profile, []resolvedSample) {
	p := &profile.Profile{
		SampleType:        []*profile.ValueType{{Type: "objects", Unit: "count"}, {Type: "space", Unit: "bytes"}},
		DefaultSampleType: "objects", TimeNanos: 5e9, DurationNanos: 2e9,
	}
	stride := uint64(1) << (20 * random.IntN(2))
	for i := range uint64(8) {
		p.Function = append(p.Function,
			&profile.Function{ID: (i + 1) * stride, Name: fmt.Sprint("main.f", i%6), Filename: fmt.Sprint(i%3, ".go")})
	}
	for i := range uint64(12) {
		l := &profile.Location{ID: (i + 1) * stride}
		for range 1 + random.IntN(3) {
			l.Line = append(l.Line, profile.Line{Function: p.Function[random.IntN(8)], Line: random.Int64N(3)})
		}
		p.Location = append(p.Location, l)
	}
	var expected []resolvedSample
	for range 1 + random.IntN(80) {
		s := &profile.Sample{Value: []int64{random.Int64N(5), random.Int64N(1<<40) - 1<<38},
			NumLabel: map[string][]int64{"bytes": {8}}}
		resolved := resolvedSample{Values: s.Value}
		for range random.IntN(6) {
			l := p.Location[random.IntN(12)]
			s.Location = append(s.Location, l)
			for _, line := range l.Line {
				resolved.Stack = append(resolved.Stack,
					Frame{line.Function.Name, line.Function.Filename, int(line.Line)})
			}
		}
		if random.IntN(3) == 0 {
			s.Label, resolved.Labels = map[string][]string{"route": {"/"}, "pool": {"db"}},
				[]Label{{"pool", "db"}, {"route", "/"}}
		}
		p.Sample, expected = append(p.Sample, s), append(expected, resolved)
	}
	return p, expected
}

func TestProfileRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for iteration := range 20 {
		source, expected := newRandomPprof(random)
		decodedProfile := mustParseProfile(t, compressRepeatedly(encodeUncompressed(t, source), iteration%3))
		var writtenData bytes.Buffer
		if err := decodedProfile.WritePprof(&writtenData); err != nil {
			t.Fatal(err)
		}
		if _, err := profile.ParseData(writtenData.Bytes()); err != nil {
			t.Fatal(err)
		}
		for _, p := range []*Profile{decodedProfile, mustParseProfile(t, writtenData.Bytes())} {
			if diff := cmp.Diff(expected, resolveSamples(p), cmpopts.EquateEmpty()); diff != "" {
				t.Fatal(diff)
			}
			if p.Default != 0 || p.Types[1] != (SampleType{"space", "bytes"}) || !p.Start.Equal(time.Unix(5, 0)) ||
				p.Duration != 2*time.Second {
				t.Fatalf("%v, default %d, from %v for %v", p.Types, p.Default, p.Start, p.Duration)
			}
			var distinct FrameTable
			for id, f := range p.Frames {
				if distinct.Intern(f) != FrameID(id) {
					t.Fatalf("%v is there twice", f)
				}
			}
		}
	}
}

func TestFrameNamesMatchPprof(t *testing.T) {
	mapping := &profile.Mapping{ID: 1, File: "/usr/lib/libc.so.6"}
	functions := []*profile.Function{{ID: 1, Name: "malloc"},
		{ID: 2, Name: "_ZN4shop4Cart3addEi", SystemName: "_ZN4shop4Cart3addEi"}}
	locations := []*profile.Location{
		{ID: 1, Line: []profile.Line{{Function: functions[0]}}},
		{ID: 2, Line: []profile.Line{{Function: functions[1]}}},
		{ID: 3, Mapping: mapping, Address: 1}, {ID: 4, Address: 2},
	}
	p := mustParseProfile(t, encodeUncompressed(t, &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "cpu"}}, DropFrames: "malloc",
		Sample:  []*profile.Sample{{Location: locations, Value: []int64{1}}},
		Mapping: []*profile.Mapping{mapping}, Function: functions, Location: locations,
	}))
	if diff := cmp.Diff([]Frame{{Function: "shop::Cart::add"}, {Function: "[libc.so.6]"}, {Function: "<unknown>"}},
		p.Stack(p.Samples[0])); diff != "" {
		t.Error(diff)
	}
}

func TestMalformedProfilesAreRejected(t *testing.T) {
	source, _ := newRandomPprof(rand.New(rand.NewPCG(6, 2)))
	validBody := encodeUncompressed(t, source)
	// One location of 4,000 inlined calls, 40,000 times over.
	inlinedLocation := &profile.Location{ID: 1, Line: make([]profile.Line, 4000)}
	for i := range inlinedLocation.Line {
		inlinedLocation.Line[i].Function = source.Function[0]
	}
	source.Location, source.Sample = []*profile.Location{inlinedLocation}, []*profile.Sample{{Value: []int64{1, 1}}}
	for range 40_000 {
		source.Sample[0].Location = append(source.Sample[0].Location, inlinedLocation)
	}
	for expected, body := range map[string][]byte{
		"not a pprof profile":                    validBody[:len(validBody)/2],
		"decompress gzip":                        compressRepeatedly(validBody, 1)[:100],
		"gzipped more than 3":                    compressRepeatedly(validBody, 4),
		"concatenated profiles":                  append(bytes.Clone(validBody), validBody...),
		"limit of 5 million":                     bytes.Repeat([]byte{fieldSample<<3 | 2, 0}, maxRecords+1),
		"limit of 128 million":                   encodeUncompressed(t, source),
		"invalid sample encoding or value count": append(bytes.Clone(validBody), fieldSample<<3|2, 0),
		`"cycles/second" line is m`:              []byte("--- mutex:\n5 1 @ 0x1\n"),
		"sampling rate is unknown":               []byte("1: 8 [1: 8] @ 0x1\n"),
	} {
		if _, err := ParseProfile(body); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// infiniteReader returns zeros indefinitely.
type infiniteReader struct{}

func (infiniteReader) Read(p []byte) (int, error) { return len(p), nil }

func TestReadAllStopsAtTheLimit(t *testing.T) {
	if _, err := ReadAll(infiniteReader{}, MaxSize); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
	if body, err := ReadAll(io.LimitReader(infiniteReader{}, 3<<20+1), 0); err != nil || len(body) != 3<<20+1 {
		t.Error(len(body), err)
	}
}

// BenchmarkParseProfile decodes the Go compiler's own CPU profile.
func BenchmarkParseProfile(b *testing.B) {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	body, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(goRoot)), "src/cmd/compile/default.pgo"))
	if err != nil {
		b.Skip(err)
	}
	body, err = Decompress(body)
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		mustParseProfile(b, body)
	}
}
