package diagnosis

import "testing"

func TestStarvationIsDistinguishedFromOwnLoad(t *testing.T) {
	for _, test := range []struct {
		name     string
		queue    RunQueue
		topShare float64
		expected bool
	}{
		{"busy host", RunQueue{Runnable: 20, Used: 0.3, Capacity: 4, Measured: true}, 0.2, true},
		{"hot function on a busy host", RunQueue{Runnable: 20, Used: 0.3, Capacity: 4, Measured: true}, 0.9, false},
		{"own load", RunQueue{Runnable: 20, Used: 3.8, Capacity: 4, Measured: true}, 0.2, false},
		{"unknown capacity", RunQueue{Runnable: 20, Used: 0.3, Measured: true}, 0.2, false},
		{"unknown usage", RunQueue{Runnable: 20, Capacity: 4}, 0, false},
	} {
		actual := test.queue.isStarved(test.topShare)
		if actual != test.expected {
			t.Errorf("%s: isStarved is %v, expected %v", test.name, actual, test.expected)
		}
	}
}
