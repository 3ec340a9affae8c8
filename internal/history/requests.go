package history

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/stacks"
)

// RequestSample is the requests in flight in one goroutine profile, or in several that were merged.
type RequestSample struct {
	Stamp
	ProfileCount int
	Groups       []RequestGroup
}

// RequestGroup is the requests that were seen doing one thing.
type RequestGroup struct {
	RequestState
	// Count is fractional where a request's time is divided among its child goroutines.
	Count float64
}

// RequestState is what a request is doing.
type RequestState struct {
	// Request is the stack of the goroutine that serves it. Active is the same, or that of a child that it waits for.
	Request, ActiveStack *stacks.Stack
	// RouteLabel is the most common route in the goroutines' pprof labels. It may be empty.
	RouteLabel string
}

// routeLabelKeys are the pprof labels in which middleware and tracing libraries put a route.
var routeLabelKeys = []string{"route", "http.route", "http_route", "endpoint", "trace endpoint", "handler", "pattern"}

// maxRetainedRequestGroups bounds the request samples of a target to about 4 MiB.
const maxRetainedRequestGroups = 100_000

func (t *target) addRequestSample(groups []Group) {
	sample := RequestSample{Stamp: t.now, ProfileCount: 1, Groups: listRequestGroups(groups)}
	retention := t.scaleRetention(240, 60).LimitBySize(len(sample.Groups), maxRetainedRequestGroups)
	t.requests = timeseries.Append(t.requests, sample, retention, mergeRequestSamples)
}

// listRequestGroups divides each request that waits for child goroutines equally among them.
func listRequestGroups(groups []Group) (requests []RequestGroup) {
	// maxChildStacks bounds the product of parent and child stacks.
	const maxChildStacks = 16
	parents := stacks.Parents{}
	for _, g := range groups {
		parents.Add(g.Stack)
	}
	childrenByParent, childCounts := map[string][]Group{}, map[string]int{}
	for _, g := range groups {
		parent := parents.FindParent(g.Stack)
		// A child that waits on a channel is a closer or an idle worker, and not what the request waits for.
		if parent != "" && g.Stack.Wait != stacks.OnChannel && len(childrenByParent[parent]) < maxChildStacks {
			childrenByParent[parent] = append(childrenByParent[parent], g)
			childCounts[parent] += g.Count
		}
	}
	for _, g := range groups {
		if !g.Stack.Serving {
			continue
		}
		state, parent := RequestState{g.Stack, g.Stack, findRouteLabel(g)}, g.Stack.Caller.Function
		if !g.Stack.WaitsForGoroutines() || childCounts[parent] == 0 {
			requests = append(requests, RequestGroup{state, float64(g.Count)})
			continue
		}
		for _, child := range childrenByParent[parent] {
			state.ActiveStack = child.Stack
			requests = append(requests,
				RequestGroup{state, float64(g.Count*child.Count) / float64(childCounts[parent])})
		}
	}
	return requests
}

func findRouteLabel(g Group) string {
	for _, label := range g.Labels {
		if slices.Contains(routeLabelKeys, label.Key) {
			return label.Value
		}
	}
	return ""
}

// mergeRequestSamples adds two samples. It keeps the later one alone if the sum would be large, which leaves the
// means unbiased.
func mergeRequestSamples(earlier, later RequestSample) RequestSample {
	const maxMergedGroups = 256
	mergedSample := RequestSample{Stamp: later.Stamp, ProfileCount: earlier.ProfileCount + later.ProfileCount}
	indexes := map[RequestState]int{}
	for _, g := range slices.Concat(earlier.Groups, later.Groups) {
		if index, isListed := indexes[g.RequestState]; isListed {
			mergedSample.Groups[index].Count += g.Count
			continue
		}
		indexes[g.RequestState] = len(mergedSample.Groups)
		mergedSample.Groups = append(mergedSample.Groups, g)
	}
	if earlier.Run != later.Run || len(mergedSample.Groups) > maxMergedGroups {
		return later
	}
	return mergedSample
}

// RequestSamples lists the samples of this run from the last window.
func (s *Snapshot) RequestSamples(window time.Duration) []RequestSample {
	return selectWindow(s, s.requests, window)
}
