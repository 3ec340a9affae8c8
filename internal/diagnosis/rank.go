package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
)

const (
	// largeCostShare is the weight from which a fault explains its rule's CostEffects.
	largeCostShare = 0.3
	// maxBytesPerGoroutine is the most heap growth that one accumulating goroutine is assumed to account for.
	maxBytesPerGoroutine = 1 << 20
	// noticeableLatency is the request latency, in seconds, below which a fault is not claimed to show in it.
	noticeableLatency = 0.05
)

// rankFindings orders findings as causal chains, the most severe first, each cause before its effects.
func rankFindings(s *history.Snapshot, findings []Finding) []Finding {
	findings = removeDuplicates(slices.SortedStableFunc(slices.Values(findings), compareImportance))
	causes := linkCauses(findings)
	var chains [][]Finding
	for i := range findings {
		if causes[i] < 0 {
			chains = append(chains, listWithEffects(findings, causes, i))
		}
	}
	slices.SortStableFunc(chains, func(a, b []Finding) int { return compareImportance(a[0], b[0]) })
	if len(chains) > 0 && slices.ContainsFunc(chains[0], Finding.slowsRequests) {
		chains[0][0].Impact = describeImpact(s, chains[0][0].Kind)
	}
	return slices.Concat(chains...)
}

func compareImportance(a, b Finding) int {
	// Weights are compared coarsely, so that two findings do not swap with each sample.
	return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), roundToInt(b.weight*4)-roundToInt(a.weight*4))
}

// removeDuplicates keeps the first of the findings that have one kind and one culprit, as the resources of a cycle do.
func removeDuplicates(findings []Finding) []Finding {
	var distinct []Finding
	for _, f := range findings {
		if !slices.ContainsFunc(distinct, f.isSameFault) && !slices.ContainsFunc(distinct, f.isRedundantNote) {
			distinct = append(distinct, f)
		}
	}
	return distinct
}

// isRedundantNote reports whether f only notes a symptom of an endpoint that other already warns of.
func (f Finding) isRedundantNote(other Finding) bool {
	return f.Severity == Info && other.Severity != Info && getRule(f.Kind).IsSymptom && f.sharesEndpoint(other)
}

func (f Finding) sharesEndpoint(other Finding) bool {
	return slices.ContainsFunc(f.Endpoints, func(name string) bool { return slices.Contains(other.Endpoints, name) })
}

func (f Finding) isSameFault(other Finding) bool {
	hasSameCulprit := f.Culprit.Function != "" && f.Culprit.Function == other.Culprit.Function
	return f.Kind == other.Kind && (hasSameCulprit || f.Subject == other.Subject)
}

// linkCauses returns the index of each finding's cause, or -1. It never closes a cycle: of findings that explain each
// other, the first is the cause.
func linkCauses(findings []Finding) []int {
	causes := slices.Repeat([]int{-1}, len(findings))
	for _, isCause := range []func(cause, effect Finding) bool{isBlockedBehind, isSideEffect} {
		for effect := range slices.Backward(findings) {
			for cause := 0; cause < len(findings) && causes[effect] < 0; cause++ {
				root := cause
				for causes[root] >= 0 {
					root = causes[root]
				}
				if root != effect && isCause(findings[cause], findings[effect]) {
					causes[effect] = cause
				}
			}
		}
	}
	return causes
}

// isBlockedBehind reports whether the wait-for graph leads from effect's resource to cause's.
func isBlockedBehind(cause, effect Finding) bool {
	if cause.Resource == nil || effect.Resource == nil || cause.Resource.Ambiguous {
		return false
	}
	blocker := effect.Resource.Blocker
	for range effect.Chain {
		if blocker == nil || blocker.ID == cause.Resource.ID {
			return blocker != nil
		}
		blocker = blocker.Blocker
	}
	return false
}

// isSideEffect reports whether cause brings about effect through the CPU, the heap or the goroutines that it starts.
func isSideEffect(cause, effect Finding) bool {
	if cause.Severity == Info && effect.Severity != Info {
		return false
	}
	rule := getRule(cause.Kind)
	switch {
	case rule.IsSymptom:
		return false
	case getRule(effect.Kind).IsSymptom:
		return cause.Severity != Info && (cause.sharesEndpoint(effect) || cause.delaysScheduling())
	case slices.Contains(rule.Effects, effect.Kind):
		return true
	case slices.Contains(rule.CostEffects, effect.Kind) && cause.weight >= largeCostShare:
		return true
	case slices.Contains(rule.GrowthEffects, effect.Kind) && cause.growthRate > 0 &&
		isProportionalGrowth(cause, effect):
		return true
	case effect.Severity == Info && cause.Severity != Info && cause.Culprit.Function == effect.Culprit.Function:
		return cause.Culprit.Function != ""
	case cause.Kind == PoolDeadlock && effect.Kind == GoroutineLeak:
		// Each leaked transaction leaves a goroutine of its library.
		return cause.Resource != nil && effect.Stacks[0].Role.Pool == cause.Resource.Library
	case cause.Kind == UnboundedFanout:
		return len(effect.Stacks) > 0 && slices.ContainsFunc(cause.Stacks, func(s *stacks.Stack) bool {
			return s.Root().Function == effect.Stacks[0].Root().Function && !s.Serving
		})
	case !effect.HasRunQueue():
		// A function that is merely hot is the cost of another fault in it.
		return slices.ContainsFunc(effect.Stacks, stacks.MatchFunction(cause.Culprit))
	}
	// Holders that lack CPU are slow to release, whatever they hold.
	isCPUBound := effect.Resource != nil && len(effect.Chain) > 1 && getFinalWait(effect.Resource) == resources.CPU
	return isCPUBound && cause.delaysScheduling() &&
		effect.Chain[len(effect.Chain)-1].Stack.Line(cause.Culprit.Function) == 0
}

// isProportionalGrowth reports whether the goroutines that cause accumulates can account for effect's growth.
func isProportionalGrowth(cause, effect Finding) bool {
	switch effect.Kind {
	case HeapLeak:
		return effect.growthRate <= cause.growthRate*maxBytesPerGoroutine
	case GoroutineLeak:
		// Each blocked caller can keep a few helper goroutines alive. A proven leak has a cause of its own.
		return effect.growthRate >= cause.growthRate/2 && effect.growthRate <= 4*cause.growthRate &&
			effect.Resource.Leak.Proven == 0
	default:
		return true
	}
}

func (f Finding) delaysScheduling() bool {
	return f.Kind == CPUThrottling || f.Kind == GCThrash || f.Kind == CPUSaturation && f.HasRunQueue()
}

func (f Finding) slowsRequests() bool {
	isBlocking := f.Resource != nil && f.Resource.Requests ||
		f.Kind == UnboundedFanout && slices.ContainsFunc(f.Stacks, isServing)
	return f.Severity != Info && (isBlocking || f.delaysScheduling())
}

// listWithEffects lists a finding and then its effects. A cause takes the highest severity among them.
func listWithEffects(findings []Finding, causes []int, index int) []Finding {
	chain := []Finding{findings[index]}
	chain[0].CausedBy, chain[0].CauseKey, chain[0].Impact = "", "", ""
	for effect, cause := range causes {
		if cause != index {
			continue
		}
		effects := listWithEffects(findings, causes, effect)
		effects[0].CausedBy, effects[0].CauseKey = chain[0].Kind, chain[0].Key()
		if effects[0].Severity.Rank() > chain[0].Severity.Rank() {
			chain[0].Severity = effects[0].Severity
		}
		chain[0].weight = max(chain[0].weight, effects[0].weight)
		chain = append(chain, effects...)
	}
	return chain
}

// describeImpact states what users experience. It is empty if that is little or unknown.
func describeImpact(s *history.Snapshot, cause Kind) string {
	// Requests that never finish are in no percentile, so p99 then describes the others.
	isDeadlock := cause == Deadlock || cause == PoolDeadlock
	var parts []string
	if p99, isKnown := s.AggregateWindow(history.RequestP99, resources.RecentWindow); isKnown && !isDeadlock &&
		p99.LowerBound() >= noticeableLatency {
		parts = append(parts, "request p99 is "+p99.String())
	}
	errorRate, _ := s.AggregateWindow(history.ErrorRate, resources.RecentWindow)
	throughput, _ := s.AggregateWindow(history.Throughput, resources.RecentWindow)
	if share := divideOrZero(errorRate.Value, throughput.Value); share > 0 && share >= ErrorsWarn.GetValue(s) {
		parts = append(parts, formatPercent(share)+" of requests fail")
	}
	return strings.Join(parts, " and ")
}
