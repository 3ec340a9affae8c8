package stacks

import "strings"

// Parents is the set of functions in which a request waits for other goroutines. A profile does not record a
// goroutine's creator, so the evidence of a child is that it runs a closure of one of these functions.
type Parents map[string]bool

// WaitsForGoroutines reports whether the stack is a request that is blocked on a channel, a WaitGroup or the like.
func (s *Stack) WaitsForGoroutines() bool { return s.Serving && s.Wait == OnChannel }

// Add adds the function in which s waits, if s is a request that waits for other goroutines.
func (p Parents) Add(s *Stack) {
	if s.WaitsForGoroutines() {
		p[s.Caller.Function] = true
	}
}

// FindParent returns the function in p that encloses the closure that s runs, or "" if s is no request's child.
func (p Parents) FindParent(s *Stack) string {
	if len(p) == 0 || s.Serving || !IsClosure(s.Root()) {
		return ""
	}
	for name, found := s.Root().Function, true; found; {
		name, _, found = strings.CutLast(name, ".")
		if found && p[name] {
			return name
		}
	}
	return ""
}
