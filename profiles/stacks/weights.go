package stacks

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/profiles"
)

// Weighted is a stack with a value: seconds of CPU, bytes or goroutines.
type Weighted struct {
	Stack *Stack
	Value float64
}

// Predicate selects stacks.
type Predicate = func(*Stack) bool

// MatchCalls returns a predicate for stacks with a function that starts with one of the prefixes.
func MatchCalls(prefixes ...string) Predicate {
	return func(s *Stack) bool { return s.Calls(prefixes...) }
}

// MatchFunction returns a predicate for stacks that pass through the frame's function.
func MatchFunction(frame profiles.Frame) Predicate {
	return func(s *Stack) bool { return s.FindFunction(frame.Function) >= 0 }
}

// Weights is a quantity distributed over stacks. A stack may occur more than once.
type Weights struct {
	Items []Weighted
	// Exposure is the seconds, or the number of samples, over which it was collected. It is 0 if unknown.
	Exposure float64
}

// Where returns the positive items whose stack matches.
func (w Weights) Where(matches Predicate) Weights {
	selectedWeights := Weights{Exposure: w.Exposure}
	for _, item := range w.Items {
		if item.Value > 0 && matches(item.Stack) {
			selectedWeights.Items = append(selectedWeights.Items, item)
		}
	}
	return selectedWeights
}

// Total returns the sum of the values.
func (w Weights) Total() (total float64) {
	for _, item := range w.Items {
		total += item.Value
	}
	return total
}

// Rate returns Total for each unit of Exposure: cores, bytes per second or mean goroutines. It is 0 if unknown.
func (w Weights) Rate() float64 {
	if w.Exposure <= 0 {
		return 0
	}
	return w.Total() / w.Exposure
}

// ShareOf returns the fraction of whole's total that w has, or 0 if whole is empty.
func (w Weights) ShareOf(wholeWeights Weights) float64 {
	return Weights{w.Items, wholeWeights.Total()}.Rate()
}

// Stacks lists the stack of each item.
func (w Weights) Stacks() []*Stack {
	allStacks := make([]*Stack, len(w.Items))
	for i, item := range w.Items {
		allStacks[i] = item.Stack
	}
	return allStacks
}

// TopStack returns the largest stack of the largest line of application code, or nil if w is empty.
func (w Weights) TopStack() *Stack {
	if len(w.Items) == 0 {
		return nil
	}
	byLine := map[profiles.Frame]float64{}
	for _, item := range w.Items {
		byLine[item.Stack.Caller] += item.Value
	}
	return slices.MaxFunc(w.Items, func(a, b Weighted) int {
		order := cmp.Or(cmp.Compare(byLine[a.Stack.Caller], byLine[b.Stack.Caller]), cmp.Compare(a.Value, b.Value))
		if order != 0 {
			return order
		}
		return Compare(b.Stack, a.Stack)
	}).Stack
}

// Function is the part of some Weights that has one nearest application function.
type Function struct {
	Weights
	// Stack is its TopStack. It is nil for the zero Function.
	Stack *Stack
}

// Frame returns the function's largest line, or the zero Frame for the zero Function.
func (f Function) Frame() profiles.Frame {
	if f.Stack == nil {
		return profiles.Frame{}
	}
	return f.Stack.Caller
}

// GroupByFunction partitions the items by nearest application function, largest first.
func (w Weights) GroupByFunction() []Function {
	var functions []Function
	indexes := map[string]int{}
	for _, item := range w.Items {
		if !item.Stack.HasCaller() || item.Value <= 0 {
			continue
		}
		index, isListed := indexes[item.Stack.Caller.Function]
		if !isListed {
			index = len(functions)
			indexes[item.Stack.Caller.Function] = index
			functions = append(functions, Function{Exposure: w.Exposure})
		}
		functions[index].Items = append(functions[index].Items, item)
	}
	for i := range functions {
		functions[i].Stack = functions[i].TopStack()
	}
	slices.SortFunc(functions, func(a, b Function) int {
		return cmp.Or(cmp.Compare(b.Total(), a.Total()), Compare(a.Stack, b.Stack))
	})
	return functions
}

// FindTopFunction returns the largest function of the first Weights that has application code, or the zero Function.
func FindTopFunction(candidates ...Weights) Function {
	for _, w := range candidates {
		if functions := w.GroupByFunction(); len(functions) > 0 {
			return functions[0]
		}
	}
	return Function{}
}
