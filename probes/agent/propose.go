package agent

import (
	"log/slog"
	"slices"
	"strings"
	"time"
)

// handleProposal applies a proposal once. A repeat gets the first refusal, or the same change as it now stands.
func (l *changeLog) handleProposal(p Proposal, now *Report) (*Change, *Refusal) {
	l.mu.Lock()
	defer l.unlockAndLog()
	fingerprint := p.Fingerprint()
	o, wasSeen := l.outcomes[p.ID]
	switch {
	case !wasSeen:
		o.fingerprint = fingerprint
		var values map[string]float64
		values, o.refusal = l.validateProposal(p, now)
		if o.refusal == nil {
			o.trial, o.refusal = l.applyProposal(p, values)
		}
		l.recordOutcome(p.ID, o)
	case o.fingerprint != fingerprint && o.fingerprint != "":
		return nil, newRefusal(ReusedID, "id %s already names a different change", p.ID)
	}
	if o.refusal != nil {
		return nil, o.refusal
	}
	return o.trial.describeChange(), nil
}

// validateProposal returns the proposed values if every one of them may be applied.
func (l *changeLog) validateProposal(p Proposal, now *Report) (map[string]float64, *Refusal) {
	switch {
	case len(p.Knobs) == 0:
		return nil, newRefusal(Malformed, "the change names no knob")
	case p.TTLSeconds < MinTTL.Seconds() || p.TTLSeconds > MaxTTL.Seconds():
		return nil, newRefusal(OutOfBounds, "TTL must be from %v to %v, not %vs; keep the change to make it permanent",
			MinTTL, MaxTTL, p.TTLSeconds)
	case p.Instance != l.instance:
		return nil, newRefusal(Stale,
			"instance differs from the report's: the process has restarted, or several replicas serve this address")
	}
	// A check may look at knobs outside the proposal. One that cannot be read matters only if it is inside.
	readErrs := map[string]error{}
	for _, c := range l.controls {
		readErrs[c.Name] = c.refreshValue()
	}
	values := map[string]float64{}
	for _, a := range p.Knobs {
		c := l.byName[a.Name]
		if c == nil {
			return nil, newRefusal(Unknown, "unknown knob %q; this service has %s", a.Name, l.formatKnobNames())
		}
		if _, isRepeated := values[a.Name]; isRepeated {
			return nil, newRefusal(Malformed, "the change names %s twice", a.Name)
		}
		if err := readErrs[a.Name]; err != nil {
			return nil, newRefusal(Failed, "read knob %s: %v", a.Name, err)
		}
		if refusal := c.checkLease(a, p); refusal != nil {
			return nil, refusal
		}
		to, err := c.Parse(a.Value)
		if err != nil {
			return nil, newRefusal(Malformed, "%v", err)
		}
		values[a.Name] = to
	}
	proposedContext := checkContext{report: now, controls: l.byName, proposedValues: values}
	for _, a := range p.Knobs {
		if refusal := l.byName[a.Name].validateValue(values[a.Name], p.AcceptRisk, proposedContext); refusal != nil {
			return nil, refusal
		}
	}
	return values, nil
}

func (l *changeLog) formatKnobNames() string {
	names := make([]string, len(l.controls))
	for i, c := range l.controls {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

// checkLease returns the reason that a proposal may not take the knob's lease, or nil. The holder may replace a trial,
// but only entirely, since knobs that changed together may be unsafe separately.
func (c *control) checkLease(a Assignment, p Proposal) *Refusal {
	if t := c.trial; t != nil {
		if t.pendingState != "" {
			return newRefusal(Held, "%s is being reverted: %s", c.Name, t.change.Problem)
		}
		if t.change.Operator != p.Operator {
			return newRefusal(Held, "%s is on trial for %s, with %s left (change %s)", c.Name, t.change.Operator,
				getRemainingTTL(t), t.change.ID)
		}
		for _, s := range t.steps {
			if !slices.ContainsFunc(p.Knobs, func(other Assignment) bool { return other.Name == s.control.Name }) {
				return newRefusal(Held, "%s is on trial together with %s: set both, or keep or undo change %s first",
					c.Name, s.control.Name, t.change.ID)
			}
		}
	}
	if a.Version != c.version {
		return newRefusal(Stale, "%s has changed since it was read, and is now %s", c.Name, c.Format(c.value))
	}
	return nil
}

// applyProposal sets every knob or none.
func (l *changeLog) applyProposal(p Proposal, values map[string]float64) (*trial, *Refusal) {
	var steps []step
	for _, a := range p.Knobs {
		c := l.byName[a.Name]
		s := c.prepareStep(values[a.Name])
		steps = append(steps, s)
		if err := c.set(s.to); err != nil {
			return l.abortProposal(p, steps),
				newRefusal(Failed, "%s=%s was not applied: %v", c.Name, c.Format(s.to), err)
		}
		c.value, c.changedBy = s.to, p.Operator
	}
	return l.startTrial(p, steps), nil
}

// abortProposal reverts a partly applied proposal. If that fails too, it returns a trial that keeps retrying.
func (l *changeLog) abortProposal(p Proposal, steps []step) *trial {
	if revertSteps(steps) == nil {
		for _, s := range steps {
			s.control.version++
		}
		return nil
	}
	// A trial that this one replaces must be reverted entirely, including knobs that were not reached.
	for _, s := range steps {
		if activeTrial := s.control.trial; activeTrial != nil {
			for _, other := range activeTrial.steps {
				if !slices.ContainsFunc(steps, func(s step) bool { return s.control == other.control }) {
					steps = append(steps, other)
				}
			}
		}
	}
	t := l.startTrial(p, steps)
	l.revertTrial(t, Undone)
	return t
}

// startTrial leases the knobs and starts the TTL timer. It inherits the restore functions of a replaced trial.
func (l *changeLog) startTrial(p Proposal, steps []step) *trial {
	now, ttl := time.Now(), convertSecondsToDuration(p.TTLSeconds)
	t := &trial{steps: steps, deadline: now.Add(ttl), change: Change{
		ID: p.ID, Fingerprint: p.Fingerprint(), State: OnTrial, Operator: p.Operator, Applied: now.UTC(),
	}}
	for i, s := range steps {
		if activeTrial := s.control.trial; activeTrial != nil {
			steps[i] = activeTrial.findStep(s.control)
			steps[i].to = s.to
		}
	}
	for _, s := range steps {
		c := s.control
		if activeTrial := c.trial; activeTrial != nil {
			activeTrial.change.ReplacedBy = p.ID
			l.endTrial(activeTrial, Undone, slog.String("replaced_by", p.ID))
		}
		c.trial = t
		c.version++
		t.change.Knobs = append(t.change.Knobs, KnobChange{Name: c.Name, From: c.Format(s.from), To: c.Format(s.to)})
	}
	t.timer = time.AfterFunc(ttl, func() { l.workbenchAgentExpire(t) })
	l.activeTrials = append(l.activeTrials, t)
	l.queueLog(slog.LevelInfo, "change on trial", t, slog.Duration("ttl", ttl))
	return t
}
