package probes

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/metrics"
)

// Options configures how targets are probed. The zero value has the defaults.
type Options struct {
	Access Access
	// Metrics is the URL, port or path of the Prometheus page, where it is not beside pprof.
	Metrics string
	// RequestFamilies names the /metrics families that count inbound requests. If empty, they are selected by name.
	RequestFamilies []string
	// Budget is the share of the target's CPU capacity to use. 0 means DefaultBudget.
	Budget float64
	Trace  TraceMode
	// Thorough takes one of every safe profile at the start, whatever CPU that costs.
	Thorough bool
	// Route is for one target that discovery has found.
	Route Route
}

// Prober observes one target. Its methods are safe for concurrent use.
type Prober struct {
	client *client
	wake   chan struct{}
	// readProcess is the Route's, or nil.
	readProcess func() (metrics.ProcessSample, *event.Failure)

	mu sync.Mutex
	*scheduler
}

// New reads a TARGET: a port, host:port, a URL or unix:///path. It sends nothing until Run.
func New(target string, o Options) (*Prober, error) {
	address, err := parseAddress(target, o.Access.tls != nil)
	if err != nil {
		return nil, err
	}
	address.name, address.dial = cmp.Or(o.Route.Name, address.name), o.Route.Dial
	address.explainOutage = o.Route.ExplainOutage
	if o.Route.Anonymous {
		o.Access = o.Access.WithoutCredentials()
	}
	client, err := newClient(address, o.Access, o.Metrics)
	if err != nil {
		return nil, err
	}
	client.reducer.RequestFamilies = o.RequestFamilies
	scheduler := newScheduler(o, address.prefix != "", rand.Uint64())
	wake := make(chan struct{}, 1)
	return &Prober{client: client, wake: wake, readProcess: o.Route.ReadProcess, scheduler: scheduler}, nil
}

// Name identifies the target. It holds no credential.
func (p *Prober) Name() string { return p.client.address.name }

// Run probes until ctx ends, and returns once every connection is closed. It may then be called again. It calls
// emit from several goroutines, and a probe does not run again until emit has returned.
func (p *Prober) Run(ctx context.Context, emitEvent func(event.Event)) {
	var requests sync.WaitGroup
	p.startProcessSampler(ctx, &requests, emitEvent)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		p.mu.Lock()
		plan := p.createPlan(time.Now())
		p.mu.Unlock()
		for _, job := range plan.jobs {
			requests.Go(func() { p.runJob(ctx, job, emitEvent) })
		}
		for _, capture := range plan.notices {
			emitEvent(event.Event{Time: time.Now(), Target: p.Name(), Capture: capture})
		}
		timer.Reset(time.Until(plan.nextAt))
		select {
		case <-ctx.Done():
		case <-p.wake:
		case <-timer.C:
		}
	}
	requests.Wait()
	for _, t := range p.client.listTransports() {
		t.base.CloseIdleConnections()
	}
}

func (p *Prober) runJob(ctx context.Context, j job, emitEvent func(event.Event)) {
	requestCtx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	requestCtx, release := withPermit(requestCtx)
	defer release()
	startedAt := time.Now()
	var result response
	var failure *event.Failure
	if j.detectOnly {
		failure = cmp.Or(j.task.detect(requestCtx, p.client), onDemandFailure)
	} else {
		result, failure = j.task.fetch(requestCtx, p.client, j.state)
	}
	endedAt := time.Now()
	if ctx.Err() != nil && failure != nil {
		p.updateScheduler(func() { p.cancelJob(j) })
		return
	}
	p.mu.Lock()
	capture := p.recordResult(j, result, failure, endedAt.Sub(startedAt))
	p.mu.Unlock()
	if capture != nil {
		emitEvent(event.Event{Time: endedAt, Target: p.Name(), Capture: capture})
	}
	p.updateScheduler(func() { p.finishJob(j, time.Now()) })
}

// updateScheduler calls update under the lock, and has Run plan again.
func (p *Prober) updateScheduler(update func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	update()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// SetConditions passes on what history has derived. Call it from emit, because expensive probes wait for it.
func (p *Prober) SetConditions(conditions Conditions) {
	p.updateScheduler(func() { p.setConditions(conditions) })
}

// SetRequests replaces the set of probes that should run sooner. A request for the full dump or the goroutine leak
// profile runs it only within the budget, the pause limit and the crash guards.
func (p *Prober) SetRequests(requests []event.ProbeRequest) {
	levels := map[event.Probe]requestLevel{}
	for _, request := range requests {
		level := requested
		if request.IsDisplayed {
			level = onScreen
		}
		levels[request.Probe] = max(levels[request.Probe], level)
	}
	p.updateScheduler(func() { p.setRequests(levels, time.Now()) })
}

// EstimateCost predicts what one request would cost the target now.
func (p *Prober) EstimateCost(probe event.Probe) Estimate {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.findTask(probe)
	if t == nil {
		return Estimate{}
	}
	state := t.specializeState(p.getState(time.Now()))
	estimate := t.estimate(state)
	if !state.fitsInMemory(estimate) || state.isNearMemoryLimit() {
		const warning = "The target is low on memory, and this could push it over its limit. "
		estimate.Warning = strings.TrimSpace(warning + estimate.Warning)
	}
	return estimate
}

// RequestProbe runs a probe once, outside the budget, as soon as no trace is running. Show its Estimate first.
func (p *Prober) RequestProbe(probe event.Probe) (err error) {
	p.updateScheduler(func() {
		t := p.findTask(probe)
		if t == nil {
			err = fmt.Errorf("unknown probe %q", probe)
			return
		}
		if failure := p.checkManualRun(t, p.getState(time.Now())); failure != nil {
			err = t.addMissingHint(failure)
			return
		}
		t.isManual = true
	})
	return err
}

// TraceRisk returns the line to show before EnableTraces. It is empty when traces are already on, or are not served.
func (p *Prober) TraceRisk() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.getState(time.Now())
	if traceProbe.guard(state) == nil || hasKind(p.findTask(event.Trace).failure, event.Absent) {
		return ""
	}
	return cmp.Or(state.version.describeTraceRisk(), "tracing costs the target up to 2% of its CPU while it runs")
}

// EnableTraces turns traces on, whatever the target's Go version.
func (p *Prober) EnableTraces() { p.updateScheduler(func() { p.traceMode = TraceOn }) }

// Endpoint is what a client needs to write to a target's agent.
type Endpoint struct {
	AgentURL string
	// Transport adds the credentials for reading, to requests for this target only.
	Transport http.RoundTripper
	Socket    bool
}

// Endpoint returns where the agent was found, or else where it should be.
func (p *Prober) Endpoint() Endpoint {
	c := p.client
	return Endpoint{cmp.Or(c.getEndpointURL(event.Agent), c.buildSiblingURL(agent.Path)), c.transport,
		c.address.socket != ""}
}
