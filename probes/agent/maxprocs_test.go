//go:build go1.25

package agent

import (
	"runtime"
	"testing"
)

func TestUndoRestoresGOMAXPROCSMode(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	_, alice := newAgent(t)
	for _, isAutomatic := range []bool{true, false} {
		runtime.SetDefaultGOMAXPROCS()
		before := runtime.GOMAXPROCS(0)
		if !isAutomatic {
			runtime.GOMAXPROCS(before)
		}
		alice.startTrial("gomaxprocs=1")
		alice.undoTrial(alice.startTrial("gomaxprocs=1")) // the replacement inherits the restore function
		expectEqual(t, "GOMAXPROCS", runtime.GOMAXPROCS(0), before)
		expectEqual(t, "automatic", saveAutomaticMaxProcs() != nil, isAutomatic)
	}
}
