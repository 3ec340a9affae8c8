package diagnosis

import (
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// ConnectionChurn is a high rate of new connections.
const ConnectionChurn Kind = "connection-churn"

var dialsWarn = defineThreshold("dials-per-second", units.Count, 50, "New outgoing connections per second that warn")

var connectionChurnRule = &Rule{
	Kind:     ConnectionChurn,
	Doc:      "A high rate of dials or TLS handshakes, with connections not reused",
	Items:    []string{"keep-alive"},
	Requires: []*Requirement{cpuProfile},
	Advice: []Suggestion{
		{Text: "Share one client and let it keep its connections: MaxIdleConnsPerHost defaults to 2.",
			Code: "transport := http.DefaultTransport.(*http.Transport).Clone()\ntransport.MaxIdleConnsPerHost = 100"},
		{Text: "Read each body to its end before closing it, and leave DisableKeepAlives off.",
			Code: "io.Copy(io.Discard, resp.Body)\nresp.Body.Close()"},
	},
	CostEffects: []Kind{CPUSaturation, GCThrash},
	Evaluate:    evaluateConnectionChurn,
}

const (
	// Dials are costly from minDialTicks CPU samples that make up minDialShare of the CPU used.
	minDialTicks = 8
	minDialShare = 0.12
	// Inbound handshakes are costly from minHandshakeCores that make up minHandshakeShare of the CPU used.
	minHandshakeCores = 0.15
	minHandshakeShare = 0.3
)

func isDialing(s *stacks.Stack) bool {
	return s.IsDialing() || s.Calls("net/http.(*Transport).dialConn", "net/http.(*persistConn).addTLS",
		"google.golang.org/grpc/internal/transport.NewHTTP2Client")
}

func isClosingClientConnection(s *stacks.Stack) bool {
	return s.Calls("net/http.(*persistConn).close", "net.(*conn).Close") && !s.Calls("net/http.(*conn).")
}

// estimateDialRate returns a 95% interval for the HTTP connections opened per second, or zeros. Each connection
// allocates exactly two buffers, whose size the heap profile records, and starts one write loop.
func (p *Pass) estimateDialRate() (low, high float64) {
	startedWeights := p.sumTraceEvents(getCreatedProfile).Where(stacks.MatchCalls("net/http.(*persistConn).writeLoop"))
	if startedWeights.Total() > 0 {
		low, high = stats.CalculatePoissonInterval(startedWeights.Total())
		return low / startedWeights.Exposure, high / startedWeights.Exposure
	}
	const buffersPerConnection, minBufferSize = 2, 1 << 10
	var buffers, samples, seconds float64
	for _, heap := range p.HeapSamples(profileWindow) {
		seconds += heap.Span.Seconds()
		for _, site := range heap.Sites {
			isBuffer := site.Stack.Calls("bufio.NewReaderSize", "bufio.NewWriterSize") &&
				site.Stack.Calls("net/http.(*Transport).dialConn") && site.MaxObjectBytes >= minBufferSize
			if isBuffer && heap.Span > 0 {
				buffers += site.AllocatedBytes / site.MaxObjectBytes
				samples += site.AllocatedBytes / max(resources.HeapSampleBytes, site.MaxObjectBytes)
			}
		}
	}
	low, high = stats.CalculatePoissonInterval(samples)
	perSample := divideOrZero(buffers/buffersPerConnection, samples*seconds)
	return low * perSample, high * perSample
}

func evaluateConnectionChurn(p *Pass) []Finding {
	dials := p.cpu.Where(isDialing)
	cost := p.cpu.Where(func(s *stacks.Stack) bool { return isDialing(s) || isClosingClientConnection(s) })
	low, high := p.estimateDialRate()
	isCostly := countTicks(dials) >= minDialTicks && cost.ShareOf(p.cpu) >= minDialShare
	isFrequent := low >= dialsWarn.GetValue(p.Snapshot)
	if !isFrequent && (countTicks(dials) >= 2 || high >= dialsWarn.GetValue(p.Snapshot)) {
		p.requestProbe(event.Heap)
	}
	if !isCostly && !isFrequent {
		return evaluateInboundChurn(p)
	}
	// Connections that stay open are a pool that is filling, or a leak.
	open := p.Graph.CountGoroutines(func(s *stacks.Stack) bool {
		return s.Role.Part == stacks.Connection || s.Wait == stacks.OnSocket
	})
	if len(open) > 1 && open.IsClimbing() && float64(open.Last()-open[0]) > max(low, 20)*p.Graph.Span.Seconds()/2 {
		return nil
	}
	f := Finding{
		Severity: Warn, Subject: Subject{resources.Pool, "client connections"}, Culprit: p.findHTTPCaller(),
		weight: max(cost.ShareOf(p.cpu), p.allocations.Where(isDialing).ShareOf(p.allocations)),
		Evidence: []Evidence{newCPUEvidence(cost.TopStack(),
			"Dials, handshakes and closes take "+units.Cores.Format(cost.Rate()))},
	}
	direct := stacks.FindTopFunction(dials, p.allocations.Where(isDialing))
	if direct.Stack != nil && !direct.Stack.Calls("net/http.(*Transport).dialConn") {
		f.Culprit = direct.Frame()
	}
	if low > 0 {
		f.appendSummary("Between {min_dials_per_second} and {max_dials_per_second} connections are opened each second",
			newMeasurement("min_dials_per_second", units.Count, float64(roundToInt(low))),
			newMeasurement("max_dials_per_second", units.Count, float64(roundToInt(high))))
	} else {
		f.appendSummary("Opening and closing connections takes {cpu_share} of the CPU used",
			newMeasurement("cpu_share", units.Ratio, cost.ShareOf(p.cpu)))
	}
	return []Finding{f}
}

func evaluateInboundChurn(p *Pass) []Finding {
	handshakes := p.cpu.Where(stacks.MatchCalls("crypto/tls.(*Conn).serverHandshake"))
	if handshakes.Rate() < minHandshakeCores || handshakes.ShareOf(p.cpu) < minHandshakeShare {
		return nil
	}
	f := Finding{
		Severity: Warn, Subject: Subject{resources.Client, "inbound connections"}, weight: handshakes.ShareOf(p.cpu),
		Evidence: []Evidence{newCPUEvidence(handshakes.TopStack(),
			"Handshakes take "+units.Cores.Format(handshakes.Rate()))},
		Suggestions: []Suggestion{{Text: "Clients are not reusing connections. Check their pools, and that the " +
			"server's IdleTimeout is longer than theirs."}},
	}
	f.appendSummary("TLS handshakes with clients take {cpu_share} of the CPU used",
		newMeasurement("cpu_share", units.Ratio, handshakes.ShareOf(p.cpu)))
	return []Finding{f}
}

// findHTTPCaller names the code behind new HTTP connections, whose own goroutines have no application frame.
func (p *Pass) findHTTPCaller() profiles.Frame {
	// Only a call that finds no idle connection waits in getConn or queues a dial, so these exclude healthy callers.
	startsDial := stacks.MatchCalls("net/http.(*Transport).queueForDial", "net/http.(*Transport).startDialConn",
		"net/http.(*Transport).Clone")
	waits := p.Graph.SelectStacks(func(s *stacks.Stack) bool {
		return s.Role.Pool == profiles.HTTPPool && s.Role.Part == stacks.Waiter
	})
	if waits.Total() < 3 {
		waits = stacks.Weights{}
	}
	isCall := stacks.MatchCalls("net/http.(*Client).", "net/http.(*Transport).", "net/http.NewRequest")
	heap, _ := p.Heap()
	return p.Graph.DistinguishCaller(p.Snapshot, stacks.FindTopFunction(
		waits, p.allocations.Where(startsDial), p.cpu.Where(startsDial), p.allocations.Where(isCall),
		p.cpu.Where(isCall),
		p.Graph.SelectStacks(isCall), sumInUse(heap.Lines),
	).Weights)
}
