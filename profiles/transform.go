package profiles

import (
	"math"
	"slices"
	"strings"
)

// libraryFrameName names the frame that replaces a stack with no application frames.
const libraryFrameName = "[runtime and libraries]"

// mapStacks returns the profile with other stacks. A sample whose new stack is nil is omitted.
func (p *Profile) mapStacks(stack func(Sample) []FrameID) *Profile {
	result := *p
	result.Samples = make([]Sample, 0, len(p.Samples))
	for _, s := range p.Samples {
		s.Stack = stack(s)
		if s.Stack != nil {
			result.Samples = append(result.Samples, s)
		}
	}
	return &result
}

// matchFrames returns the result of matchFrame for each FrameID.
func (p *Profile) matchFrames(matchFrame func(Frame) bool) []bool {
	isMatch := make([]bool, len(p.Frames))
	for id, f := range p.Frames {
		isMatch[id] = matchFrame(f)
	}
	return isMatch
}

// findOutermostMatch returns the index of the matching frame nearest to the stack's root, or -1.
func findOutermostMatch(stack []FrameID, isMatch []bool) int {
	for i, s := range slices.Backward(stack) {
		if isMatch[s] {
			return i
		}
	}
	return -1
}

// FilterApplicationFrames keeps only application frames, so that a library's cost is attributed to its caller. The
// total is unchanged.
func (p *Profile) FilterApplicationFrames() *Profile {
	// A server built from the module cache, as `go install` does, has all its code among the dependencies.
	minOrigin := Dependency
	if slices.ContainsFunc(p.Frames, func(f Frame) bool {
		return f.Origin() == Application && f.Function != "main.main" && !strings.Contains(f.File, "@v")
	}) {
		minOrigin = Application
	}
	isApplication := p.matchFrames(func(f Frame) bool { return f.Origin() >= minOrigin })
	libraryStack := []FrameID{FrameID(len(p.Frames))}
	var applicationFrames []FrameID
	result := p.mapStacks(func(s Sample) []FrameID {
		applicationFrames = applicationFrames[:0]
		for _, id := range s.Stack {
			if isApplication[id] {
				applicationFrames = append(applicationFrames, id)
			}
		}
		switch len(applicationFrames) {
		case 0:
			return libraryStack
		case len(s.Stack):
			return s.Stack
		}
		return slices.Clone(applicationFrames)
	})
	result.Frames = append(slices.Clip(p.Frames), Frame{Function: libraryFrameName})
	return result
}

// SplitAtFunction splits the samples that pass through a function at its outermost call. The stacks of callers end in
// the function and those of callees start with it. Both have the function's cumulative cost as their total.
func (p *Profile) SplitAtFunction(function string) (callers, callees *Profile) {
	isMatch := p.matchFrames(func(f Frame) bool { return f.Function == function })
	sliceStacks := func(sliceStack func(stack []FrameID, depth int) []FrameID) *Profile {
		return p.mapStacks(func(s Sample) []FrameID {
			if depth := findOutermostMatch(s.Stack, isMatch); depth >= 0 {
				return sliceStack(s.Stack, depth)
			}
			return nil
		})
	}
	return sliceStacks(func(stack []FrameID, depth int) []FrameID { return stack[depth:] }),
		sliceStacks(func(stack []FrameID, depth int) []FrameID { return stack[:depth+1] })
}

// InvertStacks reverses every stack, so that a call tree starts from the leaves.
func (p *Profile) InvertStacks() *Profile {
	return p.mapStacks(func(s Sample) []FrameID {
		stack := append(make([]FrameID, 0, len(s.Stack)), s.Stack...)
		slices.Reverse(stack)
		return stack
	})
}

// FilterByPath keeps the samples whose stacks start with the named calls, outermost first.
func (p *Profile) FilterByPath(path []string) *Profile {
	return p.FilterSamples(func(s Sample) bool {
		if len(s.Stack) < len(path) {
			return false
		}
		for depth, function := range path {
			if p.Frames[s.Stack[len(s.Stack)-1-depth]].Function != function {
				return false
			}
		}
		return true
	})
}

// ScaleValues multiplies every value by factor. Rounding error carries to the next sample, which preserves totals.
func (p *Profile) ScaleValues(factor float64) *Profile {
	scaledProfile := *p
	scaledProfile.Samples = slices.Clone(p.Samples)
	values, remainders := make([]int64, 0, len(p.Samples)*len(p.Types)), make([]float64, len(p.Types))
	for i, s := range p.Samples {
		for column, v := range s.Values {
			exact := float64(v) * factor
			if v != 0 {
				exact += remainders[column]
				remainders[column] = exact - math.Round(exact)
			}
			values = append(values, int64(math.Round(exact)))
		}
		scaledProfile.Samples[i].Values = values[len(values)-len(s.Values):]
	}
	return &scaledProfile
}
