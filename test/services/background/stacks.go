package background

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
)

// callPath is a pseudo-random sequence of calls through the layers, which ends in a call of leaf.
type callPath struct {
	state uint64
	depth int
	leaf  func()
}

// runCallPath calls leaf under the stack that index selects. With the runtime's frames it has 30 to 60.
func runCallPath(index int, leaf func()) {
	path := &callPath{state: uint64(index), depth: 24 + index%29, leaf: leaf}
	path.nextLayer()(path)
}

func (p *callPath) nextLayer() func(*callPath) {
	if p.depth == 0 {
		return callLeaf
	}
	p.depth--
	p.state = p.state*6364136223846793005 + 1442695040888963407 // Knuth's MMIX generator.
	return layers[p.state>>60]
}

var layers [16]func(*callPath)

func init() {
	layers = [...]func(*callPath){
		routeMessage, decodeEnvelope, authorizeTenant, loadSession, applyPolicy, resolveShard, openStream, watchTopic,
		mergeUpdates, filterEvents, trackOffset, renewLease, syncReplica, batchWrites, recordSpan, retryCall,
	}
}

func routeMessage(p *callPath)    { p.nextLayer()(p) }
func decodeEnvelope(p *callPath)  { p.nextLayer()(p) }
func authorizeTenant(p *callPath) { p.nextLayer()(p) }
func loadSession(p *callPath)     { p.nextLayer()(p) }
func applyPolicy(p *callPath)     { p.nextLayer()(p) }
func resolveShard(p *callPath)    { p.nextLayer()(p) }
func openStream(p *callPath)      { p.nextLayer()(p) }
func watchTopic(p *callPath)      { p.nextLayer()(p) }
func mergeUpdates(p *callPath)    { p.nextLayer()(p) }
func filterEvents(p *callPath)    { p.nextLayer()(p) }
func trackOffset(p *callPath)     { p.nextLayer()(p) }
func renewLease(p *callPath)      { p.nextLayer()(p) }
func syncReplica(p *callPath)     { p.nextLayer()(p) }
func batchWrites(p *callPath)     { p.nextLayer()(p) }
func recordSpan(p *callPath)      { p.nextLayer()(p) }
func retryCall(p *callPath)       { p.nextLayer()(p) }
func callLeaf(p *callPath)        { p.leaf() }

// These are package variables so that the runtime does not report their waiters as leaked.
var (
	shutdown    = make(chan struct{})
	messages    = make(chan int)
	updatedCond = sync.NewCond(&sync.Mutex{})
)

func waitForShutdown() { <-shutdown }

func waitForMessage() {
	select {
	case <-messages:
	case <-shutdown:
	}
}

func waitForUpdate() {
	updatedCond.L.Lock()
	defer updatedCond.L.Unlock()
	updatedCond.Wait()
}

func startIdleGoroutines(count, labelCount int) {
	waits := []func(){waitForMessage, waitForShutdown, waitForMessage, waitForUpdate}
	var started sync.WaitGroup
	started.Add(count)
	for i := 0; i < count; i++ {
		go func(index int) {
			if index < labelCount {
				labels := pprof.Labels("subscriber", "subscriber-"+strconv.Itoa(index))
				pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), labels))
			}
			started.Done()
			runCallPath(index, waits[index%len(waits)])
		}(i)
	}
	started.Wait()
}

var lastAllocation []byte

// createHeapBuckets samples one allocation under each of count stacks, as a long-running process accumulates.
func createHeapBuckets(count int) {
	if count == 0 {
		return
	}
	allocate := func() { lastAllocation = make([]byte, 64) }
	rate := runtime.MemProfileRate
	for i := 0; i < count; i++ {
		runCallPath(i, func() {
			runtime.MemProfileRate = 1
			allocate()
			runtime.MemProfileRate = rate
		})
	}
	lastAllocation = nil
	// The heap profile lags by up to two GC cycles.
	runtime.GC()
	runtime.GC()
}
