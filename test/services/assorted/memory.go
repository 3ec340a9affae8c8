package main

import (
	"bytes"
	"fmt"
	"image"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"example.com/services/harness"
)

// floorPlans draws a whole 200 MB sheet to serve one corner of it.
var floorPlans = harness.Scenario{
	Start: func(string) {
		http.HandleFunc("/preview", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(sheet{8400, 6000}.paint().Pix[:4096])
		})
	},
	Load:   get("/preview", 0.7, 2),
	WarmUp: 2 * time.Second,
}

type sheet struct{ width, height int }

func (s sheet) paint() *image.RGBA {
	canvas := image.NewRGBA(image.Rect(0, 0, s.width, s.height))
	for i := 0; i < len(canvas.Pix); i += 2048 {
		canvas.Pix[i] = 0xff
	}
	return canvas
}

// idempotency remembers 16 bytes of each request, as a slice that pins the whole 32 KiB envelope.
var idempotency = harness.Scenario{
	Start: func(string) {
		http.Handle("/charge", withReceipts(http.HandlerFunc(harness.ServeUpstream)))
	},
	Load: get("/charge", 25, 4),
}

func withReceipts(next http.Handler) http.Handler {
	var receipts sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, wasSeen := receipts.LoadOrStore(r.FormValue("id"), envelope(r)[:16]); !wasSeen {
			next.ServeHTTP(w, r)
		}
	})
}

func envelope(r *http.Request) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%32s", r.URL.RawQuery), 1024)
}

// roadGraph holds a map that has outgrown the memory limit.
var roadGraph = harness.Scenario{
	Start: func(string) {
		roads := &atlas{}
		roads.open(900_000)
		debug.SetMemoryLimit(96 << 20)
		harness.Handle("/route", func(id int) error {
			roads.trip(id)
			return nil
		})
	},
	Load:   get("/route", 400, 32),
	WarmUp: 2 * time.Second,
}

type junction struct {
	name  string
	exits []*junction
	shape [8]float32
}

type atlas struct{ junctions []*junction }

func (a *atlas) open(size int) {
	a.junctions = make([]*junction, size)
	for i := range size {
		a.junctions[i] = &junction{name: fmt.Sprint("junction ", i), shape: [8]float32{float32(i)}}
		a.junctions[i].exits = []*junction{a.junctions[max(i-1, 0)], a.junctions[i/2]}
	}
}

func (a *atlas) trip(id int) (names []string) {
	at := a.junctions[len(a.junctions)-1-id%1000]
	for range 6000 {
		names, at = append(names, at.name), at.exits[0]
	}
	slices.Reverse(names)
	return names
}

// quotaRollover writes to a nil map when its first window ends.
var quotaRollover = harness.Scenario{
	Start: func(string) {
		calls := make(chan int)
		go tally(calls)
		harness.Handle("/use", func(id int) error {
			calls <- id % 10
			return nil
		})
	},
	Load:    get("/use", 10, 2),
	Restart: true,
}

func tally(calls <-chan int) {
	var spare map[int]int
	used := map[int]int{}
	for window := time.Tick(5 * time.Second); ; {
		select {
		case tenant := <-calls:
			used[tenant]++
		case <-window:
			used, spare = spare, used
			clear(spare)
		}
	}
}
