package main

// Requests that are blocked and not progressing, behind code that has no known signature.

import (
	"context"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/singleflight"

	"example.com/services/background"
	"example.com/services/harness"
)

const neverResponds = "/?wait=1h"

// sharedHelper has one caller of a shared HTTP helper whose peer never responds.
var sharedHelper = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		harness.Handle("/tax", func(int) error { return fetchTaxRate(peer) })
		harness.Handle("/stock", func(int) error { return fetchStockLevel(peer) })
	},
	Load:   []harness.Load{{Path: "/tax", Rate: 10, Clients: 40}, {Path: "/stock", Rate: 60, Clients: 20}},
	WarmUp: 5 * time.Second,
}

func fetchTaxRate(peer string) error {
	_, err := background.FetchBody("http://" + peer + neverResponds)
	return err
}

func fetchStockLevel(peer string) error {
	_, err := background.FetchBody("http://" + peer + "/?wait=60ms")
	return err
}

// queryGate admits twenty queries through a channel. Their backend never responds, and thirty more wait.
var queryGate = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		slots := make(admission, 20)
		http.HandleFunc("/query", func(_ http.ResponseWriter, r *http.Request) {
			if slots.enter(r.Context()) {
				defer slots.leave()
				_ = readRemoteSeries(peer)
			}
		})
	},
	Load:   get("/query", 50, 50),
	WarmUp: 2 * time.Second,
}

type admission chan struct{}

func (a admission) enter(ctx context.Context) bool {
	select {
	case a <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (a admission) leave() { <-a }

func readRemoteSeries(peer string) error {
	return harness.DrainResponse(http.Get("http://" + peer + neverResponds))
}

// stuckLeader has every request wait for one singleflight call that never returns.
var stuckLeader = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		var calls singleflight.Group
		harness.Handle("/token", func(int) error {
			_, err, _ := calls.Do("token", func() (any, error) { return nil, refreshToken(peer) })
			return err
		})
	},
	Load:   get("/token", 100, 226),
	WarmUp: 3 * time.Second,
}

func refreshToken(peer string) error {
	return harness.DrainResponse(http.Get("http://" + peer + neverResponds))
}

// http2Bodies reads response bodies from a peer that sends only the headers.
var http2Bodies = harness.Scenario{
	Peer: func() string {
		sendHeaders := func(w http.ResponseWriter, r *http.Request) {
			harness.ExitOnError(http.NewResponseController(w).Flush())
			<-r.Context().Done()
		}
		listener := harness.Listen()
		server := &http.Server{Handler: http.HandlerFunc(sendHeaders), Protocols: newHTTP2Protocols()}
		go func() { log.Fatal(server.Serve(listener)) }()
		return listener.Addr().String()
	},
	Start: func(peer string) {
		client := &http.Client{Transport: &http.Transport{Protocols: newHTTP2Protocols()}}
		harness.Handle("/manifest", func(int) error { return downloadManifest(client, peer) })
	},
	Load:   get("/manifest", 100, 200),
	WarmUp: 3 * time.Second,
}

func newHTTP2Protocols() *http.Protocols {
	protocols := &http.Protocols{}
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

func downloadManifest(client *http.Client, peer string) error {
	response, err := client.Get("http://" + peer)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	return err
}

// fasthttpStall serves and calls with fasthttp. Its peer never responds.
var fasthttpStall = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		listener := harness.Listen()
		go func() { log.Fatal(fasthttp.Serve(listener, func(*fasthttp.RequestCtx) { requestBid(peer) })) }()
		// The load follows this redirect to the fasthttp server.
		http.Handle("/bid", http.RedirectHandler("http://"+listener.Addr().String(), http.StatusFound))
	},
	Load:   get("/bid", 50, 30),
	WarmUp: time.Second,
}

func requestBid(peer string) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	request.SetRequestURI("http://" + peer + neverResponds)
	harness.ExitOnError(fasthttp.Do(request, response))
}
