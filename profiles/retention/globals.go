package retention

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
)

// anonymousPrefix starts the name of a global variable that has no symbol.
const anonymousPrefix = "global "

const (
	// maxStaticObjectBytes bounds the distance from a pointer's target to a word that is taken to be in its object.
	maxStaticObjectBytes = 4096
	maxStaticDepth       = 4
)

// variableIndex finds the variable that owns an address in the data or bss segment.
type variableIndex struct {
	// symbols is sorted by address, and staticPointers by target. All addresses are the executable's.
	symbols        []symbol
	staticPointers []staticPointer
}

// staticPointer is a pointer from a segment to an object that the compiler allocated in one, as it does for
// "var cache = &Cache{}". Such an object has no symbol.
type staticPointer struct{ source, target uint64 }

// addGlobalRoots adds a root for each variable, or for each pointer that no variable owns.
func (g *graph) addGlobalRoots(symbols []symbol) {
	index, loadOffset := g.buildVariableIndex(symbols)
	for _, segment := range g.segments {
		g.visitPointers(segment.pointers, func(offset, value uint64) {
			edge, ok := g.resolvePointer(offset, value)
			if !ok {
				return
			}
			template := root{kind: Global}
			variable, path := index.findOwner(segment.pointers.address+offset-loadOffset, maxStaticDepth)
			if variable != nil {
				template.name, template.variable = variable.name, variable
				edge.sourceOffset, path = path[len(path)-1], path[:len(path)-1]
			} else {
				template.name = fmt.Sprintf("%s%s+%#x", anonymousPrefix, segment.name, offset)
			}
			r, _, _ := g.internRoot(template)
			r.edges, r.staticPaths = append(r.edges, edge), append(r.staticPaths, path)
		})
	}
}

// buildVariableIndex also returns the offset at which a position-independent executable was loaded.
func (g *graph) buildVariableIndex(symbols []symbol) (index variableIndex, loadOffset uint64) {
	dataAddress, found := findSymbolAddress(symbols, "runtime.data")
	if !found || len(g.segments) == 0 {
		return index, 0
	}
	loadOffset = g.segments[0].pointers.address - dataAddress
	index.symbols = slices.SortedFunc(slices.Values(symbols), compareSymbols)
	for _, segment := range g.segments {
		g.visitPointers(segment.pointers, func(offset, value uint64) {
			pointer := staticPointer{segment.pointers.address + offset - loadOffset, value - loadOffset}
			index.staticPointers = append(index.staticPointers, pointer)
		})
	}
	slices.SortStableFunc(index.staticPointers, func(a, b staticPointer) int { return cmp.Compare(a.target, b.target) })
	return index, loadOffset
}

// findOwner returns the variable that holds address, or that points to the static object that does. path has the
// offset of each pointer that it followed, and then that of address.
func (x *variableIndex) findOwner(address uint64, maxDepth int) (variable *symbol, path []uint32) {
	i := sort.Search(len(x.symbols), func(i int) bool { return x.symbols[i].address > address }) - 1
	if i < 0 {
		return nil, nil
	}
	previous := &x.symbols[i]
	if address-previous.address < previous.size {
		return previous, []uint32{uint32(address - previous.address)}
	}
	j := sort.Search(len(x.staticPointers), func(j int) bool { return x.staticPointers[j].target > address }) - 1
	if j < 0 || maxDepth == 0 {
		return nil, nil
	}
	pointer := x.staticPointers[j]
	if pointer.target < previous.address+previous.size || address-pointer.target > maxStaticObjectBytes {
		return nil, nil
	}
	variable, path = x.findOwner(pointer.source, maxDepth-1)
	return variable, append(path, uint32(address-pointer.target))
}

func compareSymbols(a, b symbol) int {
	return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.size, b.size))
}

func findSymbolAddress(symbols []symbol, name string) (uint64, bool) {
	i := slices.IndexFunc(symbols, func(s symbol) bool { return s.name == name })
	if i < 0 {
		return 0, false
	}
	return symbols[i].address, true
}
