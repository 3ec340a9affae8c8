package agent

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Each doubling of latency is split into 16 buckets, so a percentile is known to within 6%. The first 16
// buckets are 1,024 ns wide, and the last holds everything over 71 minutes.
const (
	latencyUnitBits    = 10
	latencySplitBits   = 4
	latencyBucketCount = 29 << latencySplitBits
	// maxShards keeps the counters within 120 KiB.
	maxShards = 32
)

// requestMeter shards its counters, to avoid contention on one cache line.
type requestMeter struct {
	// counts has every request in flight, and the finished ones that have no route.
	counts []requestCounts
	// shardPool usually gives each P the shard that it used last. Sharing one is slower but still correct.
	shardPool sync.Pool
	routes    routeTable
}

// requestShard is the element of a meter's counts at index. Only its holder between Get and Put may use recorders.
type requestShard struct {
	*requestCounts
	meter *requestMeter
	index int
	// recorders is unused from nextRecorder on.
	recorders    []statusRecorder
	nextRecorder int
}

type requestCounts struct {
	inFlight   atomic.Int64
	errorCount atomic.Uint64
	// micros cannot overflow, as nanoseconds would within months under thousands of slow requests.
	micros  atomic.Uint64
	buckets [latencyBucketCount]atomic.Uint64
}

func (a *Agent) ensureRequestMeter() *requestMeter {
	if a.requests.Load() == nil {
		a.requests.CompareAndSwap(nil, newRequestMeter())
	}
	return a.requests.Load()
}

func newRequestMeter() *requestMeter {
	m := &requestMeter{counts: make([]requestCounts, min(4*runtime.NumCPU(), maxShards))}
	var next atomic.Uint32
	m.shardPool.New = func() any {
		index := int(next.Add(1) % uint32(len(m.counts)))
		return &requestShard{requestCounts: &m.counts[index], meter: m, index: index}
	}
	m.routes.stackBudget.Store(stacksPerReport)
	return m
}

func (s *requestShard) startCall() Call {
	s.inFlight.Add(1)
	return Call{s, time.Since(processStart)}
}

func (c *requestCounts) addRequest(elapsed time.Duration, hasFailed bool) {
	elapsed = max(0, elapsed)
	c.buckets[findLatencyBucket(uint64(elapsed))].Add(1)
	c.micros.Add(uint64((elapsed + time.Microsecond/2) / time.Microsecond))
	if hasFailed {
		c.errorCount.Add(1)
	}
}

func (c *requestCounts) addTo(r *Requests, buckets *[latencyBucketCount]uint64) {
	// Errors are read first and counted last, so they never outnumber the requests.
	r.Errors += c.errorCount.Load()
	r.InFlight += c.inFlight.Load()
	r.Seconds += float64(c.micros.Load()) / 1e6
	for i := range buckets {
		buckets[i] += c.buckets[i].Load()
	}
}

func findLatencyBucket(nanoseconds uint64) int {
	units := nanoseconds >> latencyUnitBits
	shift := max(0, bits.Len64(units)-latencySplitBits-1)
	return min(shift<<latencySplitBits+int(units>>shift), latencyBucketCount-1)
}

func getLatencyLowerBound(bucket int) uint64 {
	shift := max(0, bucket>>latencySplitBits-1)
	return uint64(bucket-shift<<latencySplitBits) << shift << latencyUnitBits
}

func (m *requestMeter) read() *Requests {
	groups := [][]requestCounts{m.counts}
	for _, route := range m.routes.loadMeters() {
		groups = append(groups, route.shards[:])
	}
	r := sumShards(groups...)
	r.Routes = m.routes.read()
	return r
}

func sumShards(groups ...[]requestCounts) *Requests {
	r := &Requests{Latency: Histogram{}}
	var buckets [latencyBucketCount]uint64
	for _, shards := range groups {
		for i := range shards {
			shards[i].addTo(r, &buckets)
		}
	}
	for i, count := range buckets {
		high := getLatencyLowerBound(i + 1)
		if i == latencyBucketCount-1 {
			high = 0
		}
		if count > 0 {
			r.Latency = append(r.Latency, [3]uint64{getLatencyLowerBound(i), high, count})
		}
	}
	return r
}
