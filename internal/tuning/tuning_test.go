package tuning

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/tuning/tuningtest"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
)

type second = tuningtest.Load

const mib = tuningtest.MiB

var (
	thrashing   = second{LiveBytes: 16 * mib, Alloc: 800 * mib, GCShare: 0.18}
	exhausted   = second{CPU: 0.2, Requests: 100, Latency: 0.5, PoolSize: 2, InUse: 2, WaiterCount: 48}
	poolFinding = diagnosis.Finding{Kind: diagnosis.PoolExhausted, Resource: &resources.Resource{
		Library: profiles.SQLPool, ReportedStats: &history.PoolReading{Name: "orders", Kind: profiles.SQLPool},
	}}
)

func describeSuggestions(suggestions []diagnosis.Suggestion) string {
	var all []string
	for _, s := range suggestions {
		all = append(all, FormatSettings(s.Settings))
	}
	return strings.Join(all, "; ")
}

func TestSuggestions(t *testing.T) {
	newFinding := func(k diagnosis.Kind) diagnosis.Finding { return diagnosis.Finding{Kind: k} }
	newContainer := func(size uint64) *agent.Cgroup { return &agent.Cgroup{MemoryLimit: size * mib} }
	atLimit := second{LiveBytes: 100 * mib, Alloc: 100 * mib, Limit: 112 * mib, GCShare: 0.4}
	for _, c := range []struct {
		name     string
		second   second
		cgroup   *agent.Cgroup
		finding  diagnosis.Finding
		item     string
		expected string
	}{
		{"GOGC with a guard", thrashing, nil, newFinding(diagnosis.GCThrash), "",
			"gogc 100 → 800, gomemlimit off → 256MiB"},
		{"GOGC within the container", thrashing, newContainer(192), newFinding(diagnosis.GCThrash), "",
			"gogc 100 → 400, gomemlimit off → 168MiB"},
		{"no headroom in the container", thrashing, newContainer(48), newFinding(diagnosis.GCThrash), "", ""},
		{"no GOGC at the limit", atLimit, nil, newFinding(diagnosis.GCThrash), "", ""},
		{"a higher limit", atLimit, newContainer(1024), newFinding(diagnosis.MemoryLimit), "",
			"gomemlimit 112MiB → 256MiB"},
		{"no higher than the container", atLimit, newContainer(128), newFinding(diagnosis.MemoryLimit), "", ""},
		{"no limit for a leak", atLimit, nil,
			diagnosis.Finding{Kind: diagnosis.MemoryLimit, CausedBy: diagnosis.HeapLeak}, "", ""},
		{"nothing for a leak", thrashing, nil, newFinding(diagnosis.HeapLeak), "", ""},
		{"a limit for a container", second{}, newContainer(1024), diagnosis.Finding{}, "heap-stable",
			"gomemlimit off → 896MiB"},
		{"no suggestion for a low GC share", second{GCShare: 0.01}, nil, diagnosis.Finding{}, "gc-pressure", ""},
		{"Ps for the quota", second{}, &agent.Cgroup{CPUQuota: 1.5}, newFinding(diagnosis.CPUThrottling), "",
			"gomaxprocs 4 → 2"},
		{"no Ps without cores", second{CPU: 4}, nil, newFinding(diagnosis.CPUSaturation), "", ""},
		{"a larger pool", exhausted, nil, poolFinding, "", "orders.max-open 2 → 16, orders.max-idle 2 → 16"},
		{"no larger than the demand",
			second{CPU: 0.2, Requests: 100, Latency: 0.1, PoolSize: 4, InUse: 4, WaiterCount: 3},
			nil, poolFinding, "", "orders.max-open 4 → 8, orders.max-idle 2 → 8"},
		{"no pool for slow holders", second{Requests: 1, Latency: 9, PoolSize: 4, InUse: 4, WaiterCount: 9}, nil,
			poolFinding, "", ""},
		{"no pool without CPU", second{Requests: 100, Latency: 0.5, PoolSize: 2, InUse: 2, WaiterCount: 48, CPU: 3.9},
			nil,
			poolFinding, "", ""},
		{"no pool for a deadlock", exhausted, nil,
			diagnosis.Finding{Kind: diagnosis.PoolDeadlock, Resource: poolFinding.Resource}, "", ""},
		{"no pool for another fault's effect", exhausted, nil, diagnosis.Finding{Kind: poolFinding.Kind,
			Resource: poolFinding.Resource, CausedBy: diagnosis.StalledCall}, "", ""},
		{"a bound on concurrency", second{Requests: 400, Latency: 0.05}, nil, diagnosis.Finding{},
			"bounded-concurrency", "requests.limit → 128"},
		{"a bound on rate", second{Requests: 400, Latency: 0.05}, nil, diagnosis.Finding{}, "burst-control",
			"limiter.rate → 1000, limiter.burst → 200"},
	} {
		service := tuningtest.New()
		service.Report.Cgroup = c.cgroup
		s := service.Simulate(10, c.second).Snapshot()
		if actual := describeSuggestions(append(Suggest(s, c.finding),
			SuggestForItem(s, c.item)...)); actual != c.expected {
			t.Errorf("%s: got %q, expected %q", c.name, actual, c.expected)
		}
	}
}

func TestEffectStatesExtraMemoryWithoutContainerLimit(t *testing.T) {
	actual := Suggest(tuningtest.New().Simulate(10, thrashing).Snapshot(),
		diagnosis.Finding{Kind: diagnosis.GCThrash})[0]
	if !CanTry(actual) || !strings.Contains(actual.Effect,
		"from 18% to about 2% of CPU, for 120 MiB to 160 MiB more memory") {
		t.Errorf("got %+v", actual)
	}
}

func TestNothingIsSuggestedWithoutEvidence(t *testing.T) {
	service := tuningtest.New()
	service.SubmitEvent(event.Event{Capture: &event.Capture{Probe: event.RoundTrip}})
	for kind := range advisersByKind {
		if actual := Suggest(service.Snapshot(), diagnosis.Finding{Kind: kind}); actual != nil {
			t.Errorf("%s: %v", kind, actual)
		}
	}
	for item := range advisersByItem {
		if actual := SuggestForItem(service.Snapshot(), item); actual != nil {
			t.Errorf("%s: %v", item, actual)
		}
	}
}

// newMemStatsSnapshot returns a target that reports only MemStats, with a live heap of 16 MiB and 50 GC cycles per
// second. memoryLimit is the value of --memory-limit in bytes, or 0.
func newMemStatsSnapshot(heapGoal, memoryLimit uint64) *history.Snapshot {
	store, start := history.New(), time.Unix(1e9, 0)
	if memoryLimit > 0 {
		limit := &event.Setting{Name: event.MemoryLimit, Value: fmt.Sprint(memoryLimit), Origin: "flag"}
		store.Add(history.Decode(event.Event{Time: start, Target: "a", Setting: limit}))
	}
	for i := range uint64(10) {
		body, _ := json.Marshal(map[string]runtime.MemStats{"memstats": {
			NextGC: heapGoal, HeapAlloc: heapGoal - mib, Sys: heapGoal + 8*mib,
			TotalAlloc: (i + 1) * 50 * (heapGoal - 16*mib), NumGC: uint32(i+1) * 50,
		}})
		capture := &event.Capture{Probe: event.Expvar, Body: body}
		store.Add(history.Decode(event.Event{Time: start.Add(time.Duration(i) * time.Second), Target: "a",
			Capture: capture}))
	}
	return store.Snapshot("a", start.Add(9*time.Second))
}

func TestKnownContainerLimitLeavesUnknownGOMEMLIMITUnchanged(t *testing.T) {
	actual := Suggest(newMemStatsSnapshot(32*mib, 1024*mib), diagnosis.Finding{Kind: diagnosis.GCThrash})
	if describeSuggestions(actual) != "gogc → 800" || CanTry(actual[0]) {
		t.Errorf("suggestions: %+v", actual)
	}
}

// simulateWithout plays ten seconds, and removes a measurement from each report before the target's history gets it.
func simulateWithout(load second, removeFields func(*agent.Report)) *history.Snapshot {
	complete, reducedService := tuningtest.New(), tuningtest.New()
	for range 10 {
		report := complete.Simulate(1, load).Report
		removeFields(&report)
		body, _ := json.Marshal(report)
		reducedService.Now = complete.Now
		reducedService.SubmitEvent(event.Event{Capture: &event.Capture{Probe: event.Agent, Body: body}})
	}
	return reducedService.Snapshot()
}

func TestUnknownInputSatisfiesNoSafetyCondition(t *testing.T) {
	removeStat := func(stat agent.Stat) func(*agent.Report) {
		return func(report *agent.Report) { delete(report.Pools[0].Stats, stat) }
	}
	removeCPU := func(report *agent.Report) { report.Process.CPUSeconds = 0 }
	hideCgroup := func(report *agent.Report) { report.Build.OS = "linux" }
	countWaitsOnly := func(report *agent.Report) {
		stats := report.Pools[0].Stats
		stats[agent.WaitsTotal] = stats[agent.AcquiredTotal]
		delete(stats, agent.AcquiredTotal)
	}
	useTwoProcs := func(removeFields func(*agent.Report)) func(*agent.Report) {
		return func(report *agent.Report) {
			report.Runtime.Metrics["/sched/gomaxprocs:threads"] = 2
			removeFields(report)
		}
	}
	timingOut := exhausted
	timingOut.Errors = timingOut.Requests
	atLimit := second{LiveBytes: 100 * mib, Alloc: 100 * mib, Limit: 112 * mib, GCShare: 0.4}
	gcThrash, memoryLimit := diagnosis.Finding{Kind: diagnosis.GCThrash}, diagnosis.Finding{Kind: diagnosis.MemoryLimit}
	saturation := diagnosis.Finding{Kind: diagnosis.CPUSaturation}
	for _, test := range []struct {
		name     string
		snapshot *history.Snapshot
		finding  diagnosis.Finding
		expected string // in the text; empty for no suggestion
	}{
		{"acquisition rate", simulateWithout(exhausted, removeStat(agent.AcquiredTotal)), poolFinding, "the hold time"},
		{"waits that time out", simulateWithout(timingOut, countWaitsOnly), poolFinding, "the hold time"},
		{"pool limit", simulateWithout(exhausted, removeStat(agent.Max)), poolFinding, "the pool's limit"},
		{"CPU use, for a pool", simulateWithout(exhausted, removeCPU), poolFinding, "CPU headroom"},
		{"CPU use, for GOMAXPROCS", simulateWithout(second{CPU: 2}, useTwoProcs(removeCPU)), saturation, ""},
		{"CPU quota", simulateWithout(second{CPU: 2}, useTwoProcs(hideCgroup)), saturation, ""},
		{"container limit, for GOGC", newMemStatsSnapshot(32*mib, 0), gcThrash, "--memory-limit"},
		{"unreadable cgroup, for GOGC", simulateWithout(thrashing, hideCgroup), gcThrash, "--memory-limit"},
		{"container limit, for GOMEMLIMIT", simulateWithout(atLimit, hideCgroup), memoryLimit, "--memory-limit"},
		{"current GOMEMLIMIT", newMemStatsSnapshot(18*mib, 1024*mib), memoryLimit, "If GOMEMLIMIT is"},
	} {
		suggestions := Suggest(test.snapshot, test.finding)
		if (len(suggestions) == 0) != (test.expected == "") {
			t.Errorf("unknown %s: suggestions %+v, expected %q", test.name, suggestions, test.expected)
		}
		for _, suggestion := range suggestions {
			if len(suggestion.Settings) > 0 || !strings.Contains(suggestion.Text, test.expected) {
				t.Errorf("unknown %s: suggestion %+v, expected %q and no settings", test.name, suggestion,
					test.expected)
			}
		}
	}
	if actual := Suggest(simulateWithout(exhausted, countWaitsOnly),
		poolFinding); !strings.Contains(describeSuggestions(actual), "2 → 16") {
		t.Errorf("waits that succeed: suggestions %+v", actual)
	}
}

func TestPeakHeapIsPredictedFromObservedPeaks(t *testing.T) {
	steady, burst := second{LiveBytes: 16 * mib, Alloc: 100 * mib}, second{LiveBytes: 48 * mib, Alloc: 100 * mib}
	// The burst is older than the window of the medians.
	model, _ := NewGCModel(tuningtest.New().Simulate(5, steady).Simulate(1, burst).Simulate(60, steady).Snapshot())
	for settings, expected := range map[GCSettings]float64{{400, math.Inf(1)}: 240 * mib, {400, 104 * mib}: 97 * mib} {
		if actual := model.Predict(settings).PeakHeap; math.Abs(actual-expected) > mib {
			t.Errorf("%v: peak heap %.0f MiB, expected %.0f MiB", settings, actual/mib, expected/mib)
		}
	}
}

func TestSuggestionsAreStableUnderNoise(t *testing.T) {
	random, service, seen := rand.New(rand.NewPCG(1, 1)), tuningtest.New(), map[string]bool{}
	addNoise := func(v float64) float64 { return v * (0.8 + 0.4*random.Float64()) }
	for i := range 120 {
		service.Simulate(1, second{
			LiveBytes: addNoise(16 * mib), Alloc: addNoise(800 * mib), GCShare: addNoise(0.12),
			CPU: 1, Requests: addNoise(100), Latency: 0.5, PoolSize: 2, InUse: 2, WaiterCount: math.Round(addNoise(40)),
		})
		if s := service.Snapshot(); i > 5 {
			seen[describeSuggestions(append(Suggest(s, poolFinding),
				Suggest(s, diagnosis.Finding{Kind: diagnosis.GCThrash})...))] = true
		}
	}
	if len(seen) != 1 {
		t.Errorf("expected one distinct suggestion, got %v", seen)
	}
}

func TestSuggestionsIgnoreSamplesBeforeChange(t *testing.T) {
	service := tuningtest.New().Simulate(30, exhausted)
	service.SubmitEvent(event.Event{Change: &event.Change{ID: "a", State: event.OnTrial}})
	service.Simulate(6, second{Requests: 300, Latency: 0.02, PoolSize: 16, InUse: 6})
	if actual := Suggest(service.Snapshot(), poolFinding); actual != nil {
		t.Errorf("got %v", actual)
	}
}

func TestPredict(t *testing.T) {
	m := GCModel{LiveHeap: 100 * mib, AllocRate: 200 * mib, Overhead: 10 * mib,
		MeasuredState: GCState{PeakHeap: 200 * mib, Rate: 2, Share: 0.1}}
	off := math.Inf(1)
	for settings, expected := range map[GCSettings]GCState{
		{400, off}:       {PeakHeap: 500 * mib, Memory: 510 * mib, Rate: 0.5, Share: 0.025},
		{off, 510 * mib}: {PeakHeap: 485 * mib, Memory: 495 * mib, Rate: 200.0 / 385, Share: 10.0 / 385, AtLimit: true},
		{100, 50 * mib}:  {PeakHeap: 80 * mib, Memory: 90 * mib, Rate: 250, Share: 0.5, AtLimit: true},
		{off, off}:       {PeakHeap: off, Memory: off},
	} {
		approximatelyEqual := cmp.Comparer(func(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-9*a })
		if diff := cmp.Diff(expected, m.Predict(settings), approximatelyEqual); diff != "" {
			t.Errorf("%v: %s", settings, diff)
		}
	}
}

func TestPredictIncludesFloatingGarbage(t *testing.T) {
	// The mark takes 0.4 s of each half second. Assists hold its allocation to 30 MiB, of the 80 that would come.
	m := GCModel{LiveHeap: 100 * mib, AllocRate: 200 * mib,
		MeasuredState: GCState{PeakHeap: 200 * mib, Rate: 2, Share: 0.4}}
	for gogc, expected := range map[float64]float64{100: 200, 400: 750} {
		if actual := m.Predict(GCSettings{gogc, math.Inf(1)}).PeakHeap / mib; math.Abs(actual-expected) > 1e-6 {
			t.Errorf("at GOGC %.0f the heap peaks at %.0f MiB, expected %.0f", gogc, actual, expected)
		}
	}
}

func TestPropose(t *testing.T) {
	report := tuningtest.New().Simulate(1, exhausted).Report
	for args, expected := range map[string]string{
		"GOGC=off gomemlimit=1Gi": "gogc 100 → off, gomemlimit off → 1GiB",
		"gogc=5":                  "gogc=5 is outside the valid range: 10 to 10000, or off",
		"gogc=1e2 gogc=200":       "gogc is specified twice",
		"gomaxprocs=off":          "gomaxprocs=off is outside the valid range: 1 to 4",
		"gc=1":                    `the agent has no knob "gc"; it has gogc, gomemlimit,`,
		"mutex-profile=10":        "mutex-profile: it may crash",
	} {
		settings, _ := ParseSettings(strings.Fields(args))
		proposal, err := Propose(&report, settings)
		actual := FormatSettings(proposal.Settings) + strings.Join(proposal.Risks, "")
		if err != nil {
			actual = err.Error()
		}
		if !strings.Contains(actual, expected) {
			t.Errorf("%s: got %q, expected %q", args, actual, expected)
		}
	}
}

func TestPersistenceInstructions(t *testing.T) {
	actual := FormatPersistence([]diagnosis.Setting{
		{Knob: "gogc", From: "50", To: "400"}, {Knob: "gomemlimit", From: "off", To: "1GiB"},
		{Knob: "orders.max-open", To: "unlimited"}, {Knob: "cache.ttl", To: "5s"},
		{Knob: "a.workers", To: "1; os.Exit(1)"},
	}, Workload{Name: "deploy/shop", Container: "app"})
	expected := PersistenceInstructions{
		Env:           []string{"GOGC=400", "GOMEMLIMIT=1GiB"},
		Kubectl:       "kubectl set env deploy/shop --containers=app GOGC=400 GOMEMLIMIT=1GiB",
		KubectlRevert: "kubectl set env deploy/shop --containers=app GOGC=50 GOMEMLIMIT-",
		Go: []string{"db.SetMaxOpenConns(0)", "// start cache.ttl at 5s",
			"// start a.workers at 1; os.Exit(1)"},
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}
}

func TestKubectlCommandsQuoteShellMetacharacters(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	const shellMetacharacters = `it's $(echo a) "b" ; c`
	instructions := FormatPersistence([]diagnosis.Setting{{Knob: "gogc", To: shellMetacharacters},
		{Knob: "$(ECHO)", To: "1"}}, Workload{Name: shellMetacharacters})
	out, err := exec.Command("sh", "-c",
		`kubectl() { printf '%s\n' "$@"; }; `+instructions.Kubectl+"; "+instructions.KubectlRevert).CombinedOutput()
	if expected := "set\nenv\n" + shellMetacharacters + "\n--containers=CONTAINER\nGOGC=" + shellMetacharacters +
		"\nset\nenv\n" + shellMetacharacters + "\n--containers=CONTAINER\nGOGC-\n"; err != nil ||
		string(out) != expected {
		t.Errorf("got %q, %v", out, err)
	}
}

func BenchmarkSuggest(b *testing.B) {
	inUse := exhausted
	inUse.Alloc, inUse.GCShare = thrashing.Alloc, thrashing.GCShare
	s := tuningtest.New().Simulate(600, inUse).Snapshot()
	for b.Loop() {
		Suggest(s, poolFinding)
		Suggest(s, diagnosis.Finding{Kind: diagnosis.GCThrash})
		for item := range advisersByItem {
			SuggestForItem(s, item)
		}
	}
}

func TestFindingClearsAfterBetterOutcome(t *testing.T) {
	for judgement, expected := range map[event.Judgement]bool{event.Better: false, event.Unclear: true} {
		var tracker diagnosis.Tracker
		service := tuningtest.New()
		simulateLoad := func(seconds int, second tuningtest.Load) (found bool) {
			for range seconds {
				findings := tracker.Evaluate(service.Simulate(1, second).Snapshot()).Findings
				found = slices.ContainsFunc(findings, func(f diagnosis.Finding) bool {
					return f.Kind == diagnosis.GCThrash
				})
			}
			return found
		}
		if !simulateLoad(20, tuningtest.Load{Alloc: 800 * tuningtest.MiB, GCShare: 0.3}) {
			t.Fatal("no finding was raised")
		}
		service.SubmitEvent(event.Event{Change: &event.Change{ID: "a", State: event.OnTrial,
			Outcome: &event.Outcome{Judgement: judgement}}})
		if actual := simulateLoad(9,
			tuningtest.Load{Alloc: 800 * tuningtest.MiB, GCShare: 0.02, GOGC: 800}); actual != expected {
			t.Errorf("after a change with outcome %s, the finding is active: %t", judgement, actual)
		}
	}
}
