package endpoints

import (
	"slices"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/stacks"
)

// builder gathers the evidence for a Set.
type builder struct {
	Set
	snapshot *history.Snapshot
	samples  []history.RequestSample
	// cpuSeconds is the total duration of cpuSamples.
	cpuSamples []history.CPUSample
	cpuSeconds float64
	traces     []history.TraceSample
	// evidenceByStack caches the handler of each request stack. It has nil for a stack that has reached none.
	evidenceByStack map[*stacks.Stack]*handlerEvidence
	evidenceByKey   map[string]*handlerEvidence
}

// handlerEvidence is what stacks show of one handler.
type handlerEvidence struct {
	*Endpoint
	rpc string
	// counts has the requests seen in each state, summed over the goroutine profiles, and states lists its keys.
	counts map[history.RequestState]float64
	states []history.RequestState
	// cpu has the seconds of CPU on the requests' own goroutines, and childCPUSeconds those on their children.
	cpu             []stacks.Weighted
	childCPUSeconds float64
	requests        []TracedRequest
}

func newBuilder(s *history.Snapshot) *builder {
	b := &builder{
		snapshot: s, samples: s.RequestSamples(Window), cpuSamples: s.CPUSamples(Window),
		traces:  s.RecentTraces(Window),
		parents: stacks.Parents{}, keysByParent: map[string][]string{},
		evidenceByStack: map[*stacks.Stack]*handlerEvidence{}, evidenceByKey: map[string]*handlerEvidence{},
	}
	if len(b.samples) == 0 {
		// The budget may space the profiles of a very large target further apart than Window.
		b.samples = s.RequestSamples(4 * Window)
	}
	b.handlers = stacks.NewHandlers(b.listRequestStacks())
	return b
}

// listRequestStacks returns each distinct stack of a request in the evidence.
func (b *builder) listRequestStacks() (distinct []*stacks.Stack) {
	isListed := map[stacks.ID]bool{}
	add := func(s *stacks.Stack) {
		if s.Serving && !isListed[s.ID] {
			isListed[s.ID], distinct = true, append(distinct, s)
		}
	}
	for _, sample := range b.samples {
		for _, g := range sample.Groups {
			add(g.Request)
		}
	}
	for _, sample := range b.cpuSamples {
		for _, item := range sample.Stacks {
			add(item.Stack)
		}
	}
	for _, trace := range b.traces {
		for _, request := range trace.Requests {
			add(request.Stack)
		}
	}
	return distinct
}

// findEvidence returns the record of the handler that a request's stack is in, or nil if it has reached none.
func (b *builder) findEvidence(s *stacks.Stack) *handlerEvidence {
	h, isCached := b.evidenceByStack[s]
	if isCached {
		return h
	}
	if key := b.getKey(s); key != "" {
		h = b.ensureEvidence(key, s)
	}
	b.evidenceByStack[s] = h
	return h
}

func (b *builder) ensureEvidence(key string, s *stacks.Stack) *handlerEvidence {
	h, handler := b.evidenceByKey[key], b.handlers.FindHandler(s)
	if h == nil {
		e := &Endpoint{key: key, Route: s.RPC(), Handler: handler, Kind: Request}
		h = &handlerEvidence{Endpoint: e, rpc: e.Route, counts: map[history.RequestState]float64{}}
		b.evidenceByKey[key], b.All = h, append(b.All, e)
	}
	if stacks.IsRPCStub(h.Handler) {
		h.Handler = handler
	}
	switch {
	case s.UsesWebSocket():
		h.Kind = WebSocket
	case s.Streaming:
		h.Kind = Stream
	case h.Kind == Request && h.rpc == "" && b.handlers.IsMiddleware(handler):
		h.Kind = Middleware
	}
	return h
}

func (b *builder) addGoroutineSamples() {
	for _, sample := range b.samples {
		b.ProfileCount += sample.ProfileCount
		for _, g := range sample.Groups {
			h := b.findEvidence(g.Request)
			if h == nil {
				continue
			}
			if h.counts[g.RequestState] == 0 {
				h.states = append(h.states, g.RequestState)
				b.addParent(g.Request, h.key)
			}
			h.counts[g.RequestState] += g.Count
		}
	}
}

func (b *builder) addParent(s *stacks.Stack, key string) {
	function := s.Caller.Function
	if s.WaitsForGoroutines() && !slices.Contains(b.keysByParent[function], key) {
		b.parents.Add(s)
		b.keysByParent[function] = append(b.keysByParent[function], key)
	}
}

func (b *builder) addCPUSamples() {
	for _, sample := range b.cpuSamples {
		b.cpuSeconds += sample.Duration.Seconds()
		for _, item := range sample.Stacks {
			if !item.Stack.Serving {
				// The children of a function that several handlers share cannot be assigned to one.
				if keys := b.listKeys(item.Stack); len(keys) == 1 {
					b.evidenceByKey[keys[0]].childCPUSeconds += item.Value
				}
				continue
			}
			if h := b.findEvidence(item.Stack); h != nil {
				h.cpu = append(h.cpu, item)
			}
		}
	}
}

func (b *builder) finishHandlers() {
	for _, h := range b.evidenceByKey {
		if b.cpuSeconds > 0 {
			h.Cores = new((stacks.Weights{Items: h.cpu}.Total() + h.childCPUSeconds) / b.cpuSeconds)
		}
		h.Traced = summarizeRequests(h.requests)
		b.divideTime(h)
	}
}

const (
	// A long poll spends minLongPollShare of its time waiting for an event, has at least minLongPollInFlight requests
	// open, and uses under maxLongPollCPUShare of a core for each.
	minLongPollShare    = 0.95
	minLongPollInFlight = 0.9
	maxLongPollCPUShare = 0.003
	// minLongPollSeconds is the mean duration below which requests are not long polls.
	minLongPollSeconds = 1
)

// markLongPolls marks the handlers that only wait in a select or on a condition variable, for a long time. A request
// that waits in the same way for a worker finishes sooner or uses more CPU.
func (b *builder) markLongPolls() {
	for _, h := range b.evidenceByKey {
		if h.Kind != Request || h.sampledInFlight < minLongPollInFlight {
			continue
		}
		var eventWaitCount float64
		for _, state := range h.states {
			if state.ActiveStack == state.Request && state.Request.IsEventLoop() && state.Request.InOwnCode() {
				eventWaitCount += h.counts[state]
			}
		}
		isBrief := h.Baseline != nil && h.Baseline.MeanLatency > 0 && h.Baseline.MeanLatency < minLongPollSeconds ||
			h.Traced != nil && h.Traced.CompleteCount >= minShareSamples
		isBusy := h.Cores != nil && *h.Cores > maxLongPollCPUShare*h.sampledInFlight
		if eventWaitCount >= minLongPollShare*float64(h.SampleCount) && !isBrief && !isBusy {
			h.Kind = LongPoll
		}
	}
}
