package probes

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/goversion"
)

// simulation runs a scheduler on a simulated clock, against a simulated target.
type simulation struct {
	*scheduler
	// These fields describe the target.
	profileCounts map[string]int
	conditions    Conditions
	// stackCount goroutines have a distinct stack of 45 frames and a unique label. The rest share one of 12 frames.
	stackCount int
	goVersion  string
	// metricsBytes is the size of /metrics. 0 means a small page.
	metricsBytes int64
	// bounds is the result of the symbol scan.
	bounds versionEvidence
	// slowdown multiplies the real cost of each request. 0 means 1.
	slowdown float64
	// contention multiplies the response time of expensive probes, but not the cost. 0 means 1.
	contention float64
	// failures holds how probes fail. The rest succeed.
	failures map[event.Probe]*event.Failure

	start, now                  time.Time
	inFlight, completedRequests []simulatedRequest
	captures                    []*event.Capture
}

type simulatedRequest struct {
	job
	start, end time.Time
	cost       time.Duration
}

// newSimulation returns a target that runs Go 1.27 and serves only net/http/pprof.
func newSimulation(options Options, goroutineCount, heapBucketCount int) *simulation {
	absent, start := newFailure(event.Absent, "404", ""), time.Unix(1e9, 0)
	return &simulation{
		scheduler: newScheduler(options, false, 1), start: start, now: start, conditions: Conditions{Run: 1},
		profileCounts: map[string]int{
			"goroutine": goroutineCount, "heap": heapBucketCount, "mutex": 10, "block": 10, "goroutineleak": 0,
		},
		failures: map[event.Probe]*event.Failure{
			event.Agent: absent, event.Metrics: absent, event.Expvar: absent, event.Wall: absent,
		},
	}
}

// reportVersion makes the target serve /metrics with goVersion, and removes the bounds that pprof would give.
func (s *simulation) reportVersion(goVersion string) *simulation {
	s.goVersion, s.failures[event.Metrics] = goVersion, nil
	delete(s.profileCounts, "goroutineleak")
	return s
}

func (s *simulation) getShape() profileShape {
	count := s.profileCounts["goroutine"]
	return profileShape{count, 45*s.stackCount + 12*(count-s.stackCount), 45*s.stackCount + 12, s.stackCount}
}

func (s *simulation) runFor(duration time.Duration) *simulation {
	for end := s.now.Add(duration); s.now.Before(end); {
		plan := s.createPlan(s.now)
		s.captures = append(s.captures, plan.notices...)
		for _, j := range plan.jobs {
			s.sendRequest(j)
		}
		slices.SortFunc(s.inFlight, func(a, b simulatedRequest) int { return a.end.Compare(b.end) })
		s.now = plan.nextAt
		if len(s.inFlight) > 0 && !s.inFlight[0].end.After(s.now) {
			s.completeRequest()
		}
	}
	return s
}

func (s *simulation) sendRequest(j job) {
	request := simulatedRequest{job: j, start: s.now, end: s.now.Add(100*time.Microsecond + s.conditions.RoundTrip)}
	if s.failures[j.task.name] == nil && !j.detectOnly {
		actual := j.state
		actual.shape, actual.profileCounts = s.getShape(), s.profileCounts
		estimate := j.task.estimate(actual)
		request.cost = time.Duration(float64(estimate.CPU) * cmp.Or(s.slowdown, 1))
		// GC work runs on other threads, so it does not add to the response time.
		handlerCPU := max(0, request.cost-estimateIndirectGC(estimate))
		if j.task.isExpensive {
			handlerCPU = time.Duration(float64(handlerCPU) * cmp.Or(s.contention, 1))
		}
		request.end = request.end.Add(handlerCPU)
		if j.task.duration != nil {
			request.end = request.end.Add(j.task.duration(j.state))
		}
	}
	s.inFlight = append(s.inFlight, request)
}

func (s *simulation) completeRequest() {
	request := s.inFlight[0]
	s.now, s.inFlight, s.completedRequests = request.end, s.inFlight[1:], append(s.completedRequests, request)
	result := response{byteCount: 1000}
	switch request.task.name {
	case event.Index:
		result.profileCounts, result.version = maps.Clone(s.profileCounts), boundVersionByIndex(s.profileCounts)
	case event.Goroutines:
		result.shape, result.body = s.getShape(), make([]byte, 30*s.stackCount)
	case event.MemStats:
		result.byteCount = int64(140 * request.state.meanStackDepth() * s.profileCounts["heap"])
	case event.Metrics:
		result.version.reportedVersion, result.byteCount = goversion.Parse(s.goVersion), cmp.Or(s.metricsBytes, 1000)
	case versionProbeName:
		result.version = s.bounds
	}
	capture := s.recordResult(request.job, result, s.failures[request.task.name], request.end.Sub(request.start))
	if capture != nil {
		s.captures = append(s.captures, capture)
	}
	s.setConditions(s.conditions)
	s.finishJob(request.job, s.now)
}

func (s *simulation) requestProbes(level requestLevel, names ...event.Probe) {
	levels := map[event.Probe]requestLevel{}
	for _, name := range names {
		levels[name] = level
	}
	s.setRequests(levels, s.now)
}

// listRequests returns a probe's requests that started in a range of seconds. An empty name selects every probe.
func (s *simulation) listRequests(name event.Probe, from, to float64) (requests []simulatedRequest) {
	for _, request := range s.completedRequests {
		second := request.start.Sub(s.start).Seconds()
		if (name == "" || request.task.name == name) && second >= from && second < to && !request.detectOnly {
			requests = append(requests, request)
		}
	}
	return requests
}

func (s *simulation) expectCount(t *testing.T, name event.Probe, from, to float64, minCount, maxCount int) {
	t.Helper()
	if count := len(s.listRequests(name, from, to)); count < minCount || count > maxCount {
		t.Errorf("%s ran %d times from %v s to %v s, expected %d to %d", name, count, from, to, minCount, maxCount)
	}
}

// expectWithinBudget checks the total cost at the end of the startup phase, and at each multiple of 10 s after it.
func (s *simulation) expectWithinBudget(t *testing.T) {
	t.Helper()
	const startupExtraSeconds = 40
	for second := 10.0; second <= s.now.Sub(s.start).Seconds(); second += 10 {
		var spentDuration time.Duration
		for _, request := range s.listRequests("", 0, second) {
			spentDuration += request.cost
		}
		allowedSeconds := s.budget * cmp.Or(s.conditions.Capacity, assumedCores) * (second + startupExtraSeconds)
		if spentDuration.Seconds() > allowedSeconds {
			t.Errorf("%v, %d stacks: spent %v in %v s, allowed %.3f s", s.profileCounts, s.stackCount, spentDuration,
				second,
				allowedSeconds)
			return
		}
	}
}

func (s *simulation) listFailureKinds(name event.Probe) (kinds []event.FailureKind) {
	for _, capture := range s.captures {
		if capture.Probe == name && capture.Failure != nil {
			kinds = append(kinds, capture.Failure.Kind)
		}
	}
	return kinds
}
