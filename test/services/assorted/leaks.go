package main

// Leaks and costs that are small, spread over many stacks, or have no application frame.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"example.com/services/assorted/linesql"
	"example.com/services/harness"
)

// stuckFlusher has one goroutine that locks a mutex which an earlier call left locked.
var stuckFlusher = harness.Scenario{
	Start: func(string) {
		go runPeriodically(200*time.Millisecond, spooler.flushBatch)
	},
	WarmUp: time.Second,
}

type batchSpooler struct {
	mu      sync.Mutex
	batches int
}

var spooler = &batchSpooler{}

func (b *batchSpooler) flushBatch() {
	b.mu.Lock()
	b.batches++
	if b.batches == 3 {
		return
	}
	b.mu.Unlock()
}

// lostReply has two goroutines that wait for a reply on a channel that nothing else references.
var lostReply = harness.Scenario{
	Start: func(string) {
		for range 2 {
			go awaitAcknowledgement(make(chan struct{}))
		}
	},
}

func awaitAcknowledgement(acknowledged <-chan struct{}) { <-acknowledged }

// manyPaths leaks goroutines at one line, which they reach at a hundred different depths.
var manyPaths = harness.Scenario{
	Start: func(string) {
		harness.Handle("/subscribe", func(id int) error {
			go descend(id%100, watchForUpdates)
			return nil
		})
	},
	Load:   get("/subscribe", 20, 4),
	WarmUp: 5 * time.Second,
}

func descend(depth int, action func()) {
	if depth == 0 {
		action()
		return
	}
	descend(depth-1, action)
}

var updates = make(chan int)

func watchForUpdates() {
	for range updates {
	}
}

// unclosedHandles opens a database handle for each request. Each leaves a goroutine with no application frame.
var unclosedHandles = harness.Scenario{
	Peer: newLinePeer(time.Millisecond),
	Start: func(peer string) {
		harness.Handle("/tenant", func(int) error { return pingTenant(context.Background(), peer) })
	},
	Load:   get("/tenant", 30, 4),
	WarmUp: 2 * time.Second,
}

func pingTenant(ctx context.Context, peer string) error {
	db := sql.OpenDB(linesql.Address(peer))
	db.SetMaxIdleConns(0)
	_, err := db.ExecContext(ctx, "SELECT 1")
	return err
}

// blockedFinalizer has a finalizer that waits for ever, so that every later buffer stays in the runtime's queue.
var blockedFinalizer = harness.Scenario{
	Start: func(string) {
		harness.Handle("/frame", func(int) error {
			runtime.SetFinalizer(&frameBuffer{make([]byte, 32<<10)}, releaseFrame)
			return nil
		})
	},
	Load:   get("/frame", 50, 4),
	WarmUp: 5 * time.Second,
}

type frameBuffer struct{ pixels []byte }

var releasedFrames = make(chan int)

func releaseFrame(frame *frameBuffer) { releasedFrames <- len(frame.pixels) }

// hotLoop has one background function that takes most of a core, in a service that does little else.
var hotLoop = harness.Scenario{Start: func(string) { go verifyChecksums() }}

func verifyChecksums() {
	var block [4096]byte
	for {
		sum := sha256.Sum256(block[:])
		copy(block[:], sum[:])
	}
}

// largeJSON decodes one value of 12 MiB for each request, which the decoder buffers whole.
var largeJSON = harness.Scenario{
	Start: func(string) {
		document := []byte(`{"ignored":"` + strings.Repeat("x", 12<<20) + `"}`)
		harness.Handle("/import-json", func(int) error { return decodeImport(document) })
	},
	Load:   get("/import-json", 2, 2),
	WarmUp: time.Second,
}

func decodeImport(document []byte) error {
	return json.NewDecoder(bytes.NewReader(document)).Decode(&struct{}{})
}

// knownDialRate opens 150 connections per second.
var knownDialRate = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, ReadBufferSize: 32 << 10}}
		harness.Handle("/forward", func(int) error { return forwardRequest(client, peer) })
	},
	Load:   get("/forward", 150, 30),
	WarmUp: time.Second,
}

func forwardRequest(client *http.Client, peer string) error {
	return harness.DrainResponse(client.Get("http://" + peer))
}
