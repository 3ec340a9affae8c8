package fleet

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// profileWindow is how far back CPU profiles count, as on the Flame screen.
const profileWindow = time.Minute

// rankSiblings lists the other replicas that respond, the best to compare with first: healthy, ordinary, unchanged,
// already profiled, and nearest the median in goroutines.
func (fleet *fleetState) rankSiblings(targetName string) []*replica {
	siblings := slices.DeleteFunc(slices.Clone(fleet.replicas), func(r *replica) bool {
		return r.Target.Target == targetName || !r.isResponding()
	})
	penalties, distance := map[*replica]int{}, map[*replica]float64{}
	for _, r := range siblings {
		for _, hasPenalty := range []bool{
			format.GetVerdictMark(r.Health).AlertColor() != 0, !r.isHealthy(), len(r.Outliers) > 0,
			r.formatChanges() != nil,
			fleet.hasOutlierVersion(r), len(r.CPUSamples(profileWindow)) == 0,
		} {
			penalties[r] *= 2
			if hasPenalty {
				penalties[r]++
			}
		}
		distance[r] = math.Abs(r.samples[history.Goroutines].Value - fleet.medians[history.Goroutines].Value)
	}
	slices.SortStableFunc(siblings, func(a, b *replica) int {
		return cmp.Or(penalties[a]-penalties[b], cmp.Compare(distance[a], distance[b]))
	})
	return siblings
}

// compareWithSibling makes the first of the siblings the baseline, so that every other screen compares with it too.
func (f *screen) compareWithSibling(s *ui.ViewContext, rankedSiblings []*replica) {
	if len(rankedSiblings) == 0 {
		s.ShowNotice("No other replica is responding")
		return
	}
	if !rankedSiblings[0].isHealthy() {
		s.ShowNotice(rankedSiblings[0].Target.Target + " is not known to be healthy either")
	}
	s.Compare(rankedSiblings[0].Target.Target)
	f.isComparing, f.isUserSelected, f.comparison = true, true, ui.Document{}
}

func (f *screen) bindComparisonKeys(s *ui.ViewContext) []ui.Binding {
	return slices.Concat([]ui.Binding{
		ui.Bind("esc d", "back", "stop comparing", func() { s.Compare("") }),
		ui.Bind("f", "flame difference", "the difference in CPU as a flame graph", func() {
			s.Open(newFlameFocus(event.CPU))
		}),
		ui.Bind("D", "other sibling", "compare with another replica", func() { f.pickSibling(s) }),
	}, f.comparison.Keys())
}

func newFlameFocus(profile event.Probe) ui.Focus {
	return ui.Focus{Screen: diagnosis.OnFlame, Profile: profile}
}

func (f *screen) pickSibling(s *ui.ViewContext) {
	var options []ui.Option
	for _, r := range f.fleet.rankSiblings(s.Target.Target) {
		options = append(options, ui.Option{
			Label:     ui.JoinWith("  ", r.getMark().With(r.Target.Target), ui.Muted.S(r.version), r.formatFinding()),
			IsCurrent: r.Target.Target == s.Base.Target, Action: func() { f.compareWithSibling(s, []*replica{r}) },
		})
	}
	s.OpenMenu("Compare with", options)
}
