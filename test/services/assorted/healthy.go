package main

import (
	"bytes"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/services/assorted/kit"
	"example.com/services/harness"
)

// longPolls holds 400 requests until the settings change or 25 seconds pass.
var longPolls = harness.Scenario{
	Start: func(string) {
		changed := make(chan struct{})
		http.HandleFunc("/watch", func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-changed:
			case <-r.Context().Done():
			case <-time.After(25 * time.Second):
				w.WriteHeader(http.StatusNotModified)
			}
		})
	},
	Load:   get("/watch", 100, 400),
	WarmUp: 5 * time.Second,
}

// groupCommit makes writers wait for the next flush, at most a tenth of a second away.
var groupCommit = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		client, waiting := keepAliveClient(), make(chan chan error, 1024)
		go runPeriodically(100*time.Millisecond, func() {
			size := len(waiting)
			err := harness.DrainResponse(client.Get("http://" + peer + "/?wait=5ms"))
			for range size {
				<-waiting <- err
			}
		})
		harness.Handle("/event", func(int) error {
			flushed := make(chan error, 1)
			waiting <- flushed
			return <-flushed
		})
	},
	Load: get("/event", 200, 64),
}

// generationCache grows for 40 seconds and then starts afresh.
var generationCache = harness.Scenario{
	Start: func(string) {
		var pages sync.Map
		go runPeriodically(40*time.Second, pages.Clear)
		harness.Handle("/page", func(id int) error {
			pages.Store(id, bytes.Repeat([]byte{byte(id)}, 32<<10))
			return nil
		})
	},
	Load: get("/page", 40, 4),
}

// quietTopics has 5,000 subscribers on condition variables, most of whom hear nothing for minutes.
var quietTopics = harness.Scenario{
	Start: func(string) {
		topics := make([]*topic, 500)
		for i := range topics {
			topics[i] = &topic{updates: sync.NewCond(new(sync.Mutex))}
			for range 10 {
				go topics[i].subscribe()
			}
		}
		harness.Handle("/publish", func(id int) error {
			topics[id%20].post()
			return nil
		})
	},
	Load: get("/publish", 20, 4),
}

type topic struct {
	updates        *sync.Cond
	deliveredCount int
}

func (t *topic) subscribe() {
	t.updates.L.Lock()
	for {
		t.updates.Wait()
		t.deliveredCount++
	}
}

func (t *topic) post() { t.updates.Broadcast() }

// compaction rewrites its table in a short burst every 20 seconds, and locks only to swap it in.
var compaction = harness.Scenario{
	Start: func(string) {
		var mu sync.RWMutex
		table := rewriteText()
		go runPeriodically(20*time.Second, func() {
			next := rewriteText()
			mu.Lock()
			defer mu.Unlock()
			table = next
		})
		harness.Handle("/key", func(id int) error {
			mu.RLock()
			defer mu.RUnlock()
			_, _ = slices.BinarySearch(table, uint32(id))
			return nil
		})
	},
	Load: get("/key", 50, 8),
}

func rewriteText() []uint32 {
	keys := make([]uint32, 3_000_000)
	for i := range keys {
		keys[i] = rand.Uint32()
	}
	slices.Sort(keys)
	return keys
}

// backfill copies an archive as fast as the store takes it. Its stages block each other by design, and no request
// waits for them.
var backfill = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		client := keepAliveClient()
		store := kit.NewLane(2, 8, func(uint32) {
			_ = harness.DrainResponse(client.Get("http://" + peer + "/?wait=40ms"))
		})
		digest := kit.NewLane(8, 8, func(row []byte) { store.Offer(crc32.ChecksumIEEE(row)) })
		go func() {
			for {
				digest.Offer(make([]byte, 4<<10))
			}
		}()
	},
}
