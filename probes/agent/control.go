package agent

import (
	"errors"
	"fmt"
	"math"
)

// disabledValue is the value of a knob that is switched off or has no limit.
var disabledValue = math.Inf(1)

// control implements a knob. Values are in the units that Knob.Parse returns.
type control struct {
	// Knob holds the parts that never change: the name, help, type, role and risk.
	Knob
	get func() (float64, error)
	set func(float64) error
	// bounds may depend on the machine and on the value that the service chose.
	bounds func(now *Report, original float64) (low, high float64)
	// check, if set, says why a value within bounds would do harm.
	check func(to float64, proposedContext checkContext) error
	// save, if set, is for a knob with more state than its value. It is called just before set, and returns a
	// function that restores that state.
	save func() (restore func() error)

	// The change log's lock guards the rest.
	value, original float64
	version         uint64
	changedBy       string
	trial           *trial
}

// checkContext is the input of a safety check.
type checkContext struct {
	report         *Report
	controls       map[string]*control
	proposedValues map[string]float64
}

// listPossibleValues returns the values that a knob could have while the proposal is active: another trial may end
// first.
func (o checkContext) listPossibleValues(name string) []float64 {
	if to, found := o.proposedValues[name]; found {
		return []float64{to}
	}
	c := o.controls[name]
	if c.trial != nil {
		return []float64{c.value, c.trial.findStep(c).from}
	}
	return []float64{c.value}
}

// refreshValue detects a value that the service has set itself.
func (c *control) refreshValue() error {
	v, err := c.get()
	switch {
	case err != nil:
		return err
	case math.IsNaN(v):
		return errors.New("getter returned NaN")
	case v == c.value && c.version > 0:
		return nil
	}
	c.value = v
	c.version++
	if c.trial == nil {
		c.original, c.changedBy = v, ""
	}
	return nil
}

// prepareStep prepares a reversible change of the value.
func (c *control) prepareStep(to float64) step {
	s := step{control: c, from: c.value, to: to, previousOperator: c.changedBy}
	s.restore = func() error { return c.set(s.from) }
	if c.save != nil {
		s.restore = c.save()
	}
	return s
}

// validateValue returns the reason that the knob may not be set to the value, or nil.
func (c *control) validateValue(to float64, acceptRisk bool, proposedContext checkContext) *Refusal {
	low, high := c.bounds(proposedContext.report, c.original)
	if isInBounds := low <= to && to <= high || to == c.original || to == disabledValue && c.AllowsOff; !isInBounds {
		validRange := fmt.Sprintf("%s to %s", c.Format(low), c.Format(high))
		if c.AllowsOff {
			validRange += ", or off"
		}
		return newRefusal(OutOfBounds, "%s=%s is out of bounds: the range is %s", c.Name, c.Format(to), validRange)
	}
	if c.check != nil {
		if err := c.check(to, proposedContext); err != nil {
			return newRefusal(Unsafe, "%s=%s %v", c.Name, c.Format(to), err)
		}
	}
	if c.Risk != "" && c.value == disabledValue && to != disabledValue && !acceptRisk {
		return newRefusal(Risky, "%s requires accepting its risk: %s", c.Name, c.Risk)
	}
	return nil
}

func (c *control) describeKnob(now *Report) Knob {
	k := c.Knob
	low, high := c.bounds(now, c.original)
	k.Value, k.Original, k.Min, k.Max = c.Format(c.value), c.Format(c.original), c.Format(low), c.Format(high)
	k.Version, k.ChangedBy = c.version, c.changedBy
	if t := c.trial; t != nil {
		k.Lease = &Lease{Change: t.change.ID, Holder: t.change.Operator, SecondsLeft: t.secondsLeft()}
	}
	return k
}

func newFixedBounds(low, high float64) func(*Report, float64) (float64, float64) {
	return func(*Report, float64) (float64, float64) { return low, high }
}

// newScaledBounds bounds a size at ceiling, or at four times what the service chose if that is more.
func newScaledBounds(low, maximum float64) func(*Report, float64) (float64, float64) {
	return func(_ *Report, original float64) (float64, float64) {
		if original == disabledValue {
			return low, maximum
		}
		return low, max(maximum, 4*original)
	}
}

// wrapGetter and setter adapt functions that cannot fail.
func wrapGetter(get func() float64) func() (float64, error) {
	return func() (float64, error) { return get(), nil }
}

func wrapSetter(set func(float64)) func(float64) error {
	return func(v float64) error {
		set(v)
		return nil
	}
}

// fromLimit and toLimit convert the convention that a limit of 0 means none.
func fromLimit(n int) float64 {
	if n <= 0 {
		return disabledValue
	}
	return float64(n)
}

func toLimit(v float64) int {
	if v == disabledValue {
		return 0
	}
	return int(v)
}
