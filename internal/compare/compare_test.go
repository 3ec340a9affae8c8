package compare_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/compare"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

// build describes a simulated service with the routes /orders and /users.
type build struct {
	// rate is each route's requests per second.
	rate float64
	// functionCPU is seconds per request, by function. idleCores is used whatever the load.
	functionCPU map[string]float64
	idleCores   float64
	// ordersLatency is in seconds, and ordersErrors a share of its requests.
	ordersLatency, ordersErrors float64
	isCounted                   bool
}

func newBuild(modifyInput func(*build)) build {
	b := build{
		rate: 100, functionCPU: map[string]float64{"main.render": 0.002, "main.query": 0.001}, idleCores: 0.1,
		ordersLatency: 0.05, isCounted: true,
	}
	modifyInput(&b)
	return b
}

func (b build) encodeCPUProfile(t *testing.T, getNoise func() float64) []byte {
	p := &profiles.Profile{Types: []profiles.SampleType{{Name: "cpu", Unit: "nanoseconds"}}, Duration: 2 * time.Second}
	addSample := func(cores float64, functions ...string) {
		sample := profiles.Sample{Values: []int64{int64(2e9 * cores * getNoise())}}
		for _, function := range functions {
			sample.Stack = append(sample.Stack, profiles.FrameID(len(p.Frames)))
			p.Frames = append(p.Frames, profiles.Frame{Function: function, File: "main.go", Line: 1})
		}
		p.Samples = append(p.Samples, sample)
	}
	addSample(b.idleCores, "runtime.mcall")
	for function, seconds := range b.functionCPU {
		addSample(2*b.rate*seconds, function, "net/http.serverHandler.ServeHTTP", "net/http.(*conn).serve")
	}
	var body bytes.Buffer
	if err := p.WritePprof(&body); err != nil {
		t.Fatal(err)
	}
	return body.Bytes()
}

// simulateObservation scrapes the build each second, with 10% noise, and profiles it every ten seconds.
func (b build) simulateObservation(t *testing.T, random *rand.Rand, seconds int) []*history.Snapshot {
	h, at := history.New(), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	getNoise := func() float64 { return 1 + random.NormFloat64()/10 }
	add := func(capture event.Capture) {
		h.Add(history.Decode(event.Event{Time: at, Target: "service", Capture: &capture}))
	}
	var cpu, ordersSeconds, usersSeconds float64
	for second := range seconds {
		at = at.Add(time.Second)
		cpu += b.idleCores * getNoise()
		for _, perRequest := range b.functionCPU {
			cpu += 2 * b.rate * perRequest * getNoise()
		}
		ordersSeconds, usersSeconds = ordersSeconds+b.rate*b.ordersLatency*getNoise(),
			usersSeconds+b.rate*0.02*getNoise()
		page, count := fmt.Sprintf("go_goroutines 9\nprocess_cpu_seconds_total %g\n", cpu), b.rate*float64(second+1)
		addRoute := func(route string, code int, count, seconds float64) {
			const format = "http_request_duration_seconds_%s{handler=%q,code=\"%d\"%s} %g\n"
			page += fmt.Sprintf(format, "bucket", route, code, `,le="+Inf"`, count) +
				fmt.Sprintf(format, "sum", route, code, "", seconds) +
				fmt.Sprintf(format, "count", route, code, "", count)
		}
		if b.isCounted {
			addRoute("/orders", 200, count*(1-b.ordersErrors), ordersSeconds)
			addRoute("/orders", 500, count*b.ordersErrors, 0)
			addRoute("/users", 200, count, usersSeconds)
		}
		add(event.Capture{Probe: event.Metrics, ContentType: "text/plain", Body: []byte(page)})
		if second%10 == 2 {
			add(event.Capture{Probe: event.CPU,
				Body: b.encodeCPUProfile(t, func() float64 { return 1 + random.NormFloat64()/20 })})
		}
	}
	return []*history.Snapshot{h.Snapshot("service", at)}
}

func TestOnlyRegressionsAreReported(t *testing.T) {
	addCPU := func(b *build) { b.functionCPU["main.highlight"] = 0.0007 }
	for name, c := range map[string]struct {
		modify   func(*build)
		expected []string
	}{
		"the same build":      {func(*build) {}, nil},
		"twice the load":      {func(b *build) { b.rate *= 2 }, nil},
		"a third of the load": {func(b *build) { b.rate /= 3 }, nil},
		"less CPU":            {func(b *build) { b.functionCPU["main.render"] /= 2 }, nil},
		"more CPU":            {addCPU, []string{"CPU per request main.highlight"}},
		"more CPU, uncounted": {func(b *build) { addCPU(b); b.isCounted = false },
			[]string{"Relative CPU main.highlight"}},
		"uncounted":      {func(b *build) { b.rate, b.isCounted = 110, false }, nil},
		"a slower route": {func(b *build) { b.ordersLatency *= 1.2 }, []string{"Mean latency of /orders "}},
		"a slower route under twice the load": {func(b *build) { b.rate, b.ordersLatency = 200, 0.06 },
			[]string{"Mean latency of /orders "}},
		"a failing route": {func(b *build) { b.ordersErrors = 0.05 }, []string{"Errors of /orders "}},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 5 {
			current := newBuild(c.modify).simulateObservation(t, random, 60)
			comparison := compare.Compare(newBuild(func(*build) {}).simulateObservation(t, random, 60), current)
			var actual []string
			for _, f := range comparison.ListFindings(current[0]) {
				actual = append(actual, f.Subject.Name+" "+f.Culprit.Function)
			}
			if !slices.Equal(actual, c.expected) || !comparison.IsConclusive() {
				t.Errorf("%s gives %q, expected %q: %+v", name, actual, c.expected, comparison.Changes)
			}
		}
	}
}

func TestTooLittleDataIsInconclusive(t *testing.T) {
	random, idleBuild := rand.New(rand.NewPCG(1, 2)), newBuild(func(b *build) { b.rate, b.idleCores = 0.5, 0.01 })
	for _, b := range []struct {
		build   build
		seconds int
	}{{newBuild(func(*build) {}), 2}, {idleBuild, 60}} {
		comparison := compare.Compare(b.build.simulateObservation(t, random, b.seconds),
			b.build.simulateObservation(t, random, b.seconds))
		if comparison.IsConclusive() {
			t.Errorf("%d s at %g requests per second is conclusive: %+v", b.seconds, 2*b.build.rate, comparison.Changes)
		}
	}
}
