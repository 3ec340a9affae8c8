//go:build !go1.25

package agent

// saveAutomaticMaxProcs returns nil: before Go 1.25, GOMAXPROCS never changes by itself.
func saveAutomaticMaxProcs() (resume func()) { return nil }
