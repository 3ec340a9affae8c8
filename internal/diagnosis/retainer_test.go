package diagnosis

import (
	"testing"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

func TestGrowingStoreIsDistinguishedFromOtherSites(t *testing.T) {
	const kib, mib = 1 << 10, 1 << 20
	stack := stacks.New([]profiles.Frame{{Function: "main.insert", File: "cache.go", Line: 12}}, "")
	newLine := func(inUse, lifetime, largest float64) history.Site {
		return history.Site{Stack: stack, InUse: inUse, Lifetime: lifetime, MaxObjectBytes: largest}
	}
	driverLine := newLine(4*mib, 8*mib, 18*kib)
	driverLine.Stack = stacks.New([]profiles.Frame{{Function: "database/sql.(*DB).conn"}, stack.Frames[0]}, "")
	for _, test := range []struct {
		name                 string
		line, initial        history.Site
		isLeakSite, expected bool
	}{
		{"appended slice", newLine(4*mib, 20*mib, 4*mib), newLine(mib, 5*mib, mib), false, true},
		{"slice that is itself the leak", newLine(4*mib, 20*mib, 4*mib), newLine(mib, 5*mib, mib), true, true},
		{"map tables", newLine(4*mib, 8*mib, 18*kib), newLine(mib, 2*mib, 18*kib), false, true},
		{"buffers of a growing pool", driverLine, newLine(mib, 2*mib, 18*kib), false, false},
		{"constant map", newLine(4*mib, 8*mib, 18*kib), newLine(4*mib, 8*mib, 18*kib), false, false},
		{"small objects", newLine(4*mib, 8*mib, 64), newLine(mib, 2*mib, 64), false, false},
		{"leaked buffers", newLine(40*mib, 40*mib, 64*kib), newLine(mib, mib, 64*kib), false, false},
		{"leak of every second buffer", newLine(40*mib, 80*mib, 64*kib), newLine(mib, 2*mib, 64*kib), true, false},
		{"garbage buffer", newLine(mib, 900*mib, mib), history.Site{}, false, false},
	} {
		if actual := isGrowingStore(test.line, test.initial, test.isLeakSite); actual != test.expected {
			t.Errorf("%s: isGrowingStore is %v, expected %v", test.name, actual, test.expected)
		}
	}
}
