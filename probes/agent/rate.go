package agent

import (
	"fmt"
	"math"
	"slices"
)

// RateLimiter is the part of golang.org/x/time/rate's Limiter that the agent uses. L is rate.Limit.
type RateLimiter[L ~float64] interface {
	Limit() L
	SetLimit(L)
	Burst() int
	SetBurst(int)
	Tokens() float64
}

// AddRateLimiter reports a limiter and offers "<name>.rate" and "<name>.burst". Callers that are already
// waiting keep the delay that they were given.
func AddRateLimiter[L ~float64](a *Agent, name string, limiter RateLimiter[L]) {
	// rate.Inf is the largest float.
	getPerSecond := func() float64 {
		if v := float64(limiter.Limit()); v < math.MaxFloat64 {
			return v
		}
		return disabledValue
	}
	rateName, burstName := name+".rate", name+".burst"
	// An unlimited limiter is often made with no burst, and would then admit nothing at any finite rate.
	check := func(_ float64, proposedContext checkContext) error {
		if slices.Min(proposedContext.listPossibleValues(rateName)) != disabledValue &&
			slices.Min(proposedContext.listPossibleValues(burstName)) < 1 {
			return fmt.Errorf("would reject every request while %s is 0: set it and %s in one change", burstName,
				rateName)
		}
		return nil
	}
	readStats := func() Stats {
		if limit := getPerSecond(); limit != disabledValue {
			// Each waiting caller has borrowed a token.
			return Stats{Max: limit, Waiting: max(0, math.Ceil(-limiter.Tokens()))}
		}
		return Stats{Max: 0, Waiting: 0}
	}
	a.addKnownPool(name, RatePool, readStats, &control{
		Knob: Knob{Name: rateName, Type: Number, Role: RoleRate, Help: "events a second"},
		get:  wrapGetter(getPerSecond),
		set:  wrapSetter(func(v float64) { limiter.SetLimit(L(min(v, math.MaxFloat64))) }),
		// A caller keeps its delay after an undo, so a tiny rate would park it for long after the trial.
		bounds: func(_ *Report, original float64) (float64, float64) {
			if original == disabledValue || original <= 0 {
				return 1, 1e6
			}
			return original / 100, max(original*100, 1000)
		},
		check: check,
	}, &control{
		Knob:   Knob{Name: burstName, Type: Integer, Role: RoleBurst, Help: "events allowed at once"},
		get:    wrapGetter(func() float64 { return fromInteger(int64(limiter.Burst()), 1) }),
		set:    wrapSetter(func(v float64) { limiter.SetBurst(int(toInteger(v, 1))) }),
		bounds: newScaledBounds(1, 10000),
		check:  check,
	})
}
