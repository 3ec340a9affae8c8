package loadgen

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxMeasurementDuration = 10 * time.Minute
	// The rate stays within these multiples of the scenario's own.
	minRateScale, maxRateScale = 0.05, 4
)

// Measurement is what the customers saw of the requests that ended during an interval.
type Measurement struct {
	OfferedRate  float64       `json:"offered_per_second"`
	Throughput   float64       `json:"answered_per_second"`
	P50          time.Duration `json:"p50_nanoseconds,omitempty"` // 0 when nothing was answered
	P99          time.Duration `json:"p99_nanoseconds,omitempty"`
	Errors       int           `json:"errors"`
	DroppedCount int           `json:"dropped"` // arrivals that found every client waiting
}

// window collects outcomes for one measurement.
type window struct {
	latencies                []time.Duration
	errorCount, droppedCount int
}

func (w *window) addResult(latency time.Duration, ok bool) {
	if ok {
		w.latencies = append(w.latencies, latency)
	} else {
		w.errorCount++
	}
}

func (w *window) summarizeRequests(duration time.Duration, offeredRate float64) Measurement {
	count := len(w.latencies)
	m := Measurement{OfferedRate: offeredRate, Throughput: float64(count) / duration.Seconds(), Errors: w.errorCount,
		DroppedCount: w.droppedCount}
	if count > 0 {
		slices.Sort(w.latencies)
		m.P50, m.P99 = w.latencies[(count-1)/2], w.latencies[(99*count-1)/100]
	}
	return m
}

func (l *Load) updateWindows(update func(*window)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w := range l.windows {
		update(w)
	}
}

// ServeControl serves Control's requests on address, and returns their URL.
func (l *Load) ServeControl(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /load", l.serveMeasurement)
	mux.HandleFunc("PUT /load", l.serveRate)
	go serveHTTP(listener, mux)
	return "http://" + listener.Addr().String() + "/load", nil
}

func (l *Load) serveMeasurement(w http.ResponseWriter, r *http.Request) {
	duration, err := time.ParseDuration(r.FormValue("for"))
	if err != nil || duration <= 0 || duration > maxMeasurementDuration {
		http.Error(w, fmt.Sprintf("for must be a duration such as 5s, up to %s", maxMeasurementDuration),
			http.StatusBadRequest)
		return
	}
	collectedWindow, startedAt := &window{}, time.Now()
	l.mu.Lock()
	l.windows[collectedWindow] = true
	l.mu.Unlock()
	select {
	case <-time.After(duration):
	case <-r.Context().Done():
	}
	l.mu.Lock()
	delete(l.windows, collectedWindow)
	offeredRate := l.rate
	l.mu.Unlock()
	_ = json.NewEncoder(w).Encode(collectedWindow.summarizeRequests(time.Since(startedAt), offeredRate))
}

func (l *Load) serveRate(w http.ResponseWriter, r *http.Request) {
	minRate, maxRate := minRateScale*l.baseRate, maxRateScale*l.baseRate
	rate, err := strconv.ParseFloat(r.FormValue("rate"), 64)
	if inBounds := rate >= minRate && rate <= maxRate; err != nil || !inBounds {
		http.Error(w, fmt.Sprintf("rate must be between %.4g and %.4g a second", minRate, maxRate),
			http.StatusBadRequest)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate = rate
}

// Control reaches a load in another process.
type Control struct{ LoadURL string }

// Measure watches the load for the length of time given.
func (c Control) Measure(ctx context.Context, duration time.Duration) (Measurement, error) {
	var m Measurement
	body, err := c.sendRequest(ctx, http.MethodGet, "?for="+duration.String())
	if err == nil {
		err = json.Unmarshal(body, &m)
	}
	return m, err
}

// SetRate sets the arrivals a second over all streams, from a twentieth of the scenario's own to four times it.
func (c Control) SetRate(ctx context.Context, perSecond float64) error {
	_, err := c.sendRequest(ctx, http.MethodPut, fmt.Sprintf("?rate=%f", perSecond))
	return err
}

func (c Control) sendRequest(ctx context.Context, method, query string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.LoadURL+query, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("load generator rejected the request: %s", strings.TrimSpace(string(body)))
	}
	return body, err
}
