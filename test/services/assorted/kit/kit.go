// Package kit is the generic plumbing that a company's services tend to share.
package kit

import "sync"

// Memo keeps loaded values.
type Memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Resolve returns the key's value, loading it at most once.
func (m *Memo[K, V]) Resolve(key K, load func(K) (V, error)) (V, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, ok := m.values[key]; ok {
		return value, nil
	}
	value, err := load(key)
	if err != nil {
		return value, err
	}
	if m.values == nil || len(m.values) > 1000 {
		m.values = map[K]V{}
	}
	m.values[key] = value
	return value, nil
}

// Shelf lends out a fixed set of things.
type Shelf[T any] chan T

// With borrows one for the length of use.
func (s Shelf[T]) With(use func(T) error) error {
	item := <-s
	defer func() { s <- item }()
	return use(item)
}

// Lane hands items to a fixed number of goroutines.
type Lane[T any] struct{ items chan T }

// NewLane starts the goroutines.
func NewLane[T any](width, depth int, handle func(T)) *Lane[T] {
	lane := &Lane[T]{make(chan T, depth)}
	for range width {
		go lane.drain(handle)
	}
	return lane
}

// Offer returns once the lane has the item.
func (l *Lane[T]) Offer(item T) { l.items <- item }

func (l *Lane[T]) drain(handle func(T)) {
	for item := range l.items {
		handle(item)
	}
}
