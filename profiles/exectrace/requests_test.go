package exectrace

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/trace"
	"slices"
	"strings"
	"testing"
)

func fetchURL(t *testing.T, url string) {
	response, err := http.Get(url)
	if err != nil {
		t.Error(err)
		return
	}
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()
}

func TestRequestsOnOneConnectionHaveTheirOwnRoundTrips(t *testing.T) {
	const requestCount, repeatCount = 3, 12
	peer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer peer.Close()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		fetchURL(t, peer.URL)
		for range repeatCount {
			fetchURL(t, peer.URL)
		}
	}))
	defer server.Close()
	var body bytes.Buffer
	if err := trace.Start(&body); err != nil {
		t.Fatal(err)
	}
	for range requestCount {
		fetchURL(t, server.URL)
	}
	trace.Stop()

	summary, err := Summarize(&body)
	if err != nil {
		t.Fatal(err)
	}
	requests := slices.DeleteFunc(summary.Requests, func(r Request) bool {
		return !strings.HasSuffix(r.Stack.Caller.Function, ".fetchURL")
	})
	if len(requests) != requestCount {
		t.Fatalf("%d requests, expected %d", len(requests), requestCount)
	}
	for _, r := range requests {
		// net/http wakes no goroutine for a call if the connection's own have not parked yet.
		if !r.IsComplete || r.Repeats < repeatCount-3 || r.Repeats > repeatCount || r.RoundTripCount > repeatCount+1 {
			t.Errorf("complete %t, %d repeats of %d round trips; expected %d of %d", r.IsComplete, r.Repeats,
				r.RoundTripCount, repeatCount, repeatCount+1)
		}
	}
}
