package profiles

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var recursiveFunctions = []string{"main.a", "main.b", "main.c", "fmt.Sprint", "runtime.mallocgc", "net/http.serve"}

// forEachRecursiveProfile runs a check on seeded profiles of a few functions that call each other and themselves.
func forEachRecursiveProfile(t *testing.T, check func(t *testing.T, p *Profile)) {
	for seed := range uint64(60) {
		r, b := rand.New(rand.NewPCG(seed, 1)), newProfileBuilder(SampleType{"cpu", "nanoseconds"})
		for range 1 + r.IntN(120) {
			stack := make([]FrameID, 1+r.IntN(7))
			for i := range stack {
				stack[i] = b.Intern(Frame{recursiveFunctions[r.IntN(len(recursiveFunctions))], "x.go", 1 + r.IntN(3)})
			}
			var labels []Label
			if r.IntN(3) > 0 {
				labels = []Label{{"route", fmt.Sprint("/", r.IntN(3))}}
			}
			b.addSample(stack, labels, 1+r.Int64N(50))
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { check(t, b.buildProfile()) })
	}
}

func sumMatchingSamples(p *Profile, predicate func(stack []Frame) bool) int64 {
	return p.FilterSamples(func(s Sample) bool { return predicate(p.Stack(s)) }).Total(0)
}

func TestCallerAndCalleeTotalsEqualCumulativeCost(t *testing.T) {
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		for _, cost := range p.ListFunctionCosts(0) {
			callers, callees := p.SplitAtFunction(cost.Frame.Function)
			for _, root := range []*Node{callers.BuildCallTree(TreeOptions{Inverted: true}),
				callees.BuildCallTree(TreeOptions{})} {
				if n := root.FindChild(cost.Frame.Function); len(root.Children()) != 1 || n == nil ||
					n.Total != cost.Cum {
					t.Fatalf("%s costs %d, but its tree is %+v", cost.Frame.Function, cost.Cum, root)
				}
			}
		}
	})
}

func TestInvertedRootsHaveFlatCosts(t *testing.T) {
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		root := p.InvertStacks().BuildCallTree(TreeOptions{})
		for _, cost := range p.ListFunctionCosts(0) {
			if n := root.FindChild(cost.Frame.Function); cost.Flat > 0 && n.Total != cost.Flat {
				t.Fatalf("%s has %d at the top, and a flat cost of %d", cost.Frame.Function, n.Total, cost.Flat)
			}
		}
	})
}

func TestApplicationFilterPreservesCosts(t *testing.T) {
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		expected, actual := map[string]int64{}, map[string]int64{}
		for _, cost := range p.ListFunctionCosts(0) {
			if strings.HasPrefix(cost.Frame.Function, "main.") {
				expected[cost.Frame.Function] = cost.Cum
			}
		}
		applicationProfile := p.FilterApplicationFrames()
		for _, cost := range applicationProfile.ListFunctionCosts(0) {
			actual[cost.Frame.Function] = cost.Cum
		}
		delete(actual, libraryFrameName)
		if applicationProfile.Total(0) != p.Total(0) || !cmp.Equal(actual, expected) {
			t.Fatalf("total %d, expected %d\n%s", applicationProfile.Total(0), p.Total(0), cmp.Diff(expected, actual))
		}
	})
}

func TestApplicationFilterOnModuleCacheBuild(t *testing.T) {
	b := newProfileBuilder(SampleType{"cpu", "nanoseconds"})
	b.addSample([]FrameID{
		b.Intern(Frame{Function: "runtime.memmove"}),
		b.Intern(Frame{Function: "example.com/db/store.Put", File: "example.com/db@v1.0.0/store/put.go"}),
		b.Intern(Frame{Function: "main.run", File: "example.com/db@v1.0.0/main.go"}),
	}, nil, 5)
	if top := b.buildProfile().FilterApplicationFrames().ListFunctionCosts(0); len(top) != 2 ||
		top[0].Frame.ShortName() != "store.Put" || top[0].Flat != 5 {
		t.Errorf("got %+v, expected store.Put to have the flat cost", top)
	}
}

func TestGroupsAndFiltersAgreeWithTheLabelCosts(t *testing.T) {
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		root, rest := p.GroupByLabel("route").BuildCallTree(TreeOptions{}), p.Total(0)
		for _, l := range p.ListLabelCosts(0) {
			if group, filteredTotal := root.FindChild("[route="+l.Value+"]").Total,
				p.FilterByLabel(l.Label).Total(0); group != l.Total || filteredTotal != l.Total {
				t.Fatalf("%+v: its group has %d and its filter %d", l, group, filteredTotal)
			}
			rest -= l.Total
		}
		if rest > 0 && root.FindChild("[no route]").Total != rest {
			t.Fatalf("the unlabelled group does not hold %d", rest)
		}
	})
}

func TestSearchCountsEachSampleOnce(t *testing.T) {
	pattern := regexp.MustCompile(`main\.[ab]`)
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		expected := sumMatchingSamples(p, func(stack []Frame) bool {
			return slices.ContainsFunc(stack, func(f Frame) bool { return pattern.MatchString(f.Function) })
		})
		found, root := p.SearchFunctions(0, pattern), p.BuildCallTree(TreeOptions{})
		root.PrebuildNodes()
		var sum int64
		last := int64(math.MaxInt64)
		for _, path := range found.Paths {
			n := root.FollowPath(path)
			if !slices.Equal(n.Path(), path) || !found.Functions[n.Frame.Function] || n.Total > last ||
				p.FilterByPath(path).Total(0) != n.Total {
				t.Fatalf("%v leads to %v with %d, after %d", path, n.Path(), n.Total, last)
			}
			sum, last = sum+n.Total, n.Total
		}
		if found.Total != expected || sum != expected {
			t.Fatalf("total %d, places add up to %d, expected %d", found.Total, sum, expected)
		}
	})
}

func TestLinesCountRecursionOnce(t *testing.T) {
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		for _, line := range p.ListLineCosts(0, "main.a") {
			flat := sumMatchingSamples(p, func(stack []Frame) bool { return stack[0] == line.Frame })
			cum := sumMatchingSamples(p, func(stack []Frame) bool { return slices.Contains(stack, line.Frame) })
			if line.Flat != flat || line.Cum != cum || (line.Callee.Function == "") != (flat == cum) {
				t.Fatalf("got %+v, expected flat %d and cumulative %d", line, flat, cum)
			}
		}
	})
}

func TestScalingPreservesTotal(t *testing.T) {
	forEachRecursiveProfile(t, func(t *testing.T, p *Profile) {
		before := p.Total(0)
		for _, factor := range []float64{0.013, 1, 2.5} {
			if actual, expected := p.ScaleValues(factor).Total(0),
				float64(before)*factor; math.Abs(float64(actual)-expected) > 0.51 || p.Total(0) != before {
				t.Fatalf("%d times %v gave %d", before, factor, actual)
			}
		}
	})
}
