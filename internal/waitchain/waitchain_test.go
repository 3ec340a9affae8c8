package waitchain

import (
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles"
)

func TestFirstStepCountsAllWaiters(t *testing.T) {
	for waiterCount, expected := range map[int]string{24: "24 goroutines in", 50: "24 of 50 goroutines in"} {
		f := diagnosis.Finding{
			Resource: &resources.Resource{WaiterCounts: resources.Counts{waiterCount}},
			Chain:    []resources.Link{{Goroutines: 24, WaitsFor: resources.Mutex}},
		}
		if actual := ListSteps(ListLinks(f))[0].Prefix; actual != expected {
			t.Errorf("with %d waiters the prefix is %q, expected %q", waiterCount, actual, expected)
		}
	}
}

func TestCycleLeadsBackToItsFirstMember(t *testing.T) {
	entry, first, second := &resources.Resource{Cycle: true}, &resources.Resource{}, &resources.Resource{}
	entry.Blocker, first.Blocker, second.Blocker = first, second, first
	f := diagnosis.Finding{Resource: entry}
	for _, name := range []string{"request", "outer", "a", "b"} {
		f.Chain = append(f.Chain, resources.Link{Frame: profiles.Frame{Function: name}, WaitsFor: resources.Mutex})
	}
	for isCycle, expected := range map[bool]string{true: "•  request↳  outer╭▸ a│  b╰─ a",
		false: "•  request↳  outer↳  a↳  b"} {
		entry.Cycle = isCycle
		var actual strings.Builder
		for _, step := range ListSteps(ListLinks(f)) {
			actual.WriteString(step.Gutter + step.Frame.Function)
		}
		if actual.String() != expected {
			t.Errorf("cycle=%t: steps are %q, expected %q", isCycle, actual.String(), expected)
		}
	}
}
