package views

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

var startTime = time.Date(2026, 3, 14, 9, 30, 0, 0, time.UTC)

func getTimeAtSecond(n int) time.Time { return startTime.Add(time.Duration(n) * time.Second) }

// fakeService is a synthetic service whose database pool is exhausted after 20 seconds.
type fakeService struct {
	name            string
	durationSeconds int
	// hasNoAgent omits the agent.
	hasNoAgent bool
	// isHealthy omits the fault.
	isHealthy bool
	// isIdle omits every request.
	isIdle bool
	// agentStartSecond is the first second at which the agent responds.
	agentStartSecond int
	// nonResidentMiB is subtracted from the resident memory.
	nonResidentMiB uint64
	// suffix is added to a function's name, a label and a pool's name.
	suffix string
	// extraStackCount is how many more kinds of goroutine it has.
	extraStackCount int
}

const faultStartSecond = 20

func (s fakeService) getFaultSeconds(second int) int {
	if s.isHealthy {
		return 0
	}
	return max(0, second-faultStartSecond)
}

func (s fakeService) countWaiters(second int) int { return min(48, 4*s.getFaultSeconds(second)) }

func (s fakeService) addEvents(t testing.TB, log *incident.Log) {
	for _, e := range s.buildEvents(t) {
		log.Add(history.Decode(e))
	}
}

func (s fakeService) buildEvents(t testing.TB) (events []event.Event) {
	addCapture := func(second int, capture event.Capture) {
		events = append(events, event.Event{Time: getTimeAtSecond(second), Target: s.name, Capture: &capture})
	}
	for second := range s.durationSeconds + 1 {
		index := fmt.Sprintf("<tr><td>%d</td><td><a href='goroutine?debug=1'>goroutine</a></td></tr>\n"+
			"<tr><td>9</td><td><a href='threadcreate?debug=1'>threadcreate</a></td></tr>\n", 14+s.countWaiters(second))
		addCapture(second, event.Capture{Probe: event.Index, Body: []byte(index), Cost: 4 * time.Millisecond})
		addCapture(second, event.Capture{Probe: event.RoundTrip,
			Duration: time.Duration(300+second%7*100) * time.Microsecond})
		addCapture(second, event.Capture{Probe: event.Goroutines, Body: s.encodeGoroutines(t, second)})
		if second%10 == 0 {
			addCapture(second, event.Capture{Probe: event.Heap, Body: s.encodeHeap(t, second)})
			addCapture(second, event.Capture{Probe: event.Trace,
				Failure: &event.Failure{Kind: event.Skipped, Message: "tracing can crash this release"}})
		}
		if !s.hasNoAgent && second >= s.agentStartSecond {
			addCapture(second, event.Capture{Probe: event.Agent, Body: s.encodeReport(t, second)})
		} else if second == 0 {
			addCapture(second, event.Capture{Probe: event.Agent,
				Failure: &event.Failure{Kind: event.Absent, Message: "no agent is mounted", Hint: "mount it"}})
		}
	}
	return events
}

type sample struct {
	stack  string
	values []int64
	labels []profiles.Label
}

func encodeProfile(t testing.TB, types []profiles.SampleType, samples []sample) []byte {
	p := profiles.Profile{Types: types}
	for _, s := range samples {
		var stack []profiles.FrameID
		for function := range strings.SplitSeq(s.stack, " < ") {
			stack = append(stack, profiles.FrameID(len(p.Frames)))
			p.Frames = append(p.Frames,
				profiles.Frame{Function: function, File: "/src/shop/orders.go", Line: 10 + len(function)})
		}
		if s.values[0] > 0 {
			p.Samples = append(p.Samples, profiles.Sample{Stack: stack, Values: s.values, Labels: s.labels})
		}
	}
	var body bytes.Buffer
	if err := p.WritePprof(&body); err != nil {
		t.Fatal(err)
	}
	return body.Bytes()
}

func (s fakeService) encodeGoroutines(t testing.TB, second int) []byte {
	handler := " < database/sql.(*DB).QueryContext < main.saveOrder" + s.suffix +
		" < net/http.serverHandler.ServeHTTP < net/http.(*conn).serve"
	samples := []sample{
		{"runtime.gopark < runtime.selectgo < database/sql.(*DB).conn" + handler,
			[]int64{int64(s.countWaiters(second))},
			[]profiles.Label{{Key: "route", Value: "/orders" + s.suffix}}},
		{"runtime.gopark < internal/poll.runtime_pollWait < net.(*conn).Read" + handler, []int64{2}, nil},
		{"runtime.gopark < runtime.chanrecv < main.mailWorker", []int64{11}, nil},
		{"runtime.gopark < time.Sleep < main.main", []int64{1}, nil},
	}
	for i := range s.extraStackCount {
		samples = append(samples, sample{fmt.Sprintf("runtime.gopark < runtime.selectgo < main.loop%d", i),
			[]int64{int64(1 + (i+second)%2)}, nil})
	}
	return encodeProfile(t, []profiles.SampleType{{Name: "goroutine", Unit: "count"}}, samples)
}

func (s fakeService) encodeHeap(t testing.TB, second int) []byte {
	n := int64(second + 1)
	return encodeProfile(t, []profiles.SampleType{
		{Name: "alloc_objects", Unit: "count"}, {Name: "alloc_space", Unit: "bytes"},
		{Name: "inuse_objects", Unit: "count"}, {Name: "inuse_space", Unit: "bytes"},
	}, []sample{
		{"bytes.growSlice < main.render" + s.suffix, []int64{n * 1000, n * 12 << 20, 10, 1 << 20}, nil},
		{"main.(*cache).put < main.main", []int64{n, n << 16, n, 8<<20 + n<<16}, nil},
		{"main.(*cache).put < main.preload", []int64{1, 1 << 19, 1, 1 << 19}, nil},
	})
}

func (s fakeService) encodeReport(t testing.TB, second int) []byte {
	const mib = 1 << 20
	n, faultSeconds := uint64(second), uint64(s.getFaultSeconds(second))
	seconds, requestCount := float64(second), 300*(n-faultSeconds)
	if s.isIdle {
		requestCount = 0
	}
	body, err := json.Marshal(agent.Report{
		Protocol: agent.Protocol, Instance: "one", Started: startTime.Add(-time.Hour), Uptime: 3600 + seconds,
		Build: agent.Build{GoVersion: "go1.26.8"},
		Runtime: agent.Runtime{
			Goroutines: 14 + s.countWaiters(second), Threads: 9, NumCPU: 8,
			SchedLatency: agent.Histogram{{20e3, 24e3, 1 + 900*n}, {400e3, 480e3, 1 + 95*n}, {4e6, 4.8e6, 1 + 5*n}},
			GCPauses:     agent.Histogram{{100e3, 120e3, 1 + 2*n}},
			Metrics: map[string]float64{
				"/sched/gomaxprocs:threads": 4, "/sched/goroutines/runnable:goroutines": float64(second % 3),
				"/gc/gogc:percent": 100, "/gc/gomemlimit:bytes": 64 * mib,
				"/memory/classes/heap/objects:bytes": float64(12+second%4*2) * mib, "/gc/heap/live:bytes": 10 * mib,
				"/gc/heap/goal:bytes":               20 * mib,
				"/memory/classes/heap/unused:bytes": mib, "/memory/classes/heap/free:bytes": 3 * mib,
				"/memory/classes/heap/released:bytes": 0,
				"/memory/classes/heap/stacks:bytes":   mib, "/memory/classes/total:bytes": 30 * mib,
				"/gc/heap/allocs:bytes":      seconds * 12 * mib,
				"/gc/cycles/total:gc-cycles": seconds, "/cpu/classes/total:cpu-seconds": 4 * seconds,
				"/cpu/classes/gc/total:cpu-seconds": seconds / 8, "/cpu/classes/gc/mark/idle:cpu-seconds": 0,
			},
		},
		Process: agent.Process{CPUSeconds: 1 + 1.5*seconds + math.Round(math.Sin(seconds/2)*8)/8,
			ResidentBytes: (40 - s.nonResidentMiB) * mib, OpenFDs: 70, MaxFDs: 1024},
		Requests: &agent.Requests{Latency: agent.Histogram{{20e6, 21e6, 1 + requestCount},
			{400e6, 410e6, 1 + 190*faultSeconds}}},
		Servers: []agent.Server{{Name: "api", ReadHeaderTimeout: 5, Open: 60, Active: 50}},
		Pools: []agent.Pool{{Name: "orders" + s.suffix, Kind: agent.SQLPool, Stats: agent.Stats{
			agent.Max: 2, agent.InUse: 2, agent.WaitsTotal: 190 * float64(faultSeconds),
			agent.WaitSecondsTotal: 48 * float64(faultSeconds),
		}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// withFixedVerdict swaps diagnosis for a fixed one, so that the goldens change only when the screens do.
func withFixedVerdict(evaluatedIncident *incident.Incident) *incident.Incident {
	fixedIncident := *evaluatedIncident
	target := fixedIncident.Targets[0]
	sample, _ := target.Goroutines()
	cause := diagnosis.Finding{
		Target: target.Target, Kind: diagnosis.PoolExhausted, Severity: diagnosis.Fail,
		Since:    getTimeAtSecond(faultStartSecond + 5),
		Resource: &resources.Resource{ID: "pool orders"},
		Summary:  "48 goroutines wait for one of 2 database connections", Impact: "request p99 is 410 ms",
		Culprit: sample.Groups[0].Stack.Caller,
		Caveat:  "The database may be slow; its own log would tell",
		Evidence: []diagnosis.Evidence{
			{Text: "48 waiters in each of 5 samples", Source: "goroutine", Screen: diagnosis.OnPools},
			{Text: "2 holders read from the database", Source: "goroutine", Screen: diagnosis.OnGoroutines,
				Stack: sample.Groups[len(sample.Groups)-2].Stack},
		},
		Suggestions: []diagnosis.Suggestion{
			{Text: "Raise the pool's size", Effect: "The queue should empty",
				Settings: []diagnosis.Setting{{Knob: "orders.max-open", From: "2", To: "16", Live: true}}},
			{Text: "Hold connections for less time",
				Code: "rows, err := db.QueryContext(ctx, query)\ndefer rows.Close() // at once"},
		},
	}
	effect := diagnosis.Finding{
		Target: target.Target, Kind: diagnosis.GoroutineLeak, Severity: diagnosis.Warn, CausedBy: cause.Kind,
		CauseKey: cause.Key(), Summary: "Goroutines rose from 14 to 62",
	}
	newItemText := func(id, group, question string) checklist.Text {
		return checklist.Text{ID: id, Group: group, Question: question, Why: "Users wait when it is not so.",
			Advice: "Make it so."}
	}
	target.Verdict, target.Health = incident.Fail, incident.Fail
	target.Findings = []diagnosis.Finding{cause, effect}
	target.Checklist = []checklist.Item{
		{Text: newItemText("sched-latency", "Scheduler", "Is p99 low?"), Status: checklist.Pass, Measured: true,
			Detail: "p99 is 0.48 ms", Screen: diagnosis.OnScheduler},
		{Text: newItemText("connection-pools", "I/O", "Are pools sized right?"), Status: checklist.Fail, Measured: true,
			Detail: cause.Summary, Threshold: "3 waiters", Findings: target.Findings[:1]},
		{Text: newItemText("timeouts", "Network", "Does every call end?"), Status: checklist.Unknown,
			Detail: "Mount the agent"},
		{Text: newItemText("graceful-shutdown", "Process", "Does it drain?"), Status: checklist.Manual},
	}
	fixedIncident.Targets, fixedIncident.Findings = []incident.Target{target}, target.Findings
	fixedIncident.Verdict, fixedIncident.Health = incident.Fail, incident.Fail
	fixedIncident.Timeline = []incident.Entry{
		{At: cause.Since, Target: target.Target, Kind: incident.Raised, Text: cause.Summary, Finding: &cause},
		{At: getTimeAtSecond(40), Kind: incident.Noted, Text: "paged the database team"},
	}
	return &fixedIncident
}
