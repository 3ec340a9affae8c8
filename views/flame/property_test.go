package flame

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
)

func generateStackCounts(r *rand.Rand, names []string) stackCounts {
	l := stackCounts{}
	for range 1 + r.IntN(150) {
		calls := make([]string, 1+r.IntN(1+r.IntN(40)))
		for i := range calls {
			calls[i] = names[r.IntN(1+r.IntN(len(names)))]
		}
		l[strings.Join(calls, ";")] = 1 << r.IntN(12)
	}
	return l
}

func TestBoxesAreProportionalAndNested(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		names := strings.Fields("a b c d e f g")
		options := profiles.TreeOptions{}
		if seed%3 == 0 {
			options.Base = generateStackCounts(r, names).buildProfile(0)
		}
		l := layout{root: generateStackCounts(r, names).buildProfile(0).BuildCallTree(options), width: 1 + r.IntN(300),
			order: seed%2 == 0}
		parents := map[*profiles.Node]box{l.root: l.getRow(0)[0]}
		for depth := 1; len(l.getRow(depth)) > 0; depth++ {
			endX := 0
			for i, b := range l.getRow(depth) {
				parent, exactWidth := parents[b.node.Parent],
					getCombinedWeight(b.node)/getCombinedWeight(l.root)*float64(l.width)
				if b.w < 1 || b.x < max(endX, parent.x) || b.x+b.w > parent.x+parent.w ||
					b.hiddenCount == 0 && math.Abs(float64(b.w)-exactWidth) > 1 {
					t.Fatalf("seed %d: %+v should be %.2f wide, after %d and inside %+v", seed, b, exactWidth, endX,
						parent)
				}
				if foundDepth, foundIndex := l.findBox(b.node); foundDepth != depth || foundIndex != i {
					t.Fatalf("seed %d: box %d of row %d is found at %d of row %d", seed, i, depth, foundIndex,
						foundDepth)
				}
				endX, parents[b.node] = b.x+b.w, b
			}
		}
	}
}

func TestRandomKeysWithControlCharacters(t *testing.T) {
	names := []string{
		"main.work", "main.\x1b[2J\x1b]0;title\a", "pkg.(*宽字符).方法", "a/b.[", "\u202eevil.fn", "line\nbreak.f",
		"\xff\xfe", ".", ").",
		"main." + strings.Repeat("long", 200), "runtime.mallocgc",
	}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			b := newHarness(t, generateStackCounts(r, names), nil)
			for step := range 400 {
				switch r.IntN(40) {
				case 0:
					b.addProfile([]string{"shop", "shop-2"}[r.IntN(2)], 3+step, []event.Probe{event.CPU, event.Mutex,
						event.Heap}[r.IntN(3)], generateStackCounts(r, names).buildProfile(time.Second))
				case 1:
					b.Compare([]string{"shop", ""}[r.IntN(2)])
				case 2:
					b.screen.selectKind(cpu)
				default:
					b.SendRandomInput(r)
				}
				// Half the time, the next key comes before the background work is done.
				b.Draw()
				if r.IntN(2) == 0 {
					b.Text()
				}
				b.screen.ListProbeRequests(b.ViewContext)
				if text := b.Surface.Text(); strings.ContainsFunc(text,
					func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }) {
					t.Fatalf("step %d drew %q", step, text)
				}
			}
		})
	}
}
