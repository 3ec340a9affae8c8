package main

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// timings is one route's own instrumentation, in seconds.
type timings struct {
	mu                sync.Mutex
	SecondsByCategory map[string]float64
	Durations         []float64
}

var timingsByRoute = map[string]*timings{}

// addSince adds the time since start to a category. It suits defer.
func (t *timings) addSince(category string, start time.Time) {
	t.addSeconds(category, time.Since(start).Seconds())
}

func (t *timings) addSeconds(category string, seconds float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.SecondsByCategory[category] += seconds
}

// adaptHandler times each request, and writes the response for the handler, as many services' adapters do.
func adaptHandler(pattern string, handle func(*timings) error) http.HandlerFunc {
	t := &timings{SecondsByCategory: map[string]float64{}}
	timingsByRoute[pattern] = t
	return func(w http.ResponseWriter, _ *http.Request) {
		start := time.Now()
		if err := handle(t); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.Durations = append(t.Durations, time.Since(start).Seconds())
	}
}

// serveTruth responds with each route's timings since the previous request for them.
func serveTruth(w http.ResponseWriter, _ *http.Request) {
	snapshot := map[string]*timings{}
	for route, t := range timingsByRoute {
		t.mu.Lock()
		snapshot[route] = &timings{SecondsByCategory: t.SecondsByCategory, Durations: t.Durations}
		t.SecondsByCategory, t.Durations = map[string]float64{}, nil
		t.mu.Unlock()
	}
	_ = json.NewEncoder(w).Encode(snapshot) // The client reports a truncated response.
}
