package agent

import (
	"errors"
	"fmt"
	"time"
)

// trial is an accepted change with what is needed to revert it.
type trial struct {
	change   Change
	steps    []step
	deadline time.Time
	timer    *time.Timer
	// pendingState is the state that awaits a revert which has failed so far.
	pendingState State
}

// step changes one knob.
type step struct {
	control          *control
	from, to         float64
	previousOperator string
	restore          func() error
}

func (t *trial) findStep(c *control) step {
	for _, s := range t.steps {
		if s.control == c {
			return s
		}
	}
	panic("agent: the trial does not hold " + c.Name)
}

func (t *trial) secondsLeft() float64 {
	if t.change.State != OnTrial {
		return 0
	}
	return max(0, time.Until(t.deadline).Round(time.Millisecond).Seconds())
}

func (t *trial) describeChange() *Change {
	change := t.change
	change.SecondsLeft = t.secondsLeft()
	return &change
}

// revertSteps restores steps in reverse order. A failure does not stop the others.
func revertSteps(steps []step) error {
	var failures []error
	for i := len(steps) - 1; i >= 0; i-- {
		s, c := steps[i], steps[i].control
		if err := s.restore(); err != nil {
			// A setter that refuses everything may never have moved the knob.
			if v, readErr := c.get(); readErr != nil || v != s.from {
				failures = append(failures, fmt.Errorf("restore %s to %s: %w", c.Name, c.Format(s.from), err))
				continue
			}
		}
		c.value, c.changedBy = s.from, s.previousOperator
	}
	return errors.Join(failures...)
}
