package profiles

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustParseFolded(t testing.TB, text string) *Profile {
	t.Helper()
	p, err := ParseFolded([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func formatFolded(t testing.TB, p *Profile, column int) string {
	t.Helper()
	var output strings.Builder
	if err := p.WriteFolded(&output, column); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func newRandomProfile(t *testing.T, random *rand.Rand) *Profile {
	source, _ := newRandomPprof(random)
	return mustParseProfile(t, encodeUncompressed(t, source))
}

func TestTopCountsRecursionOnce(t *testing.T) {
	expected := []FunctionCost{{Frame{Function: "c"}, -7, -7}, {Frame{Function: "a"}, 3, -2},
		{Frame{Function: "b"}, 2, 5}}
	if diff := cmp.Diff(expected,
		mustParseFolded(t, "a;b;a 3\na;b 2\na;c -7\nd 0\n").ListFunctionCosts(0)); diff != "" {
		t.Error(diff)
	}
}

func TestDiffUndoesMerge(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 3))
	for range 30 {
		a, b := newRandomProfile(t, random), newRandomProfile(t, random)
		mergedProfile, err := Merge(a, b)
		if err != nil || mergedProfile.Duration != a.Duration+b.Duration || mergedProfile.Default != a.Default {
			t.Fatal(mergedProfile, err)
		}
		restoredProfile, _ := Diff(b, mergedProfile)
		if diff := cmp.Diff(formatFolded(t, a, 1), formatFolded(t, restoredProfile, 1)); diff != "" {
			t.Fatal(diff)
		}
		if emptyDiff, _ := Diff(a, restoredProfile); len(emptyDiff.Samples) > 0 {
			t.Fatalf("%d samples differ", len(emptyDiff.Samples))
		}
	}
}

func TestMergeMatchesSampleTypesByName(t *testing.T) {
	cpu, count := SampleType{"cpu", "nanoseconds"}, SampleType{"samples", "count"}
	twoTypeProfile := &Profile{Types: []SampleType{cpu, count}, Frames: []Frame{{Function: "a"}},
		Samples: []Sample{{Stack: []FrameID{0}, Values: []int64{90, 9}}}}
	mergedProfile, err := Merge(twoTypeProfile, mustParseFolded(t, "a 1"))
	if err != nil || !slices.Equal(mergedProfile.Types, []SampleType{count}) ||
		formatFolded(t, mergedProfile, 0) != "a 10\n" {
		t.Error(mergedProfile, err)
	}
	if _, err := Merge(mergedProfile, &Profile{Types: []SampleType{cpu}}); err == nil ||
		!strings.Contains(err.Error(), "one has samples, another cpu") {
		t.Error(err)
	}
}

// sumPathSamples sums, by linear scan, the samples that pass through path.
func sumPathSamples(p *Profile, inverted bool, path []string) (total, self, weight int64) {
	for _, s := range p.Samples {
		stack := p.Stack(s)
		if !inverted {
			slices.Reverse(stack)
		}
		if len(stack) >= len(path) &&
			slices.EqualFunc(stack[:len(path)], path, func(f Frame, name string) bool { return f.Function == name }) {
			total, weight = total+s.Values[1], weight+abs(s.Values[1])
			if len(stack) == len(path) {
				self += s.Values[1]
			}
		}
	}
	return total, self, weight
}

func TestCallTreeAgreesWithItsSamples(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 4))
	for iteration := range 6 {
		p, base, inverted := newRandomProfile(t, random), newRandomProfile(t, random), iteration%2 == 0
		var checkNode func(n *Node, path []string)
		checkNode = func(n *Node, path []string) {
			total, self, weight := sumPathSamples(p, inverted, path)
			baseTotal, baseSelf, _ := sumPathSamples(base, inverted, path)
			if n.Total != total || n.Self != self || n.Weight != weight || n.Base != baseTotal ||
				n.BaseSelf != baseSelf {
				t.Fatalf("%v: %+v", path, n)
			}
			for _, child := range n.Children() {
				if child.Parent != n || n.FindChild(child.Frame.Function) != child {
					t.Fatalf("%v: cannot find %s", path, child.Frame.Function)
				}
				checkNode(child, append(path, child.Frame.Function))
				self, baseSelf = self+child.Total, baseSelf+child.Base
			}
			if self != total || baseSelf != baseTotal {
				t.Fatalf("%v: the children do not add up", path)
			}
		}
		checkNode(p.BuildCallTree(TreeOptions{Column: 1, Inverted: inverted, Base: base}), nil)
	}
}

func TestParseFolded(t *testing.T) {
	p := mustParseFolded(t, "# made by hand\r\nmain;run (a.py:3)\t2\r\n\r\n main ; run (a.py:3) 3 \r\nmain 1,000\r\nmain 1")
	if actual := formatFolded(t, p, 0); actual != "main 1\nmain;run (a.py:3) 5\n" ||
		!slices.Equal(p.Warnings, []string{"line 5: expected a stack and an integer count"}) {
		t.Errorf("%q, lost %q", actual, p.Warnings)
	}
	for _, plainText := range []string{"served request 1\nserved request 2\n", "a;b 1\nhello\nworld\n", "42\n"} {
		if _, err := ParseFolded([]byte(plainText)); !errors.Is(err, ErrNotFolded) {
			t.Errorf("%q: %v", plainText, err)
		}
	}
	for _, text := range []string{"a;b 1.5\n", "a;b 1\na;c 2\na;d 0.25\n", "a;b 1e6\n"} {
		_, err := ParseFolded([]byte(text))
		if err == nil || !strings.Contains(err.Error(), "is not an integer") {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := ParseFolded([]byte("a;b 1 2\na 3 4\n")); err == nil || !strings.Contains(err.Error(), "two counts") {
		t.Error(err)
	}
}

func TestFunctionNamesAreEscaped(t *testing.T) {
	p := mustParseFolded(t, "a;b 1")
	p.Frames[0].Function = "x;y 7\n</text><script>alert(1)</script>&\x1b\xff"
	if actual := formatFolded(t, p, 0); strings.Count(actual, "\n") != 1 || strings.Count(actual, ";") != 1 ||
		strings.Contains(actual, "\x1b") {
		t.Errorf("folded: %q", actual)
	}
	var svg bytes.Buffer
	injectedText := p.Frames[0].Function
	if err := p.BuildCallTree(TreeOptions{}).WriteSVG(&svg,
		SVGOptions{Title: injectedText, Type: SampleType{injectedText, injectedText}}); err != nil {
		t.Fatal(err)
	}
	if actual := countSVGElements(t, &svg); !cmp.Equal(actual,
		map[string]int{"svg": 1, "rect": 4, "text": 5, "g": 3, "title": 3}) {
		t.Error(actual)
	}
}

func countSVGElements(t testing.TB, svg io.Reader) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for decoder := xml.NewDecoder(svg); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return counts
		} else if err != nil {
			t.Fatal(err)
		}
		if start, ok := token.(xml.StartElement); ok {
			counts[start.Name.Local]++
		}
	}
}

func TestSVGColors(t *testing.T) {
	getFillColor := func(p, base *Profile, function string) string {
		d := flameRenderer{Difference: base != nil}
		return d.getFillColor(p.BuildCallTree(TreeOptions{Base: base}).FindChild(function))
	}
	before, after := mustParseFolded(t, "shop.a 5\nshop.b 5\nfmt.c 1"),
		mustParseFolded(t, "fmt.c 1\nshop.b 1\nshop.a 9")
	if a, b, c := getFillColor(before, nil, "shop.a"), getFillColor(after, nil, "shop.b"),
		getFillColor(after, nil, "fmt.c"); a != b || a == c {
		t.Errorf("by package: %s, %s, %s", a, b, c)
	}
	increased, decreased, unchanged := getFillColor(after, before, "shop.a"), getFillColor(after, before, "shop.b"),
		getFillColor(after, before, "fmt.c")
	if !strings.HasPrefix(increased, "hsl(4,85%") || !strings.HasPrefix(decreased, "hsl(215,85%") ||
		!strings.Contains(unchanged, ",0%,") {
		t.Errorf("by change: %s, %s, %s", increased, decreased, unchanged)
	}
}
