package incident

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// Version names the service's build: its image tag, or else what the agent knows. It may be empty.
func (t Target) Version() string {
	report, hasAgent := t.Agent()
	if declaredVersion := t.Setting(event.Version); declaredVersion != "" || !hasAgent {
		return declaredVersion
	}
	return report.Build.FormatVersion()
}

// RestartCount is the supervisor's count where there is one, and at least those that were seen.
func (t Target) RestartCount() int {
	restartCount, _ := t.NumericSetting(event.Restarts)
	return max(int(restartCount), len(t.Restarts()))
}

// Departed reports whether discovery no longer lists the target.
func (t Target) Departed() bool {
	failure := t.Status().Failure
	return failure.Departed()
}

// Outlier returns how the target differs from the other replicas in a metric, if it does.
func (t Target) Outlier(metric history.Metric) (diagnosis.Outlier, bool) {
	if i := slices.IndexFunc(t.Outliers, func(o diagnosis.Outlier) bool { return o.Metric == metric }); i >= 0 {
		return t.Outliers[i], true
	}
	return diagnosis.Outlier{}, false
}

// SortTargetsByPriority orders the targets by priority: the one with the root cause, then by verdict, with
// outliers ahead of their equals and the departed last.
func (i *Incident) SortTargetsByPriority() []Target {
	type ranked struct{ index, rank int }
	order := make([]ranked, len(i.Targets))
	for n, t := range i.Targets {
		rank := 2*slices.Index([]Verdict{Fail, Warn, Inconclusive, OK}, t.Health) - min(1, len(t.Outliers))
		switch {
		case len(i.Findings) > 0 && i.Findings[0].Target == t.Target && i.Findings[0].Severity != diagnosis.Info &&
			t.Health == i.Health:
			rank = -2
		case t.Departed():
			rank += 10
		}
		order[n] = ranked{n, rank}
	}
	// Names such as pod-9 and pod-10 are in order by length first.
	slices.SortFunc(order, func(a, b ranked) int {
		x, y := i.Targets[a.index].Target, i.Targets[b.index].Target
		return cmp.Or(a.rank-b.rank, len(x)-len(y), cmp.Compare(x, y))
	})
	targets := make([]Target, len(order))
	for n, r := range order {
		targets[n] = i.Targets[r.index]
	}
	return targets
}
