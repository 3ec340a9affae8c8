package diagnosis

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// WastedCPU is CPU that is spent on spinning, or on rebuilding a constant.
const WastedCPU Kind = "wasted-cpu"

var wastedCPUWarn = defineThreshold("wasted-cpu", units.Ratio, 0.05,
	"Share of the CPU used that is spent rebuilding a constant")

var wastedCPURule = &Rule{
	Kind: WastedCPU,
	Doc: "A loop that spins on a channel or the clock; a regexp, template, certificate pool or time zone " +
		"rebuilt on each call",
	Items:       []string{"cpu-work-bounded"},
	Requires:    []*Requirement{cpuProfile},
	CostEffects: []Kind{CPUSaturation, GCThrash},
	Evaluate:    func(p *Pass) []Finding { return slices.Concat(evaluateSpinning(p), evaluateRebuilding(p)) },
}

// reusableValues lists values that are expensive to build and safe to share.
var reusableValues = []struct {
	activity     string
	constructors []string
	example      string
}{
	{"compiling a regexp", []string{"regexp.Compile", "regexp.MustCompile", "regexp.compile"},
		"var slug = regexp.MustCompile(`^[a-z0-9-]+$`)"},
	{"parsing a template", []string{
		"text/template.(*Template).Parse", "html/template.(*Template).Parse", "text/template.parseFiles",
		"html/template.parseFiles", "html/template.escapeTemplate",
	}, "var page = template.Must(template.ParseFS(files, \"page.html\"))"},
	{"building a TLS configuration", []string{
		"crypto/x509.SystemCertPool", "crypto/x509.(*CertPool).AppendCertsFromPEM", "crypto/tls.X509KeyPair",
		"crypto/tls.LoadX509KeyPair",
	}, "var tlsConfig = sync.OnceValues(loadTLSConfig)"},
	{"parsing a private key", []string{"crypto/x509.ParsePKCS", "crypto/x509.ParseECPrivateKey"},
		"var signingKey = sync.OnceValues(loadKey)"},
	{"loading a time zone", []string{"time.LoadLocation"}, "var zone, zoneErr = time.LoadLocation(\"Europe/Paris\")"},
}

const (
	// A few ticks may be one call. minRebuildTicks are not, nor are a third as many with steady allocation.
	minRebuildTicks = 12
	// minSpinningCores is what one spinning goroutine still gets on a contended machine.
	minSpinningCores = 0.25
)

func evaluateRebuilding(p *Pass) (findings []Finding) {
	for _, value := range reusableValues {
		isBuilding := func(s *stacks.Stack) bool { return s.Calls(value.constructors...) && !s.Calls("runtime.doInit") }
		cost, allocatedWeights := p.cpu.Where(isBuilding), p.allocations.Where(isBuilding)
		top, share := stacks.FindTopFunction(cost), cost.ShareOf(p.cpu)
		ticks := countTicks(top.Weights)
		if share < wastedCPUWarn.GetValue(p.Snapshot) || ticks < 3 {
			continue
		}
		if ticks < minRebuildTicks && (ticks < minRebuildTicks/3 || allocatedWeights.Rate() < 1<<20) {
			p.requestProbe(event.CPU)
			continue
		}
		f := Finding{
			Severity: Warn, Subject: Subject{resources.CPU, top.Frame().ShortName()}, Culprit: top.Frame(),
			Stacks: top.Stacks(),
			weight: max(share, allocatedWeights.ShareOf(p.allocations)),
			Evidence: slices.Concat(p.listCPUEvidence(top),
				p.listAllocationEvidence(stacks.FindTopFunction(allocatedWeights))),
			Suggestions: []Suggestion{
				{Text: "Build it once and share it, or cache it by its input.", Code: value.example},
				{Text: "Tuning will not help."},
			},
		}
		f.appendSummary("{cpu_share} of the CPU used is spent repeatedly "+value.activity,
			newMeasurement("cpu_share", units.Ratio, share))
		findings = append(findings, f)
	}
	return findings
}

var (
	isPolling = stacks.MatchCalls("runtime.selectnb", "runtime.selectgo", "runtime.chanrecv", "runtime.chansend",
		"runtime.chanlen", "runtime.Gosched", "context.(*cancelCtx).Done", "context.(*cancelCtx).Err",
		"sync.(*Mutex).TryLock", "sync/atomic.(*Bool).Load", "sync/atomic.(*Int32).Load")
	isParking      = stacks.MatchCalls("runtime.gopark", "runtime.goready", "runtime.send", "runtime.recv")
	isReadingClock = stacks.MatchCalls("time.Now", "time.Since", "time.Until", "time.Sleep")

	blockInSelectAdvice = Suggestion{
		Text: "Let it block: remove the default case, and leave the loop when a channel is closed.",
		Code: "select {\ncase job, open := <-jobs:\n\tif !open {\n\t\treturn\n\t}\n\thandle(job)\ncase <-ctx.Done():\n\treturn\n}",
	}
	sleepAdvice = Suggestion{
		Text: "Let it sleep. A wait for a time that has passed returns at once.",
		Code: "time.Sleep(max(time.Until(next), 10*time.Millisecond))",
	}
)

func evaluateSpinning(p *Pass) (findings []Finding) {
	for _, function := range p.cpu.GroupByFunction() {
		if function.Rate() < minSpinningCores {
			break
		}
		getShare := func(matches stacks.Predicate) float64 { return function.Where(matches).ShareOf(function.Weights) }
		// A loop that passes real work through channels parks occasionally, and calls other functions.
		loopShare := getShare(func(s *stacks.Stack) bool {
			return isPolling(s) || s.Callee().Function == "" || s.Calls("time.")
		})
		isRunning := p.Graph.Samples == 0 ||
			p.Graph.CountGoroutines(matchRunning(function.Frame())).ShareAtLeast(1) >= 0.7
		switch {
		case getShare(isPolling) >= 0.25 && loopShare >= 0.8 && getShare(isParking) < 0.02 && isRunning:
			findings = append(findings, p.describeSpinning(function.Frame(), function.Weights, blockInSelectAdvice,
				p.listCPUEvidence(function)))
		case getShare(isReadingClock) >= 0.5 && p.isNeverParked(function.Stack):
			findings = append(findings,
				p.describeSpinning(function.Frame(), function.Weights, sleepAdvice, p.listCPUEvidence(function)))
		}
	}
	// The profiler loses a goroutine's stack while it yields, so the goroutine profile names it.
	yieldSamples := p.cpu.Where(stacks.MatchCalls("runtime.gosched_m", "runtime.Gosched"))
	if len(findings) > 0 || yieldSamples.Rate() < minSpinningCores || yieldSamples.ShareOf(p.cpu) < largeCostShare {
		return findings
	}
	if top := stacks.FindTopFunction(p.Graph.SelectStacks(stacks.MatchCalls("runtime.Gosched"))); top.Stack != nil {
		evidence := p.newGoroutineEvidence(top.Stack, formatFrame(top.Frame())+" yields in a loop")
		return []Finding{p.describeSpinning(top.Frame(), yieldSamples, blockInSelectAdvice, []Evidence{evidence})}
	}
	return nil
}

// isNeverParked reports whether a background loop has been running in every sample. Work that runs to a deadline reads
// the clock too, but it parks between jobs or causes a run queue.
func (p *Pass) isNeverParked(loop *stacks.Stack) bool {
	const minSamples = 6
	samples := p.GoroutineSamples(time.Minute)
	hasParked := func(sample history.GoroutineSample) bool {
		count := sample.CountIf(stacks.MatchFunction(loop.Root()))
		return count == 0 || sample.CountIf(matchRunning(loop.Root())) < count
	}
	return !loop.Serving && len(samples) >= minSamples && p.Graph.Span >= resources.RecentWindow/2 &&
		!MeasureRunQueue(p.Snapshot).IsLong() && !slices.ContainsFunc(takeNewest(samples, 2*minSamples), hasParked)
}

func (p *Pass) describeSpinning(
	culprit profiles.Frame, cost stacks.Weights, advice Suggestion, evidence []Evidence,
) Finding {
	f := Finding{
		Severity: Warn, Subject: Subject{resources.CPU, culprit.ShortName()}, Culprit: culprit, Stacks: cost.Stacks(),
		weight: cost.ShareOf(p.cpu), Evidence: evidence,
		Suggestions: []Suggestion{advice, {Text: "Tuning will not help."}},
	}
	f.appendSummary("A loop spins without blocking and takes {cpu_cores}, {cpu_share} of the CPU used",
		newMeasurement("cpu_cores", units.Cores, cost.Rate()), newMeasurement("cpu_share", units.Ratio, f.weight))
	return f
}
