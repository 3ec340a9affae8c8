package profiles

import (
	"cmp"
	"slices"
)

// LabelCost is the cost of the samples that carry a label.
type LabelCost struct {
	Label
	Total int64
}

// ListLabelCosts lists every label with its cost in a column, by key and then by descending cost.
func (p *Profile) ListLabelCosts(column int) []LabelCost {
	totals := map[Label]int64{}
	for _, s := range p.Samples {
		for _, l := range s.Labels {
			totals[l] += abs(s.Values[column])
		}
	}
	costs := make([]LabelCost, 0, len(totals))
	for l, total := range totals {
		costs = append(costs, LabelCost{l, total})
	}
	slices.SortFunc(costs, func(a, b LabelCost) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(b.Total, a.Total), cmp.Compare(a.Value, b.Value))
	})
	return costs
}

// FilterByLabel keeps the samples that carry the label.
func (p *Profile) FilterByLabel(l Label) *Profile {
	return p.FilterSamples(func(s Sample) bool { return slices.Contains(s.Labels, l) })
}

// GroupByLabel puts each stack under a root frame such as "[route=/cart]", which names its value for a key.
func (p *Profile) GroupByLabel(key string) *Profile {
	frames, roots := slices.Clip(p.Frames), map[Label]FrameID{}
	groupedProfile := p.mapStacks(func(s Sample) []FrameID {
		var label Label
		if i := slices.IndexFunc(s.Labels, func(l Label) bool { return l.Key == key }); i >= 0 {
			label = s.Labels[i]
		}
		root, found := roots[label]
		if !found {
			name := "[" + key + "=" + label.Value + "]"
			if label == (Label{}) {
				name = "[no " + key + "]"
			}
			root, frames = FrameID(len(frames)), append(frames, Frame{Function: name})
			roots[label] = root
		}
		return append(append(make([]FrameID, 0, len(s.Stack)+1), s.Stack...), root)
	})
	groupedProfile.Frames = frames
	return groupedProfile
}
