package endpoints

import "testing"

func TestSharedHandlerSamplesSkipOnlyNegligibleRoutes(t *testing.T) {
	newRoute := func(name string, count, secondsTotal float64) *Endpoint {
		traffic := &Traffic{Seconds: 10, Count: count, TimedCount: count, SecondsTotal: secondsTotal}
		return &Endpoint{Route: name, Traffic: traffic, Recent: traffic}
	}
	handler := &Endpoint{Time: []TimeShare{{Category: Database}}, sampledInFlight: 8}
	b := builder{Set: Set{All: []*Endpoint{handler}}}
	b.joinRoutes(&handlerEvidence{Endpoint: handler},
		[]*Endpoint{newRoute("/brief", 100, 0.01), newRoute("/slow", 100, 40), newRoute("/hung", 0, 0)})
	expected := map[string]bool{"/brief": false, "/slow": true, "/hung": true}
	if len(b.All) != len(expected) {
		t.Fatalf("%d endpoints, expected %d", len(b.All), len(expected))
	}
	for _, e := range b.All {
		if hasSamples := len(e.Time) > 0; hasSamples != expected[e.Route] {
			t.Errorf("%s has samples: %v, expected %v", e.Route, hasSamples, expected[e.Route])
		}
	}
}
