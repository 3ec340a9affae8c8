package retention

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
)

// nodeID indexes the nodes of a graph: first the heap's object slots, then the roots.
type nodeID = int32

// objectRun is consecutive slots of one size. The allocator keeps such slots together, so a run is far smaller than
// a table of addresses.
type objectRun struct {
	address uint64
	size    uint32
	count   uint32
	firstID nodeID
	// position is the offset in the file of the first object's size field.
	position int
}

func (r *objectRun) endAddress() uint64 { return r.address + uint64(r.size)*uint64(r.count) }

const (
	// pageBytes is the smallest span, so a shorter gap between two objects holds no object of another size.
	pageBytes = 8192
	// maxFreeSlots bounds the node IDs that one record can consume.
	maxFreeSlots = 16
)

// objectIndex maps addresses to nodes.
type objectIndex struct {
	// runs is in file order until buildLookupTable sorts it by address.
	runs      []objectRun
	slotCount int
	// firstRuns has, for each block of 1<<blockShift addresses, the first run that ends after the block's start.
	firstRuns  []int32
	blockShift int
}

// addObject extends the last run if canExtend is set and the object is one of its next slots.
func (x *objectIndex) addObject(address uint64, size uint32, position int, canExtend bool) {
	if canExtend && len(x.runs) > 0 {
		last := &x.runs[len(x.runs)-1]
		gap := address - last.endAddress()
		if last.size == size && gap < min(pageBytes, maxFreeSlots*uint64(size)) && uint32(gap)%size == 0 {
			slotCount := uint32(gap)/size + 1
			last.count += slotCount
			x.slotCount += int(slotCount)
			return
		}
	}
	x.runs = append(x.runs, objectRun{address, size, 1, nodeID(x.slotCount), position})
	x.slotCount++
}

// buildLookupTable reports false if two objects overlap.
func (x *objectIndex) buildLookupTable() bool {
	if len(x.runs) == 0 {
		return true
	}
	slices.SortFunc(x.runs, func(a, b objectRun) int { return cmp.Compare(a.address, b.address) })
	start, end := x.runs[0].address, x.runs[len(x.runs)-1].endAddress()
	x.blockShift = bits.Len64((end - start) / uint64(4*len(x.runs)))
	for i := range x.runs {
		if i > 0 && x.runs[i-1].endAddress() > x.runs[i].address {
			return false
		}
		for uint64(len(x.firstRuns)) <= (x.runs[i].endAddress()-1-start)>>x.blockShift {
			x.firstRuns = append(x.firstRuns, int32(i))
		}
	}
	x.firstRuns = append(x.firstRuns, int32(len(x.runs)-1))
	return true
}

// findObject returns the slot that contains address, and the offset of address in it.
func (x *objectIndex) findObject(address uint64) (id nodeID, offset uint32, found bool) {
	if len(x.runs) == 0 || address < x.runs[0].address {
		return 0, 0, false
	}
	block := (address - x.runs[0].address) >> x.blockShift
	if block >= uint64(len(x.firstRuns)-1) {
		return 0, 0, false
	}
	candidates := x.runs[x.firstRuns[block] : x.firstRuns[block+1]+1]
	i := sort.Search(len(candidates), func(i int) bool { return candidates[i].address > address }) - 1
	if i < 0 || address >= candidates[i].endAddress() {
		return 0, 0, false
	}
	distance, size := address-candidates[i].address, uint64(candidates[i].size)
	return candidates[i].firstID + nodeID(distance/size), uint32(distance % size), true
}
