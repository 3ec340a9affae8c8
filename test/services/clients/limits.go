//go:build linux

package main

import (
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"example.com/services/harness"
)

// Uploads wait on the request path for one of three transcoding slots.
var transcodeSemaphore = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		slots := semaphore.NewWeighted(3)
		encoder := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 3}}
		harness.Handle("/upload", func(int) error { return transcode(slots, encoder, "http://"+peer+"/?wait=200ms") })
	},
	Load:   []harness.Load{{Path: "/upload", Rate: 50, Clients: 45}},
	WarmUp: 1500 * time.Millisecond,
}

func transcode(slots *semaphore.Weighted, encoder *http.Client, url string) error {
	if err := slots.Acquire(background, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	return harness.DrainResponse(encoder.Get(url))
}

// A controller's twenty workers share an API client that allows five calls a second.
var throttledClient = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		limiter := rate.NewLimiter(5, 2)
		for range 20 {
			go func() {
				for {
					harness.ExitOnError(getResource(limiter, "http://"+peer+"/?wait=5ms"))
				}
			}()
		}
	},
	WarmUp: 200 * time.Millisecond,
}

func getResource(limiter *rate.Limiter, url string) error {
	if err := limiter.Wait(background); err != nil {
		return err
	}
	return harness.DrainResponse(http.Get(url))
}
