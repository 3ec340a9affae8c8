//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/trace"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/pprof/profile"
)

const tenthPrefix = "tenth-"

func writeInput(name string, w io.Writer) error {
	name, isTenth := strings.CutPrefix(name, tenthPrefix)
	scale := 10
	if isTenth {
		scale = 1
	}
	switch name {
	case "deep.pprof":
		return generateDeepProfile(20_000 * scale).Write(w)
	case "default.pgo":
		return writeCompilerProfile(w)
	case "service.trace":
		return traceService(w, 2e6*int64(scale))
	case "goroutines.txt":
		return dumpGoroutines(w, (64<<20)*scale/10)
	}
	return fmt.Errorf("unknown input %q", name)
}

// generateDeepProfile walks 16 to 64 calls down a random call graph, favouring each function's first callees.
func generateDeepProfile(sampleCount int) *profile.Profile {
	const functionCount, calleeCount = 5000, 6
	random := rand.New(rand.NewPCG(1, 2))
	mapping := &profile.Mapping{ID: 1, HasFunctions: true}
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		Mapping:    []*profile.Mapping{mapping},
	}
	// Location i is call site i%callees of function i/callees, and calls function called[i].
	var calleeIndexes []int
	for i := range functionCount {
		f := &profile.Function{
			ID: uint64(i + 1), Name: fmt.Sprintf("example.com/shop/part%d.(*Worker).step%d", i%97, i),
			Filename: fmt.Sprintf("part%d/worker.go", i%97),
		}
		p.Function = append(p.Function, f)
		for site := range calleeCount {
			id := uint64(len(p.Location) + 1)
			p.Location = append(p.Location, &profile.Location{ID: id, Mapping: mapping, Address: id << 4,
				Line: []profile.Line{{Function: f, Line: int64(i + site)}}})
			calleeIndexes = append(calleeIndexes, random.IntN(functionCount))
		}
	}
	for range sampleCount {
		stack, function := make([]*profile.Location, 16+random.IntN(49)), 0
		for depth := len(stack) - 1; depth >= 0; depth-- {
			site := function*calleeCount + min(int(random.ExpFloat64()), calleeCount-1)
			stack[depth], function = p.Location[site], calleeIndexes[site]
		}
		count := 1 + random.Int64N(5)
		p.Sample = append(p.Sample, &profile.Sample{Location: stack, Value: []int64{count, count * 1e7}})
	}
	return p
}

func writeCompilerProfile(w io.Writer) error {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	body, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(root)), "src", "cmd", "compile", "default.pgo"))
	if err == nil {
		_, err = w.Write(body)
	}
	return err
}

type countingWriter struct {
	io.Writer
	writtenBytes atomic.Int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.writtenBytes.Add(int64(len(p)))
	return w.Writer.Write(p)
}

// traceService traces a loopback HTTP service under steady load, until the trace has reached a size.
func traceService(w io.Writer, size int64) error {
	server := httptest.NewServer(http.HandlerFunc(serveFanOut))
	defer server.Close()
	countedWriter := &countingWriter{Writer: w}
	if err := trace.Start(countedWriter); err != nil {
		return err
	}
	defer trace.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var clients sync.WaitGroup
	for range 16 {
		client := &http.Client{Transport: &http.Transport{}, Timeout: 10 * time.Second}
		clients.Go(func() {
			for ctx.Err() == nil && countedWriter.writtenBytes.Load() < size {
				if response, err := client.Get(server.URL); err == nil {
					_, _ = io.Copy(io.Discard, response.Body) // only the load matters
					response.Body.Close()
				}
				time.Sleep(3 * time.Millisecond)
			}
		})
	}
	clients.Wait()
	return ctx.Err()
}

func serveFanOut(w http.ResponseWriter, _ *http.Request) {
	const workerCount = 4
	results := make(chan []int)
	for range workerCount {
		go func() { results <- rand.Perm(16) }()
	}
	for range workerCount {
		_ = json.NewEncoder(w).Encode(<-results) // only the load matters
	}
}

// dumpGoroutines parks goroutines at the end of some thousand different stacks, and dumps those that fit.
func dumpGoroutines(w io.Writer, size int) error {
	const minBytesPerGoroutine = 800
	random := rand.New(rand.NewPCG(3, 4))
	var parked sync.WaitGroup
	for range size / minBytesPerGoroutine {
		parked.Add(1)
		go recurseAndPark(random.Uint64N(4096), 2+random.IntN(5), &parked)
	}
	parked.Wait()
	dump := make([]byte, size)
	dump = dump[:runtime.Stack(dump, true)]
	_, err := w.Write(dump[:bytes.LastIndex(dump, []byte("\n\n"))+1])
	return err
}

func recurseAndPark(route uint64, depth int, parked *sync.WaitGroup) {
	next := func() { recurseAndPark(route/3, depth-1, parked) }
	switch {
	case depth == 0:
		parked.Done()
		time.Sleep(time.Hour)
	case route%3 == 0:
		new(sync.Once).Do(next)
	case route%3 == 1:
		sort.Search(1, func(int) bool { next(); return true })
	default:
		next()
	}
}
