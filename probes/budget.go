package probes

import (
	"cmp"
	"slices"
	"time"
)

// DefaultBudget is the fraction of a target's CPU capacity that probes may use.
const DefaultBudget = 0.01

const (
	// assumedCores replaces an unknown CPU capacity.
	assumedCores = 2
	// budgetUtilization is the fraction of the budget that is spent. The rest covers prediction errors.
	budgetUtilization = 0.95
	// routineFraction is the fraction of spending that goes to routine sampling. The rest refills the reserve.
	routineFraction = 0.8
	// refillSlowdown divides the rates of throttled probes while the reserve cannot pay for a burst.
	refillSlowdown = 5
	// startupDuration is the phase after the first response, in which routine sampling may also use the reserve.
	startupDuration = 10 * time.Second
)

// Amounts of the reserve, in seconds of budget.
const (
	// initialReserve, with what accrues meanwhile, allows five times the budget during startupDuration.
	initialReserve = 42
	// maxBurstReserve limits what is saved for a burst of goroutine profiles on a very large target.
	maxBurstReserve = 60
	// maxOverdraft limits scheduler.overdraft.
	maxOverdraft = 20
	// followUpReserve is kept from routine sampling, for the samples that follow a burst.
	followUpReserve = 10
	// maxRoutineWithdrawal is the highest cost of a routine sample that the reserve pays for.
	maxRoutineWithdrawal = 2
)

// claim is one probe's demand for a share of the routine budget.
type claim struct {
	task *task
	// rate is the spending that the probe's desired interval needs, in seconds of budget per second.
	rate  float64
	value float64
}

// allocateRates divides totalRate among the claims by weighted max-min fairness: a claim that needs less than its
// value's share gets all that it needs, and the others are throttled to share the remainder by value.
func allocateRates(totalRate float64, claims []claim) {
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(a.rate/a.value, b.rate/b.value) })
	var totalValue float64
	for _, c := range claims {
		totalValue += c.value
	}
	for _, c := range claims {
		c.task.rate = min(c.rate, totalRate*c.value/totalValue)
		c.task.isThrottled = c.task.rate < c.rate
		totalRate = max(0, totalRate-c.task.rate)
		totalValue -= c.value
	}
}

// toBudgetSeconds converts CPU time in the target to the seconds that the budget takes to pay for it. Credit and the
// reserve are kept in this unit, so they stay valid when the target's capacity becomes known or changes.
func (s *scheduler) toBudgetSeconds(cpu time.Duration) float64 {
	return cpu.Seconds() / (budgetUtilization * s.budget * cmp.Or(s.conditions.Capacity, assumedCores))
}

// accrueBudget divides the budget earned since its last call between the tasks' credit and the reserve.
func (s *scheduler) accrueBudget(now time.Time) {
	elapsed := now.Sub(cmp.Or(s.accruedAt, now)).Seconds()
	s.accruedAt = now
	s.reserve += elapsed
	for _, t := range s.tasks {
		earnedCredit := min(elapsed*t.jitteredRate(), max(0, t.cost-t.credit))
		t.credit += earnedCredit
		s.reserve -= earnedCredit
	}
	s.reserve = min(s.reserve, max(initialReserve, s.burstReserve+followUpReserve))
}

// chargeTask takes an amount from the task's credit and then from the reserve. What neither covers becomes the task's
// debt. A negative amount is a refund to the reserve.
func (s *scheduler) chargeTask(t *task, amount float64) {
	fromReserve := min(amount-min(max(0, t.credit), max(0, amount)), max(0, s.reserve))
	s.reserve -= fromReserve
	t.credit -= amount - fromReserve
}

// allocateBudget sets each task's cost and routine rate, and the part of the reserve that is kept for a burst.
func (s *scheduler) allocateBudget(activeTasks []*task, state targetState, now time.Time) {
	for _, t := range s.tasks {
		t.rate, t.isThrottled, t.desiredInterval = 0, false, infiniteInterval
	}
	var claims []claim
	for _, t := range activeTasks {
		t.cost = s.toBudgetSeconds(t.predictCPU(state))
		t.desiredInterval = t.chooseInterval(state, now)
		if t.desiredInterval != infiniteInterval {
			claims = append(claims, t.newClaim(now))
		}
	}
	allocateRates(routineFraction, claims)

	s.burstReserve = 0
	if goroutines := s.goroutinesTask; goroutines.rate > 0 {
		s.burstReserve = goroutines.cost * float64(min(goroutines.burstSize, int(maxBurstReserve/goroutines.cost)))
	}
	if s.reserve >= s.burstReserve {
		return
	}
	for _, t := range activeTasks {
		if t.isThrottled && t.requestLevel(now) == notRequested {
			t.rate /= refillSlowdown
		}
	}
}

// getAvailableReserve returns the part of the reserve that may pay for the task's next sample. The more a sample is
// worth, the deeper it may draw. Only a goroutine or heap profile, or a small urgent sample, may use burstReserve.
func (s *scheduler) getAvailableReserve(t *task, state targetState, now time.Time) float64 {
	isUrgent := t.startedAt.IsZero() || t.pendingBurst(now) > 0 || t.onDemand
	var minReserve float64
	switch goroutines := s.goroutinesTask; {
	case t.routineOnly:
		return 0
	case t == goroutines && t.pendingBurst(now) > 0 && state.inStartup:
		minReserve = -s.overdraft
	case t == goroutines && t.pendingBurst(now) > 0:
	case isUrgent && (t.cost <= followUpReserve || t.burstSize > 0):
		minReserve = min(s.burstReserve, goroutines.cost*float64(goroutines.pendingBurst(now)))
	case isUrgent, t.requestLevel(now) > notRequested:
		minReserve = s.burstReserve
	case t == goroutines && state.inStartup,
		t.cost <= maxRoutineWithdrawal && (!t.isThrottled || state.inStartup || state.SamplingMode == InSlot):
		minReserve = s.burstReserve + followUpReserve
	default:
		return 0
	}
	return max(0, s.reserve-minReserve)
}
