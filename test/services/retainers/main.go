// Retainers holds memory in one of several ways, and serves pprof and the agent. It compiles with Go 1.22.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/workbench/workbench/probes/agent"
)

func main() {
	scenario := flag.String("scenario", "global-map", "how the memory is retained")
	count := flag.Int("count", 100_000, "entries to retain before serving")
	rate := flag.Int("rate", 0, "entries to add each second while serving")
	lifetime := flag.Duration("lifetime", 5*time.Minute, "time after which the process exits")
	flag.Parse()
	addEntry := scenarios[*scenario]
	if addEntry == nil {
		log.Fatalf("unknown scenario %q", *scenario)
	}
	time.AfterFunc(*lifetime, func() { os.Exit(0) })
	fillCatalog()
	for id := range *count {
		addEntry(id)
	}
	if *rate > 0 {
		go addEntriesAtRate(addEntry, *count, *rate)
	}
	http.Handle(agent.Path, agent.New(agent.Options{WriteToken: os.Getenv("WORKBENCH_WRITE_TOKEN")}))
	http.HandleFunc("GET /live", serveLiveHeap)
	http.HandleFunc("POST /dump", serveHeapDump)
	http.HandleFunc("POST /grow", func(http.ResponseWriter, *http.Request) {
		for id := range *count {
			addEntry(*count + id)
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}

var garbage []byte

// addEntriesAtRate also allocates garbage, since the heap profile advances only with GC cycles.
func addEntriesAtRate(addEntry func(id int), id, rate int) {
	for range time.Tick(10 * time.Millisecond) {
		for range rate / 100 {
			addEntry(id)
			id++
		}
		garbage = make([]byte, 256<<10)
	}
}

// serveLiveHeap responds with the bytes that the latest GC cycle marked.
func serveLiveHeap(w http.ResponseWriter, _ *http.Request) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	fmt.Fprint(w, sample[0].Value.Uint64())
}

// serveHeapDump responds with the path of a new heap dump.
func serveHeapDump(w http.ResponseWriter, _ *http.Request) {
	file, err := os.CreateTemp("", "dump")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer file.Close()
	runtime.GC()
	debug.WriteHeapDump(file.Fd())
	fmt.Fprint(w, file.Name())
}
