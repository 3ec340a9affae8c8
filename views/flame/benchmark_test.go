package flame

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
)

// buildLargeProfile is a CPU profile of 20,000 functions, in which each calls a few others, some far more than the
// rest.
func buildLargeProfile(seed uint64, sampleCount int) *profiles.Profile {
	const functionCount = 20_000
	r, p := rand.New(rand.NewPCG(seed, 0)), stackCounts{}.buildProfile(30*time.Second)
	for i := range functionCount {
		pkg := []string{"main", "net/http", "runtime", fmt.Sprint("example.com/shop/part", i%200)}[i%4]
		p.Frames = append(p.Frames, profiles.Frame{Function: fmt.Sprintf("%s.(*Type%d).method%d", pkg, i%97, i),
			File: pkg + "/file.go", Line: i})
	}
	for range sampleCount {
		stack, function := make([]profiles.FrameID, 10+r.IntN(50)), 0
		for depth := range stack {
			function = (function*31 + 7 + int(r.ExpFloat64()*0.6)*977) % functionCount
			stack[len(stack)-1-depth] = profiles.FrameID(function)
		}
		count := 1 + r.Int64N(3)
		labels := []profiles.Label{{Key: "route", Value: fmt.Sprint("/", r.IntN(20))}}
		p.Samples = append(p.Samples,
			profiles.Sample{Stack: stack, Values: []int64{count, count * 1e7}, Labels: labels})
	}
	return p
}

func countNodes(n *profiles.Node) int {
	count := 1
	for _, child := range n.Children() {
		count += countNodes(child)
	}
	return count
}

// BenchmarkFlameKeys presses every key of the screen on a graph of over a million nodes.
func BenchmarkFlameKeys(b *testing.B) {
	const sampleCount = 75_000
	p := buildLargeProfile(1, sampleCount)
	nodeCount := countNodes(p.BuildCallTree(profiles.TreeOptions{}))
	screen := newHarness(b, shopStacks, nil)
	screen.addProfile("shop", 100, event.CPU, buildLargeProfile(2, sampleCount))
	screen.Compare("shop")
	screen.addProfile("shop", 200, event.CPU, p)
	screen.MeasureKeys(b, strings.Fields(`
		j j l enter J l l h enter ctrl+d ctrl+u k esc esc g O O c
		/ 1 7 enter n n n N esc r
		j j f j enter k k k esc esc S n enter esc esc
		v G O j enter esc v i j l enter i o o m m L j enter r
		d j l enter = = v v d w esc p esc x esc > < r`))
	b.ReportMetric(float64(nodeCount), "nodes")
}
