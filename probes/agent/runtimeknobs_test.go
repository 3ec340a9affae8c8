package agent

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"
)

func readHeapGoal(a *Agent) float64 {
	runtime.GC()
	return a.Report().Runtime.Metrics["/gc/heap/goal:bytes"]
}

func TestGCKnobsMoveTheHeapGoal(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	a, alice := newAgent(t)
	live := make([]byte, 32*mebibyte)
	before := readHeapGoal(a)
	for _, c := range []struct {
		pairs     []string
		low, high float64 // the goal, as a multiple of what it was
	}{
		{[]string{"gogc=400"}, 2, 3},
		{[]string{"gogc=off", "gomemlimit=512MiB"}, 4, 8},
	} {
		id := alice.startTrial(c.pairs...)
		if ratio := readHeapGoal(a) / before; ratio < c.low || ratio > c.high {
			t.Errorf("%v multiplied the goal by %.1f", c.pairs, ratio)
		}
		alice.undoTrial(id)
		if ratio := readHeapGoal(a) / before; ratio < 0.7 || ratio > 1.3 {
			t.Errorf("undoing %v left the goal %.1f times what it was", c.pairs, ratio)
		}
		expectEqual(t, "GOGC", debug.SetGCPercent(100), 100)
		expectEqual(t, "GOMEMLIMIT", debug.SetMemoryLimit(-1), math.MaxInt64)
	}
	alice.expectRefused(alice.proposeValues("gomemlimit=32MiB"), Unsafe, "thrash")
	alice.expectRefused(alice.proposeValues("gogc=0"), OutOfBounds, "10 to 10000, or off")
	alice.expectRefused(alice.proposeValues("gogc=-1"), OutOfBounds, "or off")
	alice.expectRefused(alice.proposeValues("gogc=off"), Unsafe, "out of memory")
	alice.startTrial("gomemlimit=512MiB")
	alice.expectRefused(alice.proposeValues("gogc=off"), Unsafe, "gogc or gomemlimit trial ends")
	runtime.KeepAlive(live)
}

func TestUndoRestoresDisabledGC(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	a, alice := newAgent(t)
	expectEqual(t, "reported GOGC", a.Report().Runtime.Metrics[gogcMetric], -1)
	alice.undoTrial(alice.startTrial("gogc=100"))
	expectEqual(t, "GOGC", debug.SetGCPercent(-1), -1)
}

func TestContainerLimitsConstrainKnobs(t *testing.T) {
	const live = 100 * mebibyte
	container := &Report{
		Runtime: Runtime{NumCPU: 64, Metrics: map[string]float64{liveHeapMetric: live, heapObjectsMetric: live,
			totalMemoryMetric: live + 10*mebibyte}},
		Process: Process{MachineMemory: 64 << 30},
		Cgroup:  &Cgroup{MemoryLimit: 512 * mebibyte, CPUQuota: 1.5},
	}
	for _, c := range []struct {
		gogc, limit float64 // as the service has them
		resident    uint64
		change      string
		expected    RefusalCode
	}{
		{100, disabledValue, 0, "gogc=300", ""},
		{100, disabledValue, 0, "gogc=400", Unsafe},
		{100, disabledValue, 300 * mebibyte, "gogc=300", Unsafe}, // cgo holds the difference
		{100, disabledValue, 0, "gogc=400 gomemlimit=450MiB", ""},
		{100, disabledValue, 0, "gogc=off gomemlimit=510MiB", Unsafe},
		{100, disabledValue, 0, "gomemlimit=1GiB", OutOfBounds},
		{100, disabledValue, 0, "gomemlimit=115MiB", Unsafe},
		{100, 90 * mebibyte, 0, "gomemlimit=115MiB", ""},
		{900, disabledValue, 0, "gogc=800", ""},
		{disabledValue, 400 * mebibyte, 0, "gomemlimit=off", Unsafe},
		{100, disabledValue, 0, "gomaxprocs=4", ""},
		{100, disabledValue, 0, "gomaxprocs=16", Unsafe},
	} {
		container.Process.ResidentBytes = c.resident
		proposedContext := checkContext{report: container, proposedValues: map[string]float64{},
			controls: map[string]*control{}}
		for i, k := range newRuntimeControls()[:3] {
			k.value = []float64{c.gogc, c.limit, 2}[i]
			k.original, proposedContext.controls[k.Name] = k.value, k
		}
		for _, pair := range strings.Fields(c.change) {
			name, value, _ := strings.Cut(pair, "=")
			proposedContext.proposedValues[name] = must(proposedContext.controls[name].Parse(value))
		}
		var actual RefusalCode
		for name, to := range proposedContext.proposedValues {
			if refusal := proposedContext.controls[name].validateValue(to, false, proposedContext); refusal != nil {
				actual = refusal.Code
			}
		}
		expectEqual(t, fmt.Sprintf("%+v", c), actual, c.expected)
	}
}

func TestGOMAXPROCSReturnsToThePinnedValue(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + 1))
	_, alice := newAgent(t)
	id := alice.startTrial("gomaxprocs=1")
	expectEqual(t, "on trial", runtime.GOMAXPROCS(0), 1)
	alice.undoTrial(id)
	expectEqual(t, "undone", runtime.GOMAXPROCS(0), runtime.NumCPU()+1)
}

// contendOnMutex makes a goroutine wait for a mutex.
func contendOnMutex() {
	var mu sync.Mutex
	done := make(chan struct{})
	mu.Lock()
	go func() {
		mu.Lock()
		defer mu.Unlock()
		close(done)
	}()
	time.Sleep(2 * time.Millisecond)
	mu.Unlock()
	<-done
}

func TestContentionProfilesStartAndStop(t *testing.T) {
	a, alice := newAgent(t)
	alice.expectRefused(alice.proposeValues("block-profile=1us"), Unknown, "unknown knob")
	a.AddBlockProfile(0)
	for pair, profile := range map[string]func([]runtime.BlockProfileRecord) (int, bool){
		"mutex-profile=1": runtime.MutexProfile, "block-profile=1us": runtime.BlockProfile,
	} {
		isGrowing := func() bool {
			before := countEvents(profile, ".contendOnMutex")
			contendOnMutex()
			return countEvents(profile, ".contendOnMutex") > before
		}
		expectEqual(t, "recording before "+pair, isGrowing(), false)
		id := alice.startTrial(pair)
		waitUntil(t, pair+" records a wait", isGrowing)
		alice.undoTrial(id)
		expectEqual(t, "recording after "+pair, isGrowing(), false)
	}
}

func countEvents(profile func([]runtime.BlockProfileRecord) (int, bool), function string) (eventCount int64) {
	records := make([]runtime.BlockProfileRecord, 4096)
	n, _ := profile(records)
	for _, record := range records[:n] {
		for _, pc := range record.Stack() {
			if strings.HasSuffix(runtime.FuncForPC(pc-1).Name(), function) {
				eventCount += record.Count
			}
		}
	}
	return eventCount
}

func TestRiskyReleasesRequireAcceptRisk(t *testing.T) {
	for release, isRisky := range map[string]bool{
		"go1.22.12": true, "go1.24.13": true, "go1.25.12": true, "go1.25.13": false, "go1.26rc1": true,
		"go1.26.5": true,
		"go1.26.6": false, "go1.26.8 X:nodwarf5": false, "go1.26.8-X:jsonv2": false, "go1.27.2": true,
		"go1.27.3": false,
		"go1.28.0": false, "devel go1.28-abcdef": true,
	} {
		expectEqual(t, release, describeProfilingRisk(BlockProfile, release, "linux") != "", isRisky)
	}
	a, alice := newAgent(t)
	a.changeLog.byName[MutexProfile].Risk = describeProfilingRisk(MutexProfile, "go1.27.3", "windows")
	p := alice.newProposal("mutex-profile=100")
	p.AcceptRisk = false
	alice.expectRefused(alice.sendProposal(p), Risky, "Windows")
	alice.startTrial("mutex-profile=100")
}

func TestReadNeverStopsTheWorld(t *testing.T) {
	a := newPopulatedAgent(t)
	countPauses := func() string {
		sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(sample)
		return fmt.Sprint(toSparseHistogram(sample[0].Value.Float64Histogram()))
	}
	before := countPauses()
	for i := 0; i < 100; i++ {
		serveGet(a, Path)
	}
	expectEqual(t, "pauses", countPauses(), before)
	runtime.ReadMemStats(new(runtime.MemStats))
	if countPauses() == before {
		t.Error("the metric missed a real pause")
	}
}
