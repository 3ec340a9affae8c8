package agent

import (
	"strings"
	"testing"
)

func TestHeapCaptureNeedsSpace(t *testing.T) {
	const mib = 1 << 20
	nearLimit := &Cgroup{MemoryLimit: 512 * mib, MemoryUsed: 400 * mib}
	for _, test := range []struct {
		name                    string
		inMemory                bool
		diskBytes, machineBytes uint64
		cgroup                  *Cgroup
		expectedReason          string
	}{
		{"disk with space", false, 200 * mib, mib, nearLimit, ""},
		{"disk without the margin", false, 110 * mib, 900 * mib, nil, "needs 125 MiB in /tmp, which has 110 MiB free"},
		{"tmpfs near the limit", true, 900 * mib, 900 * mib, nearLimit, "tmpfs, and 112 MiB is free"},
		{"tmpfs over the limit", true, 900 * mib, 900 * mib, &Cgroup{MemoryLimit: mib, MemoryUsed: 2 * mib},
			"0 MiB is free"},
		{"tmpfs on a full machine", true, 900 * mib, 50 * mib, &Cgroup{}, "tmpfs, and 50 MiB is free"},
		{"tmpfs with space", true, 900 * mib, 900 * mib, nil, ""},
	} {
		estimate := HeapEstimate{FileBytes: 100 * mib, Directory: "/tmp", InMemory: test.inMemory}
		refusal := estimate.checkSpace(test.diskBytes, test.machineBytes, test.cgroup)
		if (refusal == nil) != (test.expectedReason == "") ||
			refusal != nil && !strings.Contains(refusal.Reason, test.expectedReason) {
			t.Errorf("%s: refusal is %v, expected %q", test.name, refusal, test.expectedReason)
		}
	}
}
