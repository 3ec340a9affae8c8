package agent

import (
	"errors"
	"math"
	"time"
)

// Setting describes a knob of the service's own.
type Setting[T int | int64 | float64 | time.Duration | bool] struct {
	// Name is "<pool>.<setting>" for a knob that belongs to a registered pool, and Role then says what it does there.
	Name string
	Role Role
	Help string
	// Min and Max bound what an operator may set. A bool needs neither.
	Min, Max T
	// Get returns the value last set, even if the service is still moving towards it. Set returns an error
	// to refuse a value. Both are called from the agent's goroutines and must return promptly.
	Get func() T
	Set func(T) error
}

// AddKnob offers one of the service's own settings.
func AddKnob[T int | int64 | float64 | time.Duration | bool](a *Agent, s Setting[T]) {
	kind, low := encodeValue(s.Min)
	_, high := encodeValue(s.Max)
	if kind == Bool {
		low, high = 0, 1
	}
	if s.Get == nil || s.Set == nil || !isFinite(low) || !isFinite(high) || low >= high {
		a.rejectRegistration("knob", s.Name, errors.New("setting requires Get, Set and a Min below Max"))
		return
	}
	g := new(callbackGuard)
	a.addControls(&control{
		Knob: Knob{Name: s.Name, Help: s.Help, Type: kind, Role: s.Role},
		get: func() (float64, error) {
			return callGuarded(g, func() (float64, error) {
				_, v := encodeValue(s.Get())
				return v, nil
			})
		},
		set: func(v float64) error {
			_, err := callGuarded(g, func() (struct{}, error) { return struct{}{}, s.Set(decodeValue[T](v)) })
			return err
		},
		bounds: newFixedBounds(low, high),
	})
}

// encodeValue turns a typed value into a knob's. The largest integers, by which services mean "no limit", are off.
func encodeValue[T int | int64 | float64 | time.Duration | bool](value T) (KnobType, float64) {
	switch v := any(value).(type) {
	case int:
		return Integer, fromInteger(int64(v), 1)
	case int64:
		return Integer, fromInteger(v, 1)
	case time.Duration:
		return Duration, fromInteger(int64(v), 1e9)
	case float64:
		return Number, v
	case bool:
		if v {
			return Bool, 1
		}
	}
	return Bool, 0
}

func decodeValue[T int | int64 | float64 | time.Duration | bool](v float64) (value T) {
	switch p := any(&value).(type) {
	case *int:
		*p = int(toInteger(v, 1))
	case *int64:
		*p = toInteger(v, 1)
	case *time.Duration:
		*p = time.Duration(toInteger(v, 1e9))
	case *float64:
		*p = v
	case *bool:
		*p = v != 0
	}
	return value
}

func fromInteger(n int64, perUnit float64) float64 {
	if n == math.MaxInt64 {
		return disabledValue
	}
	return float64(n) / perUnit
}

func toInteger(v, perUnit float64) int64 {
	if v*perUnit >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(math.Round(v * perUnit))
}
