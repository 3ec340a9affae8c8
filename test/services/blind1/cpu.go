package main

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/services/blind1/platform"
)

// startLogFollower spins on a closed watch channel until each resynchronization (vmware-tanzu/sonobuoy 1064).
func startLogFollower() {
	go func() {
		for {
			events := make(chan string)
			time.AfterFunc(time.Second, func() { close(events) })
			ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
			followPods(ctx, events)
			cancel()
		}
	}()
}

func followPods(ctx context.Context, events <-chan string) {
	for {
		select {
		case name := <-events:
			if name != "" {
				_ = fetchCatalog(ctx, 0)
			}
		case <-ctx.Done():
			return
		}
	}
}

type series struct {
	name   string
	labels []*string
}

func loadSeries(count int) []*series {
	index := make([]*series, count)
	for i := range index {
		label := "host-" + strconv.Itoa(i)
		index[i] = &series{name: "cpu." + label, labels: []*string{&label}}
	}
	return index
}

// startGraphRender allocates a gzip writer per response part (grafana-cold-storage/metrictank 658).
func startGraphRender() {
	index := loadSeries(150_000)
	platform.Route("/render", func(_ context.Context, id int) error {
		for part := range 24 {
			if err := compressPart(index[(id+part)%len(index)]); err != nil {
				return err
			}
		}
		return nil
	})
}

func compressPart(part *series) error {
	writer := gzip.NewWriter(io.Discard)
	fmt.Fprintln(writer, part.name, *part.labels[0])
	return writer.Close()
}

var lastPricePage atomic.Pointer[[]byte]

// startPriceIndex has a memory limit barely above its live heap (golang/go 66569).
func startPriceIndex() {
	index := loadSeries(600_000)
	debug.FreeOSMemory()
	var statistics runtime.MemStats
	runtime.ReadMemStats(&statistics)
	debug.SetMemoryLimit(int64(statistics.Sys-statistics.HeapReleased) + 2<<20)
	platform.Route("/prices", func(_ context.Context, id int) error {
		formatPrices(index[id%1000:])
		return nil
	})
}

func formatPrices(index []*series) {
	for _, entry := range index[:16] {
		page := append(make([]byte, 0, 16<<10), entry.name...)
		lastPricePage.Store(&page)
	}
}
