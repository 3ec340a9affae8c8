package main

// Targets for measuring workbench itself: what it costs, and whether its metrics are true.

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"example.com/services/harness"
)

// startParked parks 1,000 goroutines, or as many as the argument says, about twelve frames deep.
func startParked(string) {
	var parked sync.WaitGroup
	neverClosed := make(chan struct{})
	for i := harness.ParseCountArgument(1000); i > 0; i-- {
		parked.Add(1)
		go park(8, &parked, neverClosed)
	}
	parked.Wait()
	time.AfterFunc(24*time.Hour, func() { close(neverClosed) }) // Reachable, so the runtime does not call them leaked.
}

//go:noinline
func park(depth int, parked *sync.WaitGroup, wake <-chan struct{}) {
	if depth > 0 {
		park(depth-1, parked, wake)
		return
	}
	parked.Done()
	<-wake
}

// startSpinners keeps 24 goroutines, or as many as the argument says, always ready to run.
func startSpinners(string) {
	for i := harness.ParseCountArgument(24); i > 0; i-- {
		go spin()
	}
}

// startSaturated keeps every core busy with small jobs that allocate and pass through a channel, as requests do.
func startSaturated(string) {
	jobs := make(chan int)
	for i := 0; i < 32; i++ {
		go func() {
			for id := range jobs {
				order := map[string]int{}
				for line := 0; line < 100; line++ {
					order[fmt.Sprint("item-", id+line)] = line
				}
				encodedData, err := json.Marshal(order)
				harness.ExitOnError(err)
				harness.ExitOnError(json.Unmarshal(encodedData, &order))
				harness.CountJob()
			}
		}()
	}
	go func() {
		ballast := make([]byte, 64<<20)
		for id := 0; ; id++ {
			jobs <- id
			runtime.KeepAlive(ballast)
		}
	}()
}

//go:noinline
func spin() {
	for state := uint64(1); state != 0; {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
}

var ballast [][]byte

// startNearLimit fills 95% of a soft memory limit of 256 MiB, or as many MiB as the argument says, with live data.
func startNearLimit(string) {
	const block = 64 << 10
	limit := uint64(harness.ParseCountArgument(256)) << 20
	debug.SetMemoryLimit(int64(limit))
	for mappedBytes := uint64(0); mappedBytes < limit*95/100; mappedBytes, _ = harness.ReadMappedBytes() {
		data := make([]byte, block)
		for i := 0; i < block; i += 4096 {
			data[i] = 1
		}
		ballast = append(ballast, data)
	}
	runtime.GC()
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			harness.ReadMappedBytes()
		}
	}()
}
