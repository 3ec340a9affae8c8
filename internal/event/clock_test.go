package event

import (
	"testing"
	"time"
)

func TestLiveClockCorrectsBackwardStepsOnly(t *testing.T) {
	start := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	var clock LiveClock
	clock.Correct(Event{Time: start})
	for _, test := range []struct {
		name                                  string
		wall, elapsed, expected, expectedStep time.Duration // in seconds
	}{
		{"no step", 10, 10, 10, 0},
		{"backward step", -3588, 2, 12, 3600},
		{"stamped before the step", 11, -1, 11, 0},
		{"after the step", -3587, 1, 13, 0},
		{"system suspend", -2986, 1, 614, 0},
	} {
		actual := clock.correctAfter(Event{Time: start.Add(test.wall * time.Second)}, test.elapsed*time.Second)
		if actual.Time.Sub(start) != test.expected*time.Second || actual.ClockStep != test.expectedStep*time.Second {
			t.Errorf("%s: corrected to %v with step %v", test.name, actual.Time.Sub(start), actual.ClockStep)
		}
	}
}
