// Package waitchain words a finding's wait-for chain, so that screens and reports show the same steps.
package waitchain

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// Link is goroutines in one function, and what they wait for.
type Link struct {
	profiles.Frame
	// WaitsFor is the type of resource that the goroutines wait for.
	WaitsFor resources.Type `json:"waits_for"`
	// Goroutines is the number of goroutines.
	Goroutines int `json:"goroutines"`
	// InCycle marks the holders that wait for each other. The last of them waits for the first.
	InCycle bool `json:"in_cycle,omitempty"`

	// waiterCount is set in the first link. It counts the resource's waiters in all functions, as the summary does.
	waiterCount int
}

// ListLinks returns the chain of f, from the blocked goroutines through each holder.
func ListLinks(f diagnosis.Finding) []Link {
	var links []Link
	cycleStart := findCycleStart(f)
	for i, link := range f.Chain {
		links = append(links, Link{link.Frame, link.WaitsFor, link.Goroutines, i >= cycleStart, 0})
	}
	if len(links) > 0 && f.Resource != nil {
		links[0].waiterCount = f.Resource.WaiterCounts.Last()
	}
	return links
}

// findCycleStart returns the index in f.Chain of the first holder on a cycle, or len(f.Chain) if there is none.
func findCycleStart(f diagnosis.Finding) int {
	if f.Resource == nil || !f.Resource.Cycle || len(f.Chain) < 2 {
		return len(f.Chain)
	}
	var path []*resources.Resource
	for r := f.Resource; r != nil; r = r.Blocker {
		if index := slices.Index(path, r); index >= 0 {
			return min(index+1, len(f.Chain)-1)
		}
		path = append(path, r)
	}
	return 1
}

// Step is one line of a chain: Gutter, Prefix, the frame and Suffix, in that order.
type Step struct {
	// Gutter is three cells wide. It draws the arrows and the loop of a cycle.
	Gutter, Prefix string
	Frame          profiles.Frame
	Suffix         string
}

// ListSteps returns a step for each link and, for a cycle, a last step that leads back to its first member.
func ListSteps(links []Link) []Step {
	var steps []Step
	cycleStart := slices.IndexFunc(links, func(link Link) bool { return link.InCycle })
	for i, link := range links {
		step := Step{"↳  ", units.FormatCount(link.Goroutines, "goroutine") + " in", link.Frame,
			DescribeWait(link.WaitsFor)}
		if link.waiterCount > link.Goroutines {
			total := units.FormatCount(link.waiterCount, "goroutine")
			step.Prefix = units.FormatNumber(float64(link.Goroutines)) + " of " + total + " in"
		}
		switch {
		case i == 0:
			step.Gutter = "•  "
		case i == cycleStart:
			step.Gutter = "╭▸ "
		case link.InCycle:
			step.Gutter = "│  "
		}
		if i > 0 {
			step.Prefix = DescribeRelation(links[i-1].WaitsFor) + " " + step.Prefix
		}
		steps = append(steps, step)
	}
	if cycleStart >= 0 {
		relation := DescribeRelation(links[len(links)-1].WaitsFor)
		steps = append(steps, Step{"╰─ ", relation, links[cycleStart].Frame, "closing the cycle"})
	}
	return steps
}

// DescribeRelation returns the words that lead from a resource of the type to its holder.
func DescribeRelation(resourceType resources.Type) string {
	if CanBeHeld(resourceType) {
		return "held by"
	}
	return "blocked by"
}

var waitDescriptions = map[resources.Type]string{
	resources.CPU:         "running",
	resources.Timer:       "sleeping",
	resources.Peer:        "waiting for a remote peer",
	resources.Resolver:    "waiting for DNS",
	resources.File:        "waiting for file I/O",
	resources.WaitGroup:   "waiting for a WaitGroup",
	resources.Cond:        "waiting for a sync.Cond",
	resources.RateLimiter: "waiting for a rate limiter",
}

// DescribeWait returns the state of a goroutine that waits for the type, such as "waiting for a mutex".
func DescribeWait(resourceType resources.Type) string {
	return cmp.Or(waitDescriptions[resourceType], "waiting for a "+string(resourceType))
}

// CanBeHeld reports whether goroutines acquire and release resources of the type.
func CanBeHeld(resourceType resources.Type) bool {
	return slices.Contains([]resources.Type{resources.Mutex, resources.Pool, resources.Semaphore}, resourceType)
}
