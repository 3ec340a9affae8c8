package probes

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

var onlyWithheld = []event.FailureKind{event.Skipped}

func TestRandomTargetsStayWithinLimits(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	for range 12 {
		s := newSimulation(Options{Trace: TraceOn}, 10<<random.IntN(15), 10<<random.IntN(10))
		s.conditions.Capacity = []float64{0.5, 1, 2, 16}[random.IntN(4)]
		s.conditions.RoundTrip = []time.Duration{0, 300 * time.Millisecond}[random.IntN(2)]
		s.stackCount = min(s.profileCounts["goroutine"], 10<<random.IntN(9))
		for range 30 {
			names := []event.Probe{event.Goroutines, event.Heap, event.Trace, event.Mutex, event.MemStats}
			s.requestProbes(requested,
				slices.DeleteFunc(names, func(event.Probe) bool { return random.IntN(2) == 0 })...)
			s.profileCounts["goroutine"] += 50 * random.IntN(2)
			s.runFor(10 * time.Second)
		}
		s.expectWithinBudget(t)
		for _, trace := range s.listRequests(event.Trace, 0, 300) {
			for _, other := range s.completedRequests {
				if other.task.stopsWorld && other.start.Before(trace.end) && trace.start.Before(other.end) {
					t.Fatalf("%v: %s overlaps a trace", s.profileCounts, other.task.name)
				}
			}
		}
		s.expectCount(t, event.CPU, 0, 300, 1, 30)
		s.expectCount(t, event.Goroutines, 0, 300, 1, 700)
		s.expectCount(t, event.Index, 0, 300, 95, 300)
		for _, name := range []event.Probe{event.GoroutineDump, event.GoroutineLeak, event.HeapAfterGC, event.Wall} {
			s.expectCount(t, name, 0, 300, 0, 0)
		}
	}
}

func TestSignalTriggersGoroutineBurst(t *testing.T) {
	for _, c := range []struct {
		name              string
		stackCount        int
		faultAt, deadline float64
		startFault        func(*simulation)
	}{
		{"goroutines", 500, 11, 4, func(s *simulation) { s.profileCounts["goroutine"] += 20 }},
		{"goroutines", 500, 60, 4, func(s *simulation) { s.profileCounts["goroutine"] += 20 }},
		{"goroutines", 5000, 60, 7, func(s *simulation) { s.profileCounts["goroutine"] += 20 }},
		{"round trip", 5000, 90, 7, func(s *simulation) { s.conditions.RoundTrip = 50 * time.Millisecond }},
		{"latency", 5000, 90, 7, func(s *simulation) { s.conditions.RequestLatency = time.Second }},
		{"request", 5000, 90, 6, func(s *simulation) { s.requestProbes(requested, event.Goroutines) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSimulation(Options{}, c.stackCount+100, 1000)
			s.stackCount = c.stackCount
			s.conditions.RoundTrip, s.conditions.RequestLatency = time.Millisecond, 20*time.Millisecond
			s.runFor(time.Duration(c.faultAt) * time.Second)
			s.expectCount(t, event.Goroutines, 0, 5.5, 3, 8)
			c.startFault(s)
			s.runFor(time.Minute)
			s.expectCount(t, event.Goroutines, c.faultAt, c.faultAt+c.deadline, 3, 6)
			s.expectCount(t, event.Goroutines, c.faultAt+c.deadline, c.faultAt+60, 1, 60)
			s.expectWithinBudget(t)
		})
	}
}

func TestGoroutineProfilesContinueAtJitteredIntervals(t *testing.T) {
	s := newSimulation(Options{}, 600, 1000)
	s.stackCount = 500
	requests := s.runFor(5*time.Minute).listRequests(event.Goroutines, 10, 300)
	var gaps []time.Duration
	for i := 1; i < len(requests); i++ {
		gaps = append(gaps, requests[i].start.Sub(requests[i-1].start))
	}
	shortest, longestDuration := slices.Min(gaps), slices.Max(gaps)
	if longestDuration > 5*time.Second || longestDuration-shortest < longestDuration/4 {
		t.Errorf("intervals range from %v to %v", shortest, longestDuration)
	}
}

func TestNoisySignalTriggersFewBursts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var detector changeDetector
	triggerCount := 0
	for i := range 1000 {
		increased := detector.addSample(1000+50*random.NormFloat64(), signals[0])
		if increased && i >= 2*detectorWindow {
			triggerCount++
		}
	}
	if triggerCount > 10 || !detector.addSample(1400, signals[0]) {
		t.Errorf("noise triggered %d bursts, or a step of 8 standard deviations triggered none", triggerCount)
	}
}

func TestHeapGrowthTriggersHeapProfiles(t *testing.T) {
	s := newSimulation(Options{}, 200, 10_000)
	s.conditions.LiveHeap = 100 * mebibyte
	s.runFor(2 * time.Minute)
	s.conditions.LiveHeap = 150 * mebibyte
	s.runFor(10*time.Second).expectCount(t, event.Heap, 120, 127, 2, 4)
}

func TestSlowTargetCostIsLearned(t *testing.T) {
	s := newSimulation(Options{}, 600, 1000)
	s.stackCount, s.slowdown = 500, 2
	requests := s.runFor(2*time.Minute).listRequests(event.Goroutines, 60, 120)
	actual := requests[len(requests)-1].cost
	predictedDuration := s.goroutinesTask.predictCPU(s.getState(s.now))
	if ratio := float64(predictedDuration) / float64(actual); ratio < 0.95 || ratio > 1.05 {
		t.Errorf("predicted cost = %v, actual cost = %v", predictedDuration, actual)
	}
}

// The expected values are the CPU time of Go 1.27 processes with these shapes.
func TestTraceEstimateIncludesStacks(t *testing.T) {
	for _, c := range []struct {
		goroutineCount, stackCount int
		expected                   time.Duration
	}{{5600, 5000, 150 * time.Millisecond}, {1150, 1000, 35 * time.Millisecond}, {50_000, 0, 48 * time.Millisecond}} {
		s := newSimulation(Options{Trace: TraceOn}, c.goroutineCount, 100)
		s.stackCount = c.stackCount
		actual := traceProbe.estimate(s.runFor(time.Second).getState(s.now)).CPU
		if actual < c.expected*3/4 || actual > c.expected*3/2 {
			t.Errorf("%d stacks: estimate is %v, expected about %v", c.stackCount, actual, c.expected)
		}
	}
}

func TestLargeMetricsPageDoesNotDelayFirstBurst(t *testing.T) {
	s := newSimulation(Options{}, 5600, 30_000).reportVersion("go1.27.5")
	s.stackCount, s.metricsBytes = 5000, 7_000_000
	s.runFor(10 * time.Minute)
	s.expectCount(t, event.Goroutines, 0, 5, 3, 3)
	s.expectCount(t, event.Heap, 0, 60, 1, 1)
	s.profileCounts["goroutine"] += 20
	s.runFor(10*time.Second).expectCount(t, event.Goroutines, 600, 606, 3, 3)
}

func TestUnaffordableMemStatsIsNeverRequested(t *testing.T) {
	s := newSimulation(Options{Thorough: true}, 5100, 30_000)
	s.stackCount = 5000
	s.runFor(20*time.Minute).expectCount(t, event.MemStats, 0, 1200, 0, 0)
}

func TestCPUContentionDoesNotSuspendSampling(t *testing.T) {
	s := newSimulation(Options{}, 5100, 5000)
	s.stackCount, s.contention = 5000, 4
	s.runFor(time.Minute)
	s.contention = 1
	s.profileCounts["goroutine"] += 20
	s.runFor(time.Minute)
	s.expectCount(t, event.Goroutines, 60, 67, 3, 4)
	s.expectCount(t, event.Goroutines, 67, 120, 1, 5)
	s.expectWithinBudget(t)
}

func TestRequestedDumpAndLeakProfileRunWithinLimits(t *testing.T) {
	for _, c := range []struct {
		name                 string
		goroutineCount       int
		liveHeap             float64
		goVersion            string
		dumpCount, leakCount int
	}{
		{"small target", 30, 4 * mebibyte, "", 6, 9},
		{"dump pause over 1 ms", 200, 4 * mebibyte, "", 0, 9},
		{"GC pause over 1 ms", 20_000, 4 * mebibyte, "", 0, 0},
		{"GC cycle over budget", 30, 4096 * mebibyte, "", 6, 0},
		{"unknown heap size", 30, 0, "", 6, 0},
		{"crash guard", 30, 4 * mebibyte, "go1.26.8", 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSimulation(Options{}, c.goroutineCount, 100)
			s.conditions.LiveHeap = c.liveHeap
			if c.goVersion != "" {
				s.reportVersion(c.goVersion)
			}
			s.runFor(10 * time.Second)
			s.requestProbes(requested, event.GoroutineDump, event.GoroutineLeak)
			s.runFor(85 * time.Second)
			s.requestProbes(requested)
			s.runFor(2 * time.Minute)
			s.expectCount(t, event.GoroutineDump, 0, 300, c.dumpCount, c.dumpCount)
			s.expectCount(t, event.GoroutineLeak, 0, 300, c.leakCount, c.leakCount)
			s.expectWithinBudget(t)
		})
	}
}

func TestStartupRunsEveryProbeImmediately(t *testing.T) {
	for _, roundTrip := range []time.Duration{0, 300 * time.Millisecond} {
		s := newSimulation(Options{}, 200, 100)
		s.conditions.RoundTrip = roundTrip
		s.runFor(70 * time.Second)
		for _, name := range []event.Probe{event.Cmdline, event.MemStats, event.Heap, event.CPU, event.Goroutines} {
			s.expectCount(t, name, 0, 0.1+2*roundTrip.Seconds(), 1, 1)
		}
		s.expectCount(t, event.Goroutines, 0, 5, 8, 14)
		s.expectCount(t, event.Goroutines, 10, 70, 50, 70)
		s.expectCount(t, event.CPU, 10, 70, 5, 6)
		s.expectCount(t, event.Trace, 0, 70, 0, 0)
	}
}

func TestUnaffordableProfileWaitsForBudget(t *testing.T) {
	s := newSimulation(Options{}, 1_000_000, 100).runFor(20 * time.Minute)
	s.expectCount(t, event.Goroutines, 0, 120, 0, 0)
	s.expectCount(t, event.Goroutines, 120, 1200, 1, 6)
	if kinds := s.listFailureKinds(event.Goroutines); !slices.Equal(kinds, onlyWithheld) {
		t.Errorf("failure kinds = %v", kinds)
	}
	thorough := newSimulation(Options{Thorough: true}, 1_000_000, 100).runFor(time.Minute)
	thorough.expectCount(t, event.Goroutines, 0, 60, 1, 1)
}

func TestTargetNearMemoryLimitGetsOneHeapProfile(t *testing.T) {
	s := newSimulation(Options{Trace: TraceOn, Thorough: true}, 200, 100)
	s.conditions.MemoryLimit, s.conditions.MemoryUsed = 256*mebibyte, 243*mebibyte
	s.runFor(time.Minute)
	s.expectCount(t, event.Heap, 0, 60, 1, 1)
	s.expectCount(t, event.MemStats, 0, 60, 1, 3)
	for _, name := range []event.Probe{event.Goroutines, event.CPU, event.Trace, event.Mutex, event.Block} {
		s.expectCount(t, name, 0, 60, 0, 0)
		if kinds := s.listFailureKinds(name); !slices.Equal(kinds, onlyWithheld) {
			t.Errorf("%s: failure kinds = %v", name, kinds)
		}
	}
	s.conditions.MemoryUsed = 100 * mebibyte
	s.runFor(time.Minute).expectCount(t, event.Goroutines, 60, 120, 30, 80)
}

func TestHeapProfileIsTakenOnlyBeyondSoftLimit(t *testing.T) {
	for isSoft, expected := range map[bool]int{true: 1, false: 0} {
		s := newSimulation(Options{}, 200, 100)
		s.conditions.MemoryLimit, s.conditions.MemoryUsed, s.conditions.SoftLimit = 256*mebibyte, 256*mebibyte, isSoft
		s.runFor(time.Minute).expectCount(t, event.Heap, 0, 60, expected, expected)
	}
}

func TestRequestsShortenIntervals(t *testing.T) {
	s := newSimulation(Options{}, 200, 100).runFor(20 * time.Second)
	s.requestProbes(requested, event.Heap, event.Mutex, event.CPU)
	s.runFor(20 * time.Second)
	s.expectCount(t, event.Heap, 20, 40, 9, 11)
	s.expectCount(t, event.Mutex, 20, 40, 9, 11)
	s.expectCount(t, event.CPU, 20, 40, 1, 2)
	s.requestProbes(onScreen, event.CPU)
	s.runFor(22*time.Second).expectCount(t, event.CPU, 40, 60, 7, 9)
}

func TestBusyProfilerCausesBackoff(t *testing.T) {
	s := newSimulation(Options{}, 200, 100)
	s.failures[event.CPU] = newFailure(event.Busy, "in use", "")
	s.requestProbes(onScreen, event.CPU)
	s.runFor(5*time.Minute).expectCount(t, event.CPU, 0, 300, 3, 5)
	if kinds := s.listFailureKinds(event.CPU); len(kinds) != 1 {
		t.Errorf("failure kinds = %v", kinds)
	}
}

func TestUnreachableTargetGetsOnlyHeartbeats(t *testing.T) {
	s := newSimulation(Options{}, 200, 100).runFor(20 * time.Second)
	healthyFailures := s.failures
	s.failures = map[event.Probe]*event.Failure{}
	for _, p := range allProbes {
		s.failures[p.name] = newFailure(event.Unreachable, "refused", "")
	}
	s.runFor(time.Minute).expectCount(t, "", 23, 80, 50, 60)
	s.failures = healthyFailures
	s.runFor(6 * time.Second)
	for _, name := range []event.Probe{event.Cmdline, event.Goroutines, event.MemStats, event.Metrics, event.CPU} {
		s.expectCount(t, name, 80, 84, 1, 8)
	}
}

func TestCrashLoopStaysWithinBudget(t *testing.T) {
	healthy, failingSimulation := newSimulation(Options{}, 50_000, 2000), newSimulation(Options{}, 200_000, 100)
	failingSimulation.failures[event.Goroutines] = newFailure(event.Unreachable, "reset", "")
	for range 100 {
		for _, s := range []*simulation{healthy, failingSimulation} {
			s.conditions.Run++
			s.runFor(3 * time.Second)
		}
	}
	healthy.expectWithinBudget(t)
	// A request that fails after the target has done the work is charged too.
	failingSimulation.expectCount(t, event.Goroutines, 0, 300, 2, 8)
}

func TestExpensiveProbesWaitForMemoryUsage(t *testing.T) {
	s := newSimulation(Options{Trace: TraceOn}, 200, 100)
	s.failures[event.Metrics] = nil
	reportedAt := s.runFor(3*time.Second).listRequests(event.Metrics, 0, 3)[0].end
	for _, request := range s.completedRequests {
		if request.task.isExpensive && request.start.Before(reportedAt) {
			t.Errorf("%s did not wait", request.task.name)
		}
	}
}

func TestNarrowHeapGoalLengthensIntervals(t *testing.T) {
	for goal, expected := range map[float64][2]int{400: {50, 75}, 205: {3, 15}} {
		s := newSimulation(Options{}, 200, 100)
		s.conditions.LiveHeap, s.conditions.HeapGoal = 200*mebibyte, goal*mebibyte
		s.runFor(71*time.Second).expectCount(t, event.Goroutines, 10, 70, expected[0], expected[1])
	}
}

func TestReplicaGetsExpensiveProbesOnlyInSlot(t *testing.T) {
	s := newSimulation(Options{}, 100, 50)
	runInMode := func(mode SamplingMode, duration time.Duration) {
		s.conditions.SamplingMode = mode
		s.setConditions(s.conditions)
		s.runFor(duration)
	}
	runInMode(CheapOnly, 30*time.Second)
	runInMode(InSlot, 3*time.Second)
	runInMode(CheapOnly, 30*time.Second)
	s.expectCount(t, event.Index, 0, 60, 25, 61)
	for name, count := range map[event.Probe]int{event.Goroutines: 4, event.CPU: 1, event.Heap: 1, event.MemStats: 2} {
		s.expectCount(t, name, 0, 30, 0, 0)
		s.expectCount(t, name, 30, 34, count, 2*count)
		s.expectCount(t, name, 35, 60, 0, 0)
	}
}
