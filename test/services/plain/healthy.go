package main

// Healthy services that look ill at a glance.

import (
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand"
	"net"
	"runtime"
	"sync"
	"time"

	"example.com/services/harness"
)

// Five hundred workers wait for jobs that seldom come.
var idleWorkers = harness.Scenario{
	Start: func(string) {
		jobs := make(chan int)
		for i := 0; i < 500; i++ {
			go runJobs(jobs)
		}
		harness.Handle("/job", func(id int) error {
			jobs <- id
			return nil
		})
	},
	Load: []harness.Load{{Path: "/job", Rate: 10, Clients: 4}},
}

func runJobs(jobs <-chan int) {
	for range jobs {
		time.Sleep(30 * time.Millisecond)
	}
}

// cache holds a fixed number of pages, and replaces the oldest.
type cache struct {
	mu       sync.Mutex
	pages    [][]byte
	pageSize int
}

// fill reports whether the slot was empty.
func (c *cache) fill(key int) bool {
	page := bytes.Repeat([]byte{byte(key)}, c.pageSize)
	c.mu.Lock()
	defer c.mu.Unlock()
	slot := &c.pages[key%len(c.pages)]
	wasEmpty := *slot == nil
	*slot = page
	return wasEmpty
}

// For its first minute a service fills a 75 MiB cache and starts a refresher for every fourth page. Then it is steady.
var warmUp = harness.Scenario{
	Start: func(string) {
		const rate, seconds = 20, 60
		pages := &cache{pages: make([][]byte, rate*seconds), pageSize: 64 << 10}
		harness.Handle("/page", func(id int) error {
			if pages.fill(id) && id%4 == 0 {
				go refreshPage(pages, id)
			}
			return nil
		})
	},
	Load: []harness.Load{{Path: "/page", Rate: 20, Clients: 20}},
}

func refreshPage(pages *cache, key int) {
	for range time.Tick(20 * time.Second) {
		pages.fill(key)
	}
}

// A full 500 MB cache replaces 10 MB of itself every second.
var fullCache = harness.Scenario{
	Start: func(string) {
		const pageSize = 256 << 10
		pages := &cache{pages: make([][]byte, 500_000_000/pageSize), pageSize: pageSize}
		for key := range pages.pages {
			pages.fill(key)
		}
		harness.Handle("/page", func(id int) error {
			pages.fill(id)
			return nil
		})
	},
	Load: []harness.Load{{Path: "/page", Rate: 40, Clients: 4}},
}

// A service keeps two cores 70% busy with short requests, and keeps up.
var busyCPU = harness.Scenario{
	Start: func(string) {
		runtime.GOMAXPROCS(2)
		harness.Handle("/score", func(int) error {
			scoreDocument(4500 * time.Microsecond)
			return nil
		})
	},
	Load: []harness.Load{{Path: "/score", Rate: 300, Clients: 12}},
}

// scoreDocument works for a set time, so that the share of CPU is the same on any machine.
func scoreDocument(iterations time.Duration) {
	var block [4096]byte
	for startedAt := time.Now(); time.Since(startedAt) < iterations; {
		sum := sha256.Sum256(block[:])
		copy(block[:], sum[:])
	}
}

// The idle workers again, reached over a link that delays each direction by 40 to 160 ms.
var slowLink = harness.Scenario{
	Start: idleWorkers.Start,
	Load:  idleWorkers.Load,
	External: func(service string) string {
		listener := harness.Listen()
		go func() {
			for {
				local, err := listener.Accept()
				harness.ExitOnError(err)
				remote, err := net.Dial("tcp", service)
				harness.ExitOnError(err)
				go relaySlowly(local, remote)
				go relaySlowly(remote, local)
			}
		}()
		return listener.Addr().String()
	},
}

func relaySlowly(to io.WriteCloser, from io.Reader) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 256)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
	}()
	defer close(inFlight)
	for {
		data := make([]byte, 32<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		inFlight <- packet{data[:n], time.Now().Add(time.Duration(40+rand.Intn(120)) * time.Millisecond)}
	}
}
