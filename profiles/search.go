package profiles

import (
	"cmp"
	"regexp"
	"slices"
)

// maxMatchPaths bounds Matches.Paths.
const maxMatchPaths = 200

// Matches is the result of a search of function names.
type Matches struct {
	// Functions holds the names that match.
	Functions map[string]bool
	// Total is the size of the samples with a match anywhere in their stack, each counted once.
	Total int64
	// PathCount counts the call paths that end in their first match. Paths lists those with the largest values, each
	// outermost call first.
	PathCount int
	Paths     [][]string
}

// SearchFunctions finds the functions whose full names match.
func (p *Profile) SearchFunctions(column int, pattern *regexp.Regexp) Matches {
	var functions functionTable
	ids := functions.internFunctions(p)
	matches := Matches{Functions: map[string]bool{}}
	for _, f := range functions.frames {
		if pattern.MatchString(f.Function) {
			matches.Functions[f.Function] = true
		}
	}
	isMatch := p.matchFrames(func(f Frame) bool { return matches.Functions[f.Function] })
	type matchedPath struct {
		stack  []FrameID
		weight int64
	}
	var matchedPaths []matchedPath
	var key []byte
	var calls []FrameID
	pathIndexes := map[string]int{}
	for _, s := range p.Samples {
		depth, weight := findOutermostMatch(s.Stack, isMatch), abs(s.Values[column])
		if depth < 0 || weight == 0 {
			continue
		}
		calls = calls[:0]
		for _, id := range s.Stack[depth:] {
			calls = append(calls, FrameID(ids[id]))
		}
		key = AppendStackKey(key[:0], calls)
		i, found := pathIndexes[string(key)]
		if !found {
			i, matchedPaths = len(matchedPaths), append(matchedPaths, matchedPath{stack: s.Stack[depth:]})
			pathIndexes[string(key)] = i
		}
		matches.Total, matchedPaths[i].weight = matches.Total+weight, matchedPaths[i].weight+weight
	}
	slices.SortFunc(matchedPaths, func(a, b matchedPath) int { return cmp.Compare(b.weight, a.weight) })
	matches.PathCount = len(matchedPaths)
	for _, matchedPath := range matchedPaths[:min(len(matchedPaths), maxMatchPaths)] {
		path := make([]string, len(matchedPath.stack))
		for i, id := range matchedPath.stack {
			path[len(path)-1-i] = p.Frames[id].Function
		}
		matches.Paths = append(matches.Paths, path)
	}
	return matches
}
