package profiles

import (
	"cmp"
	"slices"
)

// LineCost is one source line's share of one sample type.
type LineCost struct {
	Frame Frame
	// Flat counts the samples that end on the line. Cum counts those that pass through it, each once.
	Flat, Cum int64
	// Callee is the line's most expensive callee, if it has any.
	Callee Frame
}

// ListLineCosts returns the lines of function that have a nonzero value in column, sorted by file and line.
func (p *Profile) ListLineCosts(column int, function string) []LineCost {
	type accumulator struct {
		LineCost
		lastSampleNumber int
		callees          map[string]int64
	}
	accumulators := make([]*accumulator, len(p.Frames))
	for id, f := range p.Frames {
		if f.Function == function {
			accumulators[id] = &accumulator{Frame: f, callees: map[string]int64{}}
		}
	}
	for i, s := range p.Samples {
		v := s.Values[column]
		for depth, id := range s.Stack {
			t := accumulators[id]
			if t == nil || t.lastSampleNumber == i+1 || v == 0 {
				continue
			}
			t.Cum, t.lastSampleNumber = t.Cum+v, i+1
			if depth == 0 {
				t.Flat += v
				continue
			}
			callee := p.Frames[s.Stack[depth-1]]
			t.callees[callee.Function] += abs(v)
			if t.callees[callee.Function] > t.callees[t.Callee.Function] {
				t.Callee = callee
			}
		}
	}
	var costs []LineCost
	for _, t := range accumulators {
		if t != nil && t.lastSampleNumber > 0 {
			costs = append(costs, t.LineCost)
		}
	}
	slices.SortFunc(costs, func(a, b LineCost) int {
		return cmp.Or(cmp.Compare(a.Frame.File, b.Frame.File), cmp.Compare(a.Frame.Line, b.Frame.Line))
	})
	return costs
}
