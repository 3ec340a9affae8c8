package watch

import (
	"maps"
	"sync"
)

// health follows which of the watcher's operations are failing. It is safe for concurrent use.
type health struct {
	log func(message string)

	mu        sync.Mutex
	isFailing map[string]bool
}

// trackFailure records an operation's result, logs when it starts or stops failing, and reports whether it succeeded.
func (h *health) trackFailure(operation string, err error) (hasSucceeded bool) {
	h.mu.Lock()
	wasFailing := h.isFailing[operation]
	h.isFailing[operation] = err != nil
	h.mu.Unlock()
	if err != nil && !wasFailing {
		h.log("cannot " + operation + ": " + err.Error())
	} else if err == nil && wasFailing {
		h.log("can " + operation + " again")
	}
	return err == nil
}

func (h *health) listOperations() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.isFailing)
}
