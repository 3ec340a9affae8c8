package endpoints

import (
	"testing"

	"github.com/workbench/workbench/profiles/metrics"
)

func TestSummaryHidesLatencyOfStalledEndpoint(t *testing.T) {
	traffic := &Traffic{Requests: metrics.Requests{Count: 100, TimedCount: 100, SecondsTotal: 4.45}, Seconds: 30}
	for inFlight, expected := range map[float64]Summary{
		0.2: {Rate: "3.3", Slowdown: "45x", InFlight: "0.1"},
		18:  {Rate: "3.3", P99: "stalled", InFlight: "18.0"},
	} {
		e := Endpoint{
			Kind: Request, Traffic: traffic, Recent: traffic, Baseline: &Baseline{MeanLatency: 0.000998},
			Time: []TimeShare{{}}, sampledInFlight: inFlight,
		}
		if actual := e.Summarize(); actual != expected {
			t.Errorf("with %v requests in flight the summary is %+v, expected %+v", inFlight, actual, expected)
		}
	}
}
