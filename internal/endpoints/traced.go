package endpoints

import (
	"time"

	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles/exectrace"
)

// TracedRequest is a request, with the arrival time of the trace that has it.
type TracedRequest struct {
	*exectrace.Request
	TraceAt time.Time
	// weight is the inverse of the probability that a request of this duration fits in the trace.
	weight float64
}

// Traced summarizes an endpoint's requests in the recent execution traces. Traces are short, so long requests are
// seen only in part.
type Traced struct {
	// Requests lists all of them, and CompleteCount counts those that began and ended within a trace.
	Requests      []TracedRequest
	CompleteCount int
	// MedianDuration and MeanDuration are those of the complete requests, and 0 if there are none. The mean corrects
	// for long requests fitting in a trace less often.
	MedianDuration, MeanDuration time.Duration
	// MedianRoundTrips is that of the complete requests. If there are none, it is a lower bound.
	MedianRoundTrips float64
	SlowestRequest   TracedRequest
}

func (b *builder) addTracedRequests() {
	for _, trace := range b.traces {
		for i, request := range trace.Requests {
			if h := b.findEvidence(request.Stack); h != nil {
				const minProbability = 0.1
				weight := 1 / max(minProbability, 1-request.Duration.Seconds()/trace.Duration.Seconds())
				h.requests = append(h.requests, TracedRequest{&trace.Requests[i], trace.At, weight})
			}
		}
	}
}

// summarizeRequests returns nil for no requests.
func summarizeRequests(requests []TracedRequest) *Traced {
	if len(requests) == 0 {
		return nil
	}
	// maxMedianSamples bounds the sorting. The newest requests are used.
	const maxMedianSamples = 200
	t := &Traced{Requests: requests, SlowestRequest: requests[0]}
	var durations, roundTrips []float64
	var totalWeight, weightedDuration float64
	for i := len(requests) - 1; i >= 0; i-- {
		request := requests[i]
		if request.Duration > t.SlowestRequest.Duration {
			t.SlowestRequest = request
		}
		if request.IsComplete {
			t.CompleteCount++
			totalWeight += request.weight
			weightedDuration += request.weight * float64(request.Duration)
		}
		if request.IsComplete && len(durations) < maxMedianSamples {
			durations, roundTrips = append(durations, float64(request.Duration)),
				append(roundTrips, float64(request.RoundTripCount))
		}
	}
	t.MedianRoundTrips = float64(t.SlowestRequest.RoundTripCount)
	if t.CompleteCount > 0 {
		t.MeanDuration = time.Duration(weightedDuration / totalWeight)
		t.MedianDuration, t.MedianRoundTrips = time.Duration(stats.Median(durations)), stats.Median(roundTrips)
	}
	return t
}
