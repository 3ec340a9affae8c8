package resources

import (
	"testing"
	"time"
)

func TestIsSustainedWithThreeSamples(t *testing.T) {
	const threshold = 5
	for _, c := range []struct {
		counts   Counts
		interval time.Duration
		expected bool
	}{
		{Counts{54, 30, 1}, 2 * time.Second, true},
		{Counts{6, 5, 7}, 2 * time.Second, true},
		{Counts{54, 0, 1}, 2 * time.Second, false},
		{Counts{6, 0, 7}, 2 * time.Second, false},
		// One burst can fill samples that are this close together.
		{Counts{54, 30, 1}, 500 * time.Millisecond, false},
	} {
		start := time.Unix(0, 0)
		times := []time.Time{start, start.Add(c.interval), start.Add(2 * c.interval)}
		actual := isSustained(times, c.counts, threshold)
		if actual != c.expected {
			t.Errorf("isSustained(%v every %v) = %v, expected %v", c.counts, c.interval, actual, c.expected)
		}
	}
}
