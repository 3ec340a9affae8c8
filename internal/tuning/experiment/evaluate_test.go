package experiment

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning/tuningtest"
	"github.com/workbench/workbench/probes/agent"
)

// queueModel is a queue in front of a pool, with a bounded number of callers.
type queueModel struct {
	offeredRate, callers, poolSize float64
	// holdTime is the seconds that a request holds its connection, and errorRatio the share of requests that fail.
	holdTime, errorRatio float64
	// hidePool keeps the pool out of the reports.
	hidePool bool
}

func (s queueModel) simulateSecond(noise, tailNoise float64, random *rand.Rand) tuningtest.Load {
	holdTime := s.holdTime * noise
	capacity := s.poolSize / holdTime
	servedRate := math.Min(capacity, math.Max(1, s.offeredRate+math.Sqrt(s.offeredRate)*random.NormFloat64()))
	// Approximate the wait of an M/M/c queue, up to the point where every caller is queued.
	utilization := math.Min(servedRate/capacity, 0.999)
	latency := math.Max(holdTime, math.Min(holdTime*(1+math.Pow(utilization,
		math.Sqrt(2*s.poolSize+2)-1)/(s.poolSize*(1-utilization))), s.callers/servedRate))
	second := tuningtest.Load{
		Requests: servedRate, Errors: servedRate * s.errorRatio, Latency: latency, Tail: 2 * latency * tailNoise,
		CPU: servedRate / 1000, Alloc: servedRate * 1e4,
	}
	if !s.hidePool {
		second.PoolSize, second.InUse, second.WaiterCount = s.poolSize, math.Round(servedRate*holdTime),
			math.Round(servedRate*(latency-holdTime))
	}
	return second
}

const (
	changeSecond = 16 // the second at which the change comes
	endSecond    = changeSecond + 12
)

// simulateTrial simulates a trial with autocorrelated noise of about 10% in hold time and 33% in tail latency. The
// model switches from before to after at second at.
func simulateTrial(seed uint64, before, after queueModel, at int) (*tuningtest.Service, Trial) {
	const correlation = 0.7
	random, service := rand.New(rand.NewPCG(seed, 1)), tuningtest.New()
	start, speed, tail := service.Now, random.NormFloat64(), random.NormFloat64()
	for i := range endSecond {
		speed = correlation*speed + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
		tail = correlation*tail + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
		if i == at {
			before = after
		}
		service.Simulate(1, before.simulateSecond(math.Exp(speed/10), math.Exp(math.Abs(tail)/3), random))
	}
	calculateChange := start.Add(changeSecond * time.Second)
	return service, Trial{Span{start, calculateChange}, Span{calculateChange.Add(SettleTime), service.Now}}
}

func modifyModel(s queueModel, calculateChange func(*queueModel)) queueModel {
	calculateChange(&s)
	return s
}

var (
	lightLoad           = queueModel{offeredRate: 100, callers: 50, poolSize: 8, holdTime: 0.02}
	heavyLoad           = queueModel{offeredRate: 85, callers: 50, poolSize: 2, holdTime: 0.02}
	exhaustedModel      = queueModel{offeredRate: 300, callers: 50, poolSize: 2, holdTime: 0.02}
	exhaustedHiddenPool = queueModel{offeredRate: 300, callers: 50, poolSize: 2, holdTime: 0.02, hidePool: true}
)

var runCount = flag.Int("runs", 40, "simulated trials of each kind")

func TestOutcomeRatesOverSimulatedTrials(t *testing.T) {
	withRate := func(s queueModel, rate float64) queueModel {
		return modifyModel(s, func(s *queueModel) { s.offeredRate = rate })
	}
	resize := func(s queueModel, size float64) queueModel {
		return modifyModel(s, func(s *queueModel) { s.poolSize = size })
	}
	reduceCallers := func(s *queueModel) { s.callers = 20 }
	for _, c := range []struct {
		name             string
		before, after    queueModel
		at               int
		judgement        event.Judgement
		minimum, maximum int // percent
	}{
		{"no change, light load", lightLoad, lightLoad, changeSecond, event.Better, 0, 5},
		{"no change, busy", heavyLoad, heavyLoad, changeSecond, event.Better, 0, 5},
		{"no change, exhausted", exhaustedModel, exhaustedModel, changeSecond, event.Better, 0, 5},
		{"no change, load halves", heavyLoad, withRate(heavyLoad, 42), changeSecond, event.Better, 0, 5},
		{"no change, load falls by a tenth", heavyLoad, withRate(heavyLoad, 76), changeSecond, event.Better, 0, 5},
		{"no change, overload ends", exhaustedModel, withRate(exhaustedModel, 60), changeSecond, event.Better, 0, 5},
		{"no change, overload just ends", exhaustedModel, withRate(exhaustedModel, 92), changeSecond, event.Better, 0,
			5},
		{"no change, overload ends midway", exhaustedModel, withRate(exhaustedModel, 60), changeSecond + 5,
			event.Better, 0, 5},
		{"no change, overload ended just before", exhaustedModel, withRate(exhaustedModel, 60), changeSecond - 3,
			event.Better, 0,
			5},
		{"no change, callers leave", exhaustedModel, modifyModel(exhaustedModel, reduceCallers), changeSecond,
			event.Better, 0, 5},
		{"no change, callers leave an unreported queue", exhaustedHiddenPool,
			modifyModel(exhaustedHiddenPool, reduceCallers), changeSecond, event.Better, 0, 5},
		{"no change, load doubles", lightLoad, withRate(lightLoad, 200), changeSecond, event.Better, 0, 5},
		{"no change is rarely worse", lightLoad, lightLoad, changeSecond, event.Worse, 0, 5},
		{"less load is not worse", lightLoad, withRate(lightLoad, 30), changeSecond, event.Worse, 0, 5},
		{"a larger pool", exhaustedModel, resize(exhaustedModel, 16), changeSecond, event.Better, 95, 100},
		{"a larger unreported pool", exhaustedHiddenPool, resize(exhaustedHiddenPool, 16), changeSecond, event.Better,
			95, 100},
		{"a smaller pool", lightLoad, resize(lightLoad, 1), changeSecond, event.Worse, 100, 100},
		{"twice as slow", lightLoad, modifyModel(lightLoad, func(s *queueModel) { s.holdTime *= 2 }), changeSecond,
			event.Worse, 90, 100},
		{"faster, but failing", exhaustedModel, modifyModel(exhaustedModel,
			func(s *queueModel) { s.poolSize, s.errorRatio = 16, 0.05 }), changeSecond, event.Worse, 100, 100},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			count := 0
			for seed := range uint64(*runCount) {
				service, trial := simulateTrial(seed, c.before, c.after, c.at)
				if Evaluate(service.Snapshot(), trial).Judgement == c.judgement {
					count++
				}
			}
			t.Logf("%s in %d of %d runs", c.judgement, count, *runCount)
			if 100*count < c.minimum**runCount || 100*count > c.maximum**runCount {
				t.Errorf("expected %d%% to %d%%", c.minimum, c.maximum)
			}
		})
	}
}

func TestEarlyStopRequiresSevereRegression(t *testing.T) {
	for seed := range uint64(20) {
		for after, expected := range map[queueModel]bool{lightLoad: false,
			modifyModel(lightLoad, func(s *queueModel) { s.poolSize = 1 }): true} {
			service, trial := simulateTrial(seed, lightLoad, after, changeSecond)
			trial.After.To = trial.After.From.Add(minSamples * time.Second)
			if _, isRegression := EvaluatePartial(service.Snapshot(), trial); isRegression != expected {
				t.Errorf("seed %d: harmful is %t with a pool of %.0f", seed, isRegression, after.poolSize)
			}
		}
	}
}

func TestOutcomeReasons(t *testing.T) {
	type second = tuningtest.Load
	const mib = tuningtest.MiB
	serving := second{Requests: 100, Latency: 0.01}
	for _, c := range []struct {
		before, after second
		shouldRestart bool
		judgement     event.Judgement
		reason        string
	}{
		{serving, serving, false, event.Unclear, "nothing moved"},
		{serving, serving, true, event.Worse, "the target restarted"},
		{serving, second{WaiterCount: 80}, false, event.Worse,
			"requests in flight rose from 1 to 80 and throughput fell from 100/s to 0/s"},
		{serving, second{Requests: 100, Latency: 0.01, GOGC: 3000}, false, event.Worse,
			"memory rose to 500 MiB of the 512 MiB allowed"},
		{serving, second{Requests: 50, Latency: 0.002}, false, event.Unclear, "less load could explain it"},
		{
			second{Alloc: 500 * mib, GCShare: 0.3}, second{Alloc: 500 * mib, GCShare: 0.04, GOGC: 800}, false,
			event.Better, "GC share of CPU fell from 30% to 4%, for 112 MiB more memory",
		},
		{
			second{Alloc: 500 * mib, GCShare: 0.14, CPU: 0.5},
			second{Alloc: 500 * mib, GCShare: 0.12, CPU: 0.2, GOGC: 400}, false,
			event.Better, "GC share of CPU fell",
		},
		{second{Alloc: 500 * mib, GCShare: 0.3}, second{Alloc: 450 * mib, GCShare: 0.04, GOGC: 800}, false,
			event.Better, "GC share of CPU fell"},
		{second{Alloc: 500 * mib, GCShare: 0.3}, second{Alloc: 50 * mib, GCShare: 0.03}, false, event.Unclear,
			"allocation fell"},
	} {
		service := tuningtest.New()
		service.Report.Cgroup = &agent.Cgroup{MemoryLimit: 512 * mib}
		start := service.Now
		calculateChange := service.Simulate(10, c.before).Now
		if c.shouldRestart {
			service.Report.Instance, service.Report.Started, service.Report.Uptime = "b", service.Now, 0
		}
		trial := Trial{Span{start, calculateChange}, Span{calculateChange, service.Simulate(10, c.after).Now}}
		if actual := Evaluate(service.Snapshot(), trial); actual.Judgement != c.judgement ||
			!strings.Contains(actual.Reason, c.reason) {
			t.Errorf("got %s: %s; expected %s: %s", actual.Judgement, actual.Reason, c.judgement, c.reason)
		}
	}
}

func TestBaselineUsesHistorySinceLastChange(t *testing.T) {
	service := tuningtest.New().Simulate(5, tuningtest.Load{})
	measureWait := func() time.Duration {
		_, missingDuration := SelectBaseline(service.Snapshot(), service.Now, DefaultMeasureDuration)
		return missingDuration
	}
	if actual := measureWait(); actual != 6*time.Second {
		t.Errorf("after four seconds of rates, the wait is %s", actual)
	}
	service.Simulate(20, tuningtest.Load{})
	if measureWait() != 0 {
		t.Errorf("after 24 seconds, the wait is %s", measureWait())
	}
	service.SubmitEvent(event.Event{Change: &event.Change{ID: "a", State: event.OnTrial}})
	if actual := measureWait(); actual != SettleTime+DefaultMeasureDuration {
		t.Errorf("after a change, the wait is %s", actual)
	}
}

func TestScrapedMetricsReplaceMissingMiddleware(t *testing.T) {
	evaluate := func(scrapeEvery int) event.Outcome {
		simulatedService, service := tuningtest.New(), tuningtest.New()
		start, latencySum := service.Now, 0.0
		for i := range 20 {
			// Requests that no longer time out allocate less, which alone would look like less load.
			second := tuningtest.Load{PoolSize: 2, InUse: 2, WaiterCount: 50, Latency: 1.5, Alloc: 8 * tuningtest.MiB}
			if i >= 10 {
				second = tuningtest.Load{PoolSize: 16, InUse: 3, Latency: 0.08, Alloc: 3 * tuningtest.MiB}
			}
			report := simulatedService.Simulate(1, second).Report
			report.Requests, service.Now, latencySum = nil, simulatedService.Now, latencySum+40*second.Latency
			body, _ := json.Marshal(report)
			service.SubmitEvent(event.Event{Capture: &event.Capture{Probe: event.Agent, Body: body}})
			if i%scrapeEvery == 0 {
				service.SubmitEvent(event.Event{Capture: &event.Capture{Probe: event.Metrics, Body: fmt.Appendf(nil, `go_goroutines 20
# TYPE http_request_duration_seconds histogram
http_request_duration_seconds_bucket{le="2.5"} %[1]d
http_request_duration_seconds_bucket{le="+Inf"} %[1]d
http_request_duration_seconds_sum %[2]g
http_request_duration_seconds_count %[1]d
`, 40*(i+1), latencySum)}})
			}
		}
		calculateChange := start.Add(10 * time.Second)
		return Evaluate(service.Snapshot(), Trial{Span{start, calculateChange}, Span{calculateChange, service.Now}})
	}
	if actual := evaluate(1); actual.Judgement != event.Better ||
		!strings.Contains(actual.Reason, "request mean fell from 1.5 s to 80 ms") {
		t.Errorf("with a scrape each second, got %s: %s", actual.Judgement, actual.Reason)
	}
	if actual := evaluate(6); !strings.Contains(actual.Reason, "allocation fell") {
		t.Errorf("with few scrapes, got %s: %s", actual.Judgement, actual.Reason)
	}
}
