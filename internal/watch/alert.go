package watch

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/report"
)

// Status is the state of an alert.
type Status string

// The statuses.
const (
	Firing   Status = "firing"
	Resolved Status = "resolved"
)

// Event is a change of an alert's status. Its JSON form is one line of output.
type Event struct {
	// Schema is 1.
	Schema int `json:"schema"`
	// Status is the alert's new status.
	Status Status `json:"event"`
	// Time is when the status changed.
	Time time.Time `json:"time"`
	// ID identifies the alert, and is the same in all of its events.
	ID string `json:"id"`
	// Finding is the finding as it was when the alert fired or was escalated.
	Finding report.Finding `json:"finding"`
	// Recording is the path of the incident's recording.
	Recording string `json:"recording,omitempty"`
}

// alert is one fault, on any number of replicas. Its exported fields are persisted.
type alert struct {
	ID string `json:"id"`
	// Finding is from when it fired or was escalated, except that OtherTargets grows.
	Finding report.Finding `json:"finding"`
	// FiredAt is zero while its problem's delay has not passed.
	FiredAt    time.Time `json:"fired_at"`
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
	Recording  string    `json:"recording,omitempty"`
	// Delivered has the last status that each receiver accepted.
	Delivered map[string]Status `json:"delivered"`

	firstSeen, lastSeen time.Time
	// isUnsaved reports that it has changed since it was last stored.
	isUnsaved bool
	// moreSevereSince is zero unless its problem is now more severe than Finding.
	moreSevereSince time.Time
}

func (a *alert) isFiring() bool { return !a.FiredAt.IsZero() && a.ResolvedAt.IsZero() }

func (a *alert) listTargets() []string {
	return append([]string{a.Finding.Target}, a.Finding.OtherTargets...)
}

func (a *alert) newEvent(status Status) Event {
	e := Event{Schema: 1, Status: status, Time: a.FiredAt.UTC(), ID: a.ID, Finding: a.Finding, Recording: a.Recording}
	if status == Resolved {
		e.Time, e.Finding.Cleared = a.ResolvedAt.UTC(), a.ResolvedAt.UTC()
	}
	return e
}

// matchesProblem reports whether p is the alert's fault. As evidence arrives, a fault can change its kind or gain a
// culprit.
func (a *alert) matchesProblem(p problem) bool {
	ownFinding := a.Finding
	switch {
	case !a.ResolvedAt.IsZero():
		return false
	case ownFinding.Subject.Name != "" && ownFinding.Subject == p.Subject && ownFinding.Target == p.Target:
		return true
	case ownFinding.Culprit.Function == "" || p.Culprit.Function == "":
		return ownFinding.Kind == p.Kind
	}
	return ownFinding.Culprit.Function == p.Culprit.Function
}

const (
	// resolveDelay is how long a problem must be absent to be resolved, so that an intermittent one fires once.
	resolveDelay = time.Minute
	// escalationDelay is how long a warning must be a failure before it fires again.
	escalationDelay = 30 * time.Second
	// reconfirmationPeriod is how long after startup a suspicion keeps an alert firing. A leak takes two minutes to
	// be confirmed again.
	reconfirmationPeriod = 3 * time.Minute
	// maxListedTargets bounds an alert that outlives many rollouts.
	maxListedTargets = 500
)

// tracker turns problems into alerts that do not flap. It does no I/O and does not read the clock.
type tracker struct {
	startedAt time.Time
	alerts    []*alert
}

func newTracker(restoredAlerts []*alert, now time.Time) *tracker {
	for _, a := range restoredAlerts {
		a.firstSeen, a.lastSeen = now, now
	}
	return &tracker{now, restoredAlerts}
}

// updateAlerts applies the present problems, and returns the alerts that have fired or been resolved.
func (t *tracker) updateAlerts(problems []problem, now time.Time) (changedAlerts []*alert) {
	for _, p := range problems {
		a := t.findOrCreateAlert(p, now)
		if a == nil || a.lastSeen.Equal(now) && a.FiredAt.IsZero() {
			continue
		}
		if a.observeProblem(p, now) {
			changedAlerts = append(changedAlerts, a)
		}
	}
	t.alerts = slices.DeleteFunc(t.alerts, func(a *alert) bool { return a.FiredAt.IsZero() && a.lastSeen.Before(now) })
	for _, a := range t.alerts {
		if a.isFiring() && now.Sub(a.lastSeen) >= resolveDelay {
			a.ResolvedAt = now
			changedAlerts = append(changedAlerts, a)
		}
	}
	return changedAlerts
}

// findOrCreateAlert returns nil if p is no reason to start or continue an alert.
func (t *tracker) findOrCreateAlert(p problem, now time.Time) *alert {
	index := slices.IndexFunc(t.alerts, func(a *alert) bool { return a.matchesProblem(p) })
	isContinued := index >= 0 && t.alerts[index].isFiring()
	isExplained := p.isSymptom && slices.ContainsFunc(t.alerts, func(a *alert) bool {
		return a.isFiring() && slices.Contains(a.listTargets(), p.Target)
	})
	switch {
	case p.Severity == diagnosis.Info && (!isContinued || now.Sub(t.startedAt) > reconfirmationPeriod):
		return nil
	case isExplained && !isContinued:
		return nil
	case index >= 0:
		return t.alerts[index]
	}
	a := &alert{ID: rand.Text(), firstSeen: now}
	t.alerts = append(t.alerts, a)
	return a
}

// observeProblem records that p is present, and reports whether the alert fires.
func (a *alert) observeProblem(p problem, now time.Time) (shouldFire bool) {
	isFirstOfUpdate := a.lastSeen.Before(now)
	a.lastSeen = now
	if a.FiredAt.IsZero() {
		a.Finding, shouldFire = p.Finding, now.Sub(a.firstSeen) >= p.delay
	} else if isFirstOfUpdate {
		shouldFire = a.escalateSeverity(p, now)
	}
	if shouldFire {
		a.FiredAt, a.Delivered = now, map[string]Status{}
	}
	targets := a.listTargets()
	for _, target := range append([]string{p.Target}, p.OtherTargets...) {
		if !slices.Contains(targets, target) && len(targets) < maxListedTargets {
			targets = append(targets, target)
		}
	}
	a.Finding.OtherTargets = targets[1:]
	return shouldFire
}

// escalateSeverity adopts p if it has been more severe for escalationDelay, and reports whether it did.
func (a *alert) escalateSeverity(p problem, now time.Time) bool {
	switch {
	case p.Severity.Rank() <= a.Finding.Severity.Rank():
		a.moreSevereSince = time.Time{}
	case a.moreSevereSince.IsZero():
		a.moreSevereSince = now
	case now.Sub(a.moreSevereSince) >= escalationDelay:
		a.Finding, a.moreSevereSince = p.Finding, time.Time{}
		return true
	}
	return false
}
