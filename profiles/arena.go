package profiles

// arena builds many small slices, one after another, in a few large blocks.
type arena[T any] struct {
	// current is the slice being built. Its capacity is the rest of the block.
	current   []T
	blockSize int
}

func (a *arena[T]) appendValue(v T) {
	if len(a.current) == cap(a.current) {
		a.allocateBlock(1)
	}
	a.current = append(a.current, v)
}

// allocateBlock moves the open slice to a new block, with capacity for at least extraCount more elements. Blocks
// double, so that a small profile stays small.
func (a *arena[T]) allocateBlock(extraCount int) {
	const minBlockSize, maxBlockSize = 256, 64 << 10
	a.blockSize = min(max(2*a.blockSize, minBlockSize), maxBlockSize)
	a.current = append(make([]T, 0, max(a.blockSize, 2*len(a.current)+extraCount)), a.current...)
}

// allocateSlice returns an empty slice with the capacity, or nil for 0. No slice may be open.
func (a *arena[T]) allocateSlice(capacity int) []T {
	if cap(a.current) < capacity {
		a.allocateBlock(capacity)
	}
	a.current = a.current[:capacity]
	return a.finishSlice()[:0]
}

// finishSlice ends the open slice and returns it, or nil if it is empty.
func (a *arena[T]) finishSlice() []T {
	length := len(a.current)
	if length == 0 {
		return nil
	}
	finished := a.current[:length:length]
	a.current = a.current[length:]
	return finished
}
