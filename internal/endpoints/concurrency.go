package endpoints

import (
	"cmp"
	"math"
	"slices"
)

const (
	// minJoinSamples is the fewest samples of a handler whose mean can be matched with a route's.
	minJoinSamples = 6
	// modelError is the relative error from time in middleware and from the bias of profiles and traces.
	modelError = 0.1
	// A pair is joined if its mismatch is at most maxMismatch, three standard deviations, and that of every rival
	// pair exceeds it by minMargin, which makes the rival 20 times less likely.
	maxMismatch = 9
	minMargin   = 6
)

// candidate is a route that may be served by a handler.
type candidate struct {
	handler *handlerEvidence
	route   *Endpoint
	// mismatch is a sum of squared standard deviations.
	mismatch float64
}

// joinByConcurrency joins each route and handler that match each other far better than either matches another. It
// returns the remaining routes.
func (b *builder) joinByConcurrency(routes []*Endpoint) []*Endpoint {
	var candidates []candidate
	for _, h := range b.evidenceByKey {
		for _, route := range routes {
			if h.Route != "" || h.Kind == Middleware || len(h.Time) == 0 || route.Join != "" ||
				route.Traffic.SecondsTotal == 0 {
				continue
			}
			if c := (candidate{h, route, measureMismatch(h, route)}); c.mismatch <= maxMismatch+minMargin {
				candidates = append(candidates, c)
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.mismatch, b.mismatch), cmp.Compare(a.handler.key, b.handler.key),
			cmp.Compare(a.route.Route, b.route.Route))
	})
	// Each join removes rivals, which may decide another pair.
	for index := findDecidedPair(candidates); index >= 0; index = findDecidedPair(candidates) {
		joinedCandidate := candidates[index]
		joinedCandidate.route.Join = JoinedByConcurrency
		b.joinRoutes(joinedCandidate.handler, []*Endpoint{joinedCandidate.route})
		candidates = slices.DeleteFunc(candidates, joinedCandidate.overlapsCandidate)
	}
	for _, c := range candidates {
		if c.route.ClosestHandler == nil && c.mismatch <= maxMismatch {
			c.route.ClosestHandler = c.handler.Endpoint
		}
	}
	return slices.DeleteFunc(routes, func(route *Endpoint) bool { return route.Join == JoinedByConcurrency })
}

func (c candidate) overlapsCandidate(other candidate) bool {
	return c.handler == other.handler || c.route == other.route
}

// findDecidedPair returns the index of the first candidate that has no close rival, or -1.
func findDecidedPair(candidates []candidate) int {
	return slices.IndexFunc(candidates, func(c candidate) bool {
		isCloseRival := func(other candidate) bool {
			return other != c && c.overlapsCandidate(other) && other.mismatch < c.mismatch+minMargin
		}
		return c.mismatch <= maxMismatch && c.handler.TimeSampleCount() >= minJoinSamples &&
			!slices.ContainsFunc(candidates, isCloseRival)
	})
}

// measureMismatch compares a handler's requests in flight with a route's, and its traced durations if there are any.
func measureMismatch(h *handlerEvidence, route *Endpoint) float64 {
	// maxTracedLatency, in seconds, is the longest mean at which a trace of 250 ms holds typical requests whole.
	const maxTracedLatency = 0.1
	// minRecentRequests excludes a few long requests, whose time is counted in bursts as they end.
	const minRecentRequests = 30
	recent := route.Traffic
	if route.Recent != nil && route.Recent.Count >= minRecentRequests {
		recent = route.Recent
	}
	mismatch := measureDeviation(h.sampledInFlight, h.TimeSampleCount(), route.Traffic.Concurrency(),
		recent.Concurrency())
	if h.Traced != nil && h.Traced.CompleteCount >= minJoinSamples {
		latency, recentLatency := min(maxTracedLatency, route.Traffic.MeanLatency()),
			min(maxTracedLatency, recent.MeanLatency())
		mismatch += measureDeviation(min(maxTracedLatency, h.Traced.MeanDuration.Seconds()), h.Traced.CompleteCount,
			latency, recentLatency)
	}
	return mismatch
}

// measureDeviation returns the squared standard deviations from an estimate to the range of two counted values. After a
// change, more frequent sampling weights the estimate towards the recent value, so any between the two is a match.
func measureDeviation(estimate float64, sampleCount int, overallInFlight, recent float64) float64 {
	minDistance := min(max(estimate, min(overallInFlight, recent)), max(overallInFlight, recent))
	logRatio := math.Log(estimate / minDistance)
	return logRatio * logRatio / (1/float64(max(1, sampleCount)) + modelError*modelError)
}
