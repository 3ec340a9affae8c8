//go:build integration

package tuning_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
	"github.com/workbench/workbench/test/testenv"
)

// BenchmarkFirstSuggestion reports how many times better the load generator finds the service afterwards.
func BenchmarkFirstSuggestion(b *testing.B) {
	for _, c := range []struct {
		name  string
		start func(testing.TB) loadedService
	}{
		{"gc-thrash", func(t testing.TB) loadedService { return startDemo(t, "gc-thrash") }},
		{"postgresql", func(t testing.TB) loadedService { return startPool(t, "sql", 2, 300) }},
		{"http", func(t testing.TB) loadedService { return startPool(t, "http", 2, 300) }},
		{"worker-backlog", func(t testing.TB) loadedService { return startDemo(t, "worker-backlog") }},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := c.start(b)
			time.Sleep(2 * time.Second)
			before := p.measureLoad(b)
			change, _ := p.runExperiment(b)
			after := p.measureLoad(b)
			throughput, p99 := after.Throughput/before.Throughput, float64(before.P99)/float64(after.P99)
			b.ReportMetric(throughput, "x-throughput")
			b.ReportMetric(p99, "x-p99")
			b.Logf("%s: %.0f/s, p99 %s; then %.0f/s, p99 %s. %s: %s",
				tuning.FormatSettings(tuning.ToSettings(change.Knobs)), before.Throughput,
				units.FormatDuration(before.P99), after.Throughput, units.FormatDuration(after.P99),
				change.Outcome.Judgement, change.Outcome.Reason)
			if throughput < 2 && p99 < 2 {
				b.Error("the change neither doubled throughput nor halved p99")
			}
		})
	}
}

// BenchmarkWhatIf reports the worst error of the predicted GC rate and peak heap, against the test service's own count.
func BenchmarkWhatIf(b *testing.B) {
	off := math.Inf(1)
	for _, heap := range []struct {
		live, rate float64
		dense      string
	}{{4, 50, ""}, {16, 400, ""}, {64, 200, ""}, {128, 500, ""}, {8, 300, "-dense"}, {32, 300, "-dense"}} {
		b.Run(fmt.Sprintf("%.0fMiB%s-at-%.0fMiBps", heap.live, heap.dense, heap.rate), func(b *testing.B) {
			p := startProgram(b, testenv.Service{
				Scenario: "heap", Args: []string{fmt.Sprint(heap.live)},
				Env: []string{fmt.Sprint("SERVICE_MIB_PER_SECOND=", heap.rate), "SERVICE_DENSE=" + heap.dense,
					"GOGC=100"},
			})
			model := fitModel(b, p, 5*time.Second)
			worst := 0.0
			limit := (3*heap.live + 16) * (1 << 20)
			for _, settings := range []tuning.GCSettings{{GOGC: 50, Limit: off}, {GOGC: 400, Limit: off},
				{GOGC: 1600, Limit: limit}} {
				applySettings(b, p, settings)
				rate, peak := measurePredictionError(b, model, settings, observeCycles(b, p))
				worst = max(worst, rate, peak)
			}
			reportWorst(b, model, worst)
		})
	}
}

// BenchmarkWhatIfInBursts does the same for demo scenarios in which one request allocates more than the live heap.
// Their heap goal varies from cycle to cycle, so the actual peak is sampled 50 times as often as workbench does.
func BenchmarkWhatIfInBursts(b *testing.B) {
	for _, scenario := range []string{"rush-hour", "gc-thrash"} {
		b.Run(scenario, func(b *testing.B) {
			p := startDemo(b, scenario)
			model := fitModel(b, p, 15*time.Second)
			worst := 0.0
			for _, gogc := range []float64{200, 400, 800} {
				settings := tuning.GCSettings{GOGC: gogc, Limit: math.Inf(1)}
				applySettings(b, p, settings)
				time.Sleep(time.Second)
				actual := sampleGCState(b, p, 8*time.Second)
				measurePredictionError(b, model, settings, actual)
				worst = max(worst, 1-model.Predict(settings).PeakHeap/actual.PeakHeap)
				b.Log("predicted effect:", model.DescribeEffect(settings))
			}
			reportWorst(b, model, worst)
		})
	}
}

// sampleGCState polls the agent for a duration, and returns the GC rate and the largest heap goal.
func sampleGCState(b *testing.B, p loadedService, duration time.Duration) (actual tuning.GCState) {
	client, err := agentclient.New(agentclient.Config{URL: p.url + agent.Path})
	if err != nil {
		b.Fatal(err)
	}
	var cycles []float64
	for start := time.Now(); time.Since(start) < duration; time.Sleep(20 * time.Millisecond) {
		report, err := client.Report(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		cycles = append(cycles, report.Runtime.Metrics["/gc/cycles/total:gc-cycles"])
		actual.PeakHeap = max(actual.PeakHeap, report.Runtime.Metrics["/gc/heap/goal:bytes"])
	}
	actual.Rate = (cycles[len(cycles)-1] - cycles[0]) / duration.Seconds()
	return actual
}

func measurePredictionError(
	b *testing.B, model tuning.GCModel, settings tuning.GCSettings, actual tuning.GCState,
) (rate, peak float64) {
	predictedGCState := model.Predict(settings)
	rate, peak = predictedGCState.Rate/actual.Rate-1, predictedGCState.PeakHeap/actual.PeakHeap-1
	b.Logf("GOGC %.0f, limit %.0f MiB: %.2f/s for %.2f (%+.0f%%), peak %s for %s (%+.0f%%)", settings.GOGC,
		settings.Limit/(1<<20),
		predictedGCState.Rate, actual.Rate, 100*rate, units.Bytes.Format(predictedGCState.PeakHeap),
		units.Bytes.Format(actual.PeakHeap), 100*peak)
	return math.Abs(rate), math.Abs(peak)
}

func reportWorst(b *testing.B, model tuning.GCModel, worst float64) {
	b.Logf("fitted at GOGC 100: %s marked, %s allocated, GC at %s of CPU", units.Bytes.Format(model.LiveHeap),
		units.BytesPerSecond.Format(model.AllocRate), units.Ratio.Format(model.MeasuredState.Share))
	if b.ReportMetric(100*worst, "worst-error-%"); worst > 0.25 {
		b.Error("a prediction is out by over 25%")
	}
}

func fitModel(b *testing.B, p loadedService, duration time.Duration) tuning.GCModel {
	m := monitor.New(monitor.Options{})
	if _, err := m.AddTarget(p.url); err != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(b.Context(), duration)
	defer cancel()
	m.Run(ctx)
	s := m.Now().Targets[0].Snapshot
	model, ok := tuning.NewGCModel(s)
	if !ok {
		b.Fatalf("no model: %+v", model)
	}
	return model
}

func applySettings(b *testing.B, p loadedService, settings tuning.GCSettings) {
	limit := strings.Replace(fmt.Sprintf("gomemlimit=%.0f", settings.Limit), "+Inf", "off", 1)
	if out, err := p.newTuneCommand(b, "set", fmt.Sprint("gogc=", settings.GOGC), limit,
		"--yes").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
}

func observeCycles(b *testing.B, p loadedService) (actual tuning.GCState) {
	response, err := http.Get(p.url + "/cycles")
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&actual); err != nil {
		b.Fatal(err)
	}
	return actual
}

// BenchmarkHarm reports how long each harmful change stood before it was reverted.
func BenchmarkHarm(b *testing.B) {
	for _, c := range []struct {
		knob, value string
		start       func(testing.TB) loadedService
	}{
		{"orders.max-open", "1", func(t testing.TB) loadedService { return startPool(t, "sql", 8, 100) }},
		{poolSizeKnob, "2", func(t testing.TB) loadedService { return startPool(t, "http", 8, 100) }},
		{"gogc", "10", func(t testing.TB) loadedService {
			return startProgram(t, testenv.Service{Scenario: "heap",
				Env: []string{"SERVICE_MIB_PER_SECOND=100", "SERVICE_DENSE=1"}})
		}},
	} {
		b.Run(c.knob, func(b *testing.B) {
			p := c.start(b)
			var appliedAt time.Time
			var watcher sync.WaitGroup
			watcher.Go(func() { p.waitForKnob(b, c.knob, c.value); appliedAt = time.Now() })
			change, _ := p.runExperiment(b, c.knob+"="+c.value)
			watcher.Wait()
			b.ReportMetric(time.Since(appliedAt).Seconds(), "s-to-revert")
			b.Logf("%s: %s", change.Outcome.Judgement, change.Outcome.Reason)
			if knob := p.getKnob(b, c.knob); change.Outcome.Judgement != event.Worse || knob.Value != knob.Original {
				b.Errorf("knob value is %s", knob.Value)
			}
		})
	}
}

// BenchmarkPlacebo counts the judgements of a knob that does nothing, on a pool that can serve about 96 requests
// a second. The load moves as the change is applied.
func BenchmarkPlacebo(b *testing.B) {
	const runCount = 20
	for _, load := range []struct{ from, to float64 }{{60, 60}, {150, 150}, {90, 45}, {150, 50}, {120, 90}} {
		b.Run(fmt.Sprintf("%.0f-to-%.0f", load.from, load.to), func(b *testing.B) {
			outcomes := make(chan *event.Outcome, runCount)
			for range runCount {
				p := startPool(b, "http", 2, load.from)
				go func() { outcomes <- runPlaceboExperiment(b, p, load.to) }()
			}
			counts := map[event.Judgement]float64{}
			for i := range runCount {
				outcome := <-outcomes
				counts[outcome.Judgement]++
				if i == 0 || outcome.Judgement != event.Unclear {
					b.Logf("%s: %s", outcome.Judgement, outcome.Reason)
				}
			}
			b.ReportMetric(counts[event.Worse], "worse-of-20")
			b.ReportMetric(counts[event.Better], "better-of-20")
			if counts[event.Better] > 1 {
				b.Error("a change that does nothing was called better too often")
			}
		})
	}
}

func runPlaceboExperiment(b *testing.B, p loadedService, rate float64) *event.Outcome {
	var rateChanger sync.WaitGroup
	defer rateChanger.Wait()
	rateChanger.Go(func() {
		p.waitForKnob(b, "placebo", "1")
		if err := p.SetRate(b.Context(), rate); err != nil {
			b.Error(err)
		}
	})
	change, _ := p.runExperiment(b, "placebo=1")
	return change.Outcome
}
