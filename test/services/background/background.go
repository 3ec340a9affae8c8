// Package background gives a test service the shape of a deployed one: many distinct stacks, heap-profile buckets
// and metric series, and healthy locks, worker pools and HTTP calls. It compiles with Go 1.19.
package background

import (
	"fmt"
	"strconv"
	"strings"
)

// Options sets the size of the background.
type Options struct {
	// Stacks is the number of idle goroutines, each with a distinct stack of 30 to 60 frames.
	Stacks int
	// Labels is the number of those goroutines that carry a unique pprof label.
	Labels int
	// HeapBuckets is the number of distinct allocation stacks in the heap profile.
	HeapBuckets int
	// Series is the number of series at /metrics. With 0, the page is not served.
	Series int
}

// ParseOptions parses a list such as "stacks=5000,labels=5000,heap=30000,series=100000". Omitted counts are 0.
func ParseOptions(list string) (Options, error) {
	var options Options
	fields := map[string]*int{
		"stacks": &options.Stacks, "labels": &options.Labels, "heap": &options.HeapBuckets, "series": &options.Series,
	}
	for _, entry := range strings.Split(list, ",") {
		name, value, _ := strings.Cut(entry, "=")
		count, err := strconv.Atoi(value)
		if err != nil || count < 0 || fields[name] == nil {
			return Options{}, fmt.Errorf("parse background option %q: expected stacks, labels, heap or series=COUNT", entry)
		}
		*fields[name] = count
	}
	return options, nil
}

// Start starts the background, which runs until the process exits. Call it before other goroutines allocate, because
// it changes runtime.MemProfileRate briefly.
func Start(options Options) error {
	createHeapBuckets(options.HeapBuckets)
	startIdleGoroutines(options.Stacks, options.Labels)
	if options.Series > 0 {
		registerMetrics(options.Series)
	}
	startLockUsers()
	startWorkerPools()
	return startHTTPClients()
}
