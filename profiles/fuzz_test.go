package profiles

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
)

// CheckOperations runs every profile operation on p and checks its invariants.
func CheckOperations(t *testing.T, p *Profile) {
	for _, s := range p.Samples {
		if len(s.Values) != len(p.Types) {
			t.Fatalf("a sample has %d values for %d types", len(s.Values), len(p.Types))
		}
	}
	p.ListFunctionCosts(p.Default)
	if emptyDiff, err := Diff(p, p); err != nil || len(emptyDiff.Samples) > 0 {
		t.Fatalf("a profile differs from itself: %v", err)
	}
	var svg bytes.Buffer
	if err := p.WriteFolded(io.Discard, p.Default); err != nil {
		t.Fatal(err)
	}
	if err := p.BuildCallTree(TreeOptions{Column: p.Default}).WriteSVG(&svg,
		SVGOptions{Type: p.Types[p.Default]}); err != nil {
		t.Fatal(err)
	}
	countSVGElements(t, &svg)
}

func FuzzParseProfile(f *testing.F) {
	source, _ := newRandomPprof(rand.New(rand.NewPCG(6, 6)))
	source.Sample = source.Sample[:3]
	f.Add(encodeUncompressed(f, source))
	f.Add([]byte(goroutineText))
	f.Add([]byte("heap profile: 1: 8 [2: 16] @ heap/1048576\n1: 8 [2: 16] @ 0x1\n#\t0x1\tmain.f+0x1\tf.go:1\n"))
	f.Add([]byte("--- mutex:\ncycles/second=1000\nsampling period=1\n5 1 @ 0x1\n#\t0x1\tmain.f+0x1\tf.go:1\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if p, err := ParseProfile(body); err == nil {
			CheckOperations(t, p)
		}
	})
}

func FuzzParseFolded(f *testing.F) {
	f.Add([]byte("# note\na;b c;d 1\r\na -2\njunk\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if p, err := ParseFolded(body); err == nil {
			CheckOperations(t, p)
		}
	})
}
