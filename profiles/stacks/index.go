package stacks

import (
	"hash/fnv"
	"math/bits"

	"github.com/workbench/workbench/profiles"
)

// Index interns stacks, so that each is classified once and equal stacks share one pointer. The zero Index is ready.
// It is not safe for concurrent use.
type Index struct {
	// Running goroutines and CPU samples yield new stacks without end. When current is full it replaces previous,
	// so a stack is evicted only if it was not seen for a whole generation.
	current, previous map[ID]*Stack
	capacity          int
}

// minCapacity is the size of a generation for targets with few stacks.
const minCapacity = 2048

// Resolver interns the stacks of one profile.
type Resolver struct {
	index   *Index
	profile *profiles.Profile
	state   string
	seed    ID
	// frameHashes is parallel to profile.Frames.
	frameHashes []ID
}

// NewResolver prepares to intern the stacks of profile. state is as for New.
func (x *Index) NewResolver(profile *profiles.Profile, state string) *Resolver {
	r := &Resolver{x, profile, state, hashText(state), make([]ID, len(profile.Frames))}
	for i, frame := range profile.Frames {
		r.frameHashes[i] = hashFrame(frame)
	}
	return r
}

// Reserve makes a generation large enough for a working set of stackCount stacks.
func (x *Index) Reserve(stackCount int) { x.capacity = max(x.capacity, stackCount+minCapacity) }

// Identify returns the ID of a sample's stack without classifying it.
func (r *Resolver) Identify(sample profiles.Sample) ID {
	id := r.seed
	for _, frame := range sample.Stack {
		id = id.combineHash(r.frameHashes[frame])
	}
	return id
}

// Resolve returns the classified stack of a sample.
func (r *Resolver) Resolve(sample profiles.Sample) *Stack {
	x, id := r.index, r.Identify(sample)
	if stack := x.current[id]; stack != nil {
		return stack
	}
	stack := x.previous[id]
	if stack == nil {
		stack = classifyStack(id, r.profile.Stack(sample), r.state)
	}
	if x.current == nil || len(x.current) >= max(minCapacity, x.capacity) {
		x.current, x.previous = map[ID]*Stack{}, x.current
	}
	x.current[id] = stack
	return stack
}

func hashText(text string) ID {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return ID(hash.Sum64())
}

func hashFrame(frame profiles.Frame) ID { return hashText(frame.Function).combineHash(ID(frame.Line)) }

// combineHash combines two hashes. The result depends on their order.
func (id ID) combineHash(next ID) ID {
	const multiplier = 0x9e3779b97f4a7c15
	return ID(bits.RotateLeft64(uint64(id), 23)^uint64(next)) * multiplier
}
