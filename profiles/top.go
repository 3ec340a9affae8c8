package profiles

import (
	"cmp"
	"slices"
)

// FunctionCost is a function's share of one sample type.
type FunctionCost struct {
	// Frame is one of the function's frames, for its name and file.
	Frame Frame
	// Flat counts the samples that end in the function. Cum counts those that pass through it, each once.
	Flat, Cum int64
}

// ListFunctionCosts returns the functions that have a nonzero value in column, by descending flat and then cumulative
// magnitude.
func (p *Profile) ListFunctionCosts(column int) []FunctionCost {
	var functions functionTable
	ids := functions.internFunctions(p)
	type accumulator struct {
		flat, cum int64
		// lastSampleNumber is the last sample added to cum, so that recursion counts once.
		lastSampleNumber int
	}
	accumulators := make([]accumulator, len(functions.frames))
	for i, s := range p.Samples {
		v := s.Values[column]
		if v == 0 || len(s.Stack) == 0 {
			continue
		}
		accumulators[ids[s.Stack[0]]].flat += v
		for _, frame := range s.Stack {
			if t := &accumulators[ids[frame]]; t.lastSampleNumber != i+1 {
				t.cum, t.lastSampleNumber = t.cum+v, i+1
			}
		}
	}
	costs := make([]FunctionCost, 0, len(accumulators))
	for id, t := range accumulators {
		if t.flat != 0 || t.cum != 0 {
			costs = append(costs, FunctionCost{Frame: functions.frames[id], Flat: t.flat, Cum: t.cum})
		}
	}
	slices.SortFunc(costs, func(a, b FunctionCost) int {
		if order := cmp.Or(cmp.Compare(abs(b.Flat), abs(a.Flat)), cmp.Compare(abs(b.Cum), abs(a.Cum))); order != 0 {
			return order
		}
		return cmp.Compare(a.Frame.Function, b.Frame.Function)
	})
	return costs
}

// functionTable numbers functions by name, across profiles.
type functionTable struct {
	// frames holds the first frame seen of each function.
	frames []Frame
	ids    map[string]int32
}

// internFunctions returns the function of each of the profile's frames.
func (t *functionTable) internFunctions(p *Profile) []int32 {
	if t.ids == nil {
		t.ids = map[string]int32{}
	}
	ids := make([]int32, len(p.Frames))
	for i, f := range p.Frames {
		id, found := t.ids[f.Function]
		if !found {
			id = int32(len(t.frames))
			t.frames, t.ids[f.Function] = append(t.frames, f), id
		}
		ids[i] = id
	}
	return ids
}
