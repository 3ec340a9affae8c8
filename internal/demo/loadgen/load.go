package loadgen

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync"
	"time"
)

// Stream is the load on one path.
type Stream struct {
	Path    string
	Rate    float64 // arrivals a second
	Clients int     // the most in flight; an arrival that finds them all busy is dropped
	Burst   int     // sent together at the start, so that a queue forms immediately
	Total   int     // when the stream ends, which bounds a leak; 0 for never
}

// Load sends a set of streams to the shop, and measures the responses.
type Load struct {
	streams  []Stream
	baseRate float64

	mu      sync.Mutex
	rate    float64 // over all streams
	windows map[*window]bool
}

// NewLoad returns a load that has not started.
func NewLoad(streams []Stream) *Load {
	load := &Load{streams: streams, windows: map[*window]bool{}}
	for _, stream := range streams {
		load.baseRate += stream.Rate
	}
	load.rate = load.baseRate
	return load
}

// Start returns once every stream's burst has been sent. The streams go on until ctx ends.
func (l *Load) Start(ctx context.Context, shopURL string) {
	var sent sync.WaitGroup
	for _, stream := range l.streams {
		s := &sender{
			Stream: stream, load: l, url: shopURL + stream.Path + "?id=",
			semaphore: make(chan struct{}, stream.Clients),
			client:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: stream.Clients}},
		}
		for range stream.Burst {
			sent.Add(1)
			s.startRequest(ctx, sync.OnceFunc(sent.Done))
		}
		go s.runStream(ctx)
	}
	sent.Wait()
}

func (l *Load) getRateScale() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rate / l.baseRate
}

type sender struct {
	Stream
	load      *Load
	client    *http.Client
	url       string
	semaphore chan struct{}
	count     int
}

func (s *sender) runStream(ctx context.Context) {
	const maxCatchUp = 100 * time.Millisecond // After a suspension, what was missed stays missed.
	for next := time.Now(); s.Total == 0 || s.count < s.Total; {
		if time.Since(next) > maxCatchUp {
			next = time.Now()
		}
		// Uneven gaps keep arrivals out of step with whoever is sampling the shop.
		gap := (0.5 + rand.Float64()) / (s.Rate * s.load.getRateScale())
		next = next.Add(time.Duration(gap * float64(time.Second)))
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(next)):
			s.startRequest(ctx, func() {})
		}
	}
}

// startRequest sends one request if a client is free, and calls sent, perhaps twice, once it has left or failed.
func (s *sender) startRequest(ctx context.Context, sent func()) {
	select {
	case s.semaphore <- struct{}{}:
	default:
		s.load.updateWindows(func(w *window) { w.droppedCount++ })
		sent()
		return
	}
	s.count++
	url := s.url + strconv.Itoa(s.count)
	go func() {
		defer sent()
		startedAt := time.Now()
		ok := s.fetchURL(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: sent}), url)
		elapsed := time.Since(startedAt)
		<-s.semaphore
		s.load.updateWindows(func(w *window) { w.addResult(elapsed, ok) })
	}()
}

func (s *sender) fetchURL(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := s.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
