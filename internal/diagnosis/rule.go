package diagnosis

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
)

// Rule describes one kind of finding.
type Rule struct {
	Kind Kind
	// Doc states what raises the finding, for the manual and the checklist.
	Doc string
	// Items lists the IDs of the checklist items that the finding counts against.
	Items []string
	// Requires lists the evidence that the rule reads. Without it, the absence of a finding is not a pass.
	Requires []*Requirement
	// Advice is given with every finding that has no suggestions of its own.
	Advice []Suggestion
	// Effects lists the kinds that this one causes through a resource that the whole process shares. CostEffects
	// applies only if the fault is a large part of the CPU or allocation, and GrowthEffects only if it accumulates.
	Effects, CostEffects, GrowthEffects []Kind
	// Alternatives lists other explanations of the same evidence, which this kind replaces at once and vice versa.
	Alternatives []Kind
	// IsSymptom reports that the finding explains no other, and is an effect of any that affects the same endpoint.
	IsSymptom bool

	// Matches selects the faulty resources that the rule reports. The first rule that matches a resource gets it.
	Matches func(*resources.Resource) bool
	// Describe completes the finding for a matched resource, which already has its chain, culprit and severity.
	Describe func(*Pass, *Finding)
	// Evaluate returns the findings that are not about a resource in the wait-for graph.
	Evaluate func(*Pass) []Finding
}

var rules = []*Rule{
	restartLoopRule,
	poolDeadlockRule,
	deadlockRule,
	lockContentionRule,
	slowDNSRule,
	blockingSyscallRule,
	stalledCallRule,
	poolExhaustedRule,
	workerBacklogRule,
	rateLimitedRule,
	unboundedFanoutRule,
	connectionLeakRule,
	goroutineLeakRule,
	heapLeakRule,
	memoryLimitRule,
	largeAllocationRule,
	gcThrashRule,
	connectionChurnRule,
	chattyIORule,
	timerStormRule,
	wastedCPURule,
	cpuThrottlingRule,
	cpuSaturationRule,
	replicaImbalanceRule,
	nPlusOneRule,
	endpointObjectiveRule,
	slowEndpointRule,
	endpointErrorsRule,
}

// ListRules lists every rule, ordered by kind.
func ListRules() []*Rule {
	byKind := func(a, b *Rule) int { return strings.Compare(string(a.Kind), string(b.Kind)) }
	return slices.SortedFunc(slices.Values(rules), byKind)
}

func getRule(kind Kind) *Rule {
	for _, rule := range rules {
		if rule.Kind == kind {
			return rule
		}
	}
	return &Rule{}
}

// Result is the diagnosis of one snapshot.
type Result struct {
	// Findings is ranked, root cause first.
	Findings []Finding
	// MissingEvidence has, for each kind that cannot be ruled out, the evidence that is absent or too old.
	MissingEvidence map[Kind]*Requirement
	// Sampled reports that there were enough goroutine samples for the rules that read them, of whatever age.
	Sampled bool
	// Probes lists the evidence that would settle a suspicion.
	Probes    []event.Probe
	Endpoints endpoints.Set
}

// Diagnose evaluates one snapshot, with no memory of earlier ones. A Tracker keeps findings from flapping.
func Diagnose(s *history.Snapshot) Result {
	p := newPass(s)
	result := Result{Sampled: p.hasGoroutines() &&
		!p.Graph.IsPending, MissingEvidence: map[Kind]*Requirement{}, Endpoints: p.Endpoints}
	unclaimedResources := slices.DeleteFunc(slices.Clone(p.Graph.Resources), func(r *resources.Resource) bool {
		return !r.IsFaulty()
	})
	for _, rule := range rules {
		isReady := true
		for _, requirement := range rule.Requires {
			isReady = isReady && requirement.isPresent(p)
			if result.MissingEvidence[rule.Kind] == nil &&
				(!isReady || !requirement.isConclusive(p) || s.IsLoadBalanced()) {
				result.MissingEvidence[rule.Kind] = requirement
			}
		}
		var findings []Finding
		unclaimedResources = slices.DeleteFunc(unclaimedResources, func(r *resources.Resource) bool {
			isClaimed := rule.Matches != nil && rule.Matches(r)
			if isClaimed && (isReady || p.FromFiles()) {
				findings = append(findings, p.describeResource(rule, r))
			}
			return isClaimed
		})
		if isReady && rule.Evaluate != nil {
			findings = append(findings, rule.Evaluate(p)...)
		}
		for _, f := range findings {
			if f.Endpoints == nil {
				f.Endpoints = p.Endpoints.ListAffected(f.Stacks)
			}
			result.Findings = append(result.Findings, rule.completeFinding(s, f))
		}
	}
	result.Findings, result.Probes = rankFindings(s, result.Findings), p.probes
	return result
}

func (rule *Rule) completeFinding(s *history.Snapshot, f Finding) Finding {
	f.Target, f.Kind, f.Since, f.LastSeen = s.Target, rule.Kind, s.At, s.At
	if f.Suggestions == nil {
		f.Suggestions = rule.Advice
	}
	return f
}
