package incident

import (
	"slices"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// computeHealth judges the target at its snapshot's time.
func (t Target) computeHealth() Verdict { return t.evaluateItems(t.Checklist) }

// computeVerdict judges the target from the first event to its snapshot's time.
func (t Target) computeVerdict() Verdict { return t.evaluateItems(t.ListItemsOverPeriod()) }

// ListItemsOverPeriod returns the checklist with each item at the worst status that it has had.
func (t Target) ListItemsOverPeriod() []checklist.Item {
	items := make([]checklist.Item, len(t.Checklist))
	for i, item := range t.Checklist {
		items[i] = item.OverPeriod()
	}
	return items
}

// evaluateItems uses the checklist, which every finding reaches, so that a waiver also excludes its findings.
func (t Target) evaluateItems(items []checklist.Item) Verdict {
	switch counts := checklist.CountItems(items); {
	case counts.Fail > 0:
		return Fail
	case counts.Warn > 0:
		return Warn
	case !t.hasEvidence() || slices.ContainsFunc(items, checklist.Item.IsUnmet):
		return Inconclusive
	}
	return OK
}

// hasEvidence reports whether both goroutines and memory were observed, in one process that is still responding.
func (t Target) hasEvidence() bool {
	_, hasHeapProfile := t.Heap()
	_, hasHeapSize := t.Last(history.HeapAlloc)
	return t.isSampled && (hasHeapProfile || hasHeapSize) && t.Status().State != history.Disconnected &&
		!t.IsLoadBalanced()
}

// IsAwaitingSamples reports whether a live target's verdict needs only more goroutine samples.
func (t Target) IsAwaitingSamples() bool {
	return !t.isSampled && t.Status().State == history.Live && t.Probe(event.Goroutines).Failure == nil &&
		!t.IsLoadBalanced()
}

// IsAwaitingSamples reports whether any target is awaiting samples.
func (i *Incident) IsAwaitingSamples() bool {
	return slices.ContainsFunc(i.Targets, Target.IsAwaitingSamples)
}

var verdictRanks = map[Verdict]int{OK: 1, Inconclusive: 2, Warn: 3, Fail: 4}

// combineVerdicts returns the worst of the targets' verdicts. A replica that a rollout has removed counts only if it
// warned or failed before that.
func combineVerdicts(targets []Target, getVerdict func(Target) Verdict) Verdict {
	var worstVerdict Verdict
	for _, t := range targets {
		verdict := getVerdict(t)
		if verdictRanks[verdict] > verdictRanks[worstVerdict] &&
			(!t.Departed() || verdictRanks[verdict] >= verdictRanks[Warn]) {
			worstVerdict = verdict
		}
	}
	if worstVerdict == "" {
		return Inconclusive
	}
	return worstVerdict
}
