package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning/rollout"
)

// selectChange returns settings, or the first suggestion if that is empty, and selects the replica to change. The
// monitor must be running; the samples collected meanwhile form the baseline.
func (o *trialOptions) selectChange(s *tuneSession, settings []diagnosis.Setting) ([]diagnosis.Setting, error) {
	eligible, err := o.listEligibleCanaries(s, settings)
	switch {
	case err != nil:
		return nil, err
	case len(settings) == 0:
		return s.waitForSuggestion(eligible, o.measureDuration)
	case !s.hasMultipleTargets():
		return settings, nil
	}
	printLine(s.cmd.ErrOrStderr(),
		"Watching %d replicas, to try the change on a canary and compare it with the others.", len(s.fleet.Targets))
	if !s.sleepFor(o.measureDuration) {
		return nil, errDeclined
	}
	return settings, s.selectTarget(sortBySeverity(s.monitor.Now(), eligible)[0].Target)
}

// listEligibleCanaries returns the replicas that can take settings. It fails before the baseline is measured if
// there are none.
func (o *trialOptions) listEligibleCanaries(s *tuneSession, settings []diagnosis.Setting) (names []string, err error) {
	ctx := s.cmd.Context()
	if !s.hasMultipleTargets() {
		_, err := s.Propose(ctx, settings)
		return s.fleet.Targets, err
	}
	if assumeYes, _ := s.cmd.Flags().GetBool("yes"); !assumeYes && !canPrompt(s.cmd) {
		return nil, newNoTerminalError("yes")
	}
	fleet := s.fleet
	if o.canary != "" {
		// As for a target, ":port" is sufficient.
		fleet.Targets = slices.DeleteFunc(slices.Clone(fleet.Targets), func(name string) bool {
			return name != strings.TrimPrefix(o.canary, "http://") &&
				(o.canary[0] != ':' || !strings.HasSuffix(name, o.canary))
		})
		if len(fleet.Targets) != 1 {
			return nil, newUsageError(s.cmd,
				fmt.Errorf("--canary must be one of %s", strings.Join(s.fleet.Targets, ", ")))
		}
	}
	proposal, err := fleet.Propose(ctx, settings, o.ttl)
	switch {
	case err != nil:
		return nil, err
	case len(settings) == 0:
		return slices.DeleteFunc(slices.Clone(fleet.Targets),
			func(name string) bool { return slices.Contains(proposal.RejectedReplicas.Targets(), name) }), nil
	case len(proposal.Plans) == 0:
		return nil, newNoChangeError(proposal)
	}
	for _, plan := range proposal.Plans {
		names = append(names, plan.Target)
	}
	return names, nil
}

var errAlreadySet = errors.New("the knobs already have those values, so nothing was changed")

func newNoChangeError(proposal rollout.Proposal) error {
	if len(proposal.RejectedReplicas) > 0 {
		return fmt.Errorf("the remaining replicas cannot apply those values: %s", proposal.RejectedReplicas)
	}
	return errAlreadySet
}

// sortBySeverity returns the named replicas, most severe finding first. A fix is measurable only on a faulty one.
func sortBySeverity(now *incident.Incident, names []string) []incident.Target {
	getRank := func(t incident.Target) int {
		if len(t.Findings) == 0 {
			return 0
		}
		return t.Findings[0].Severity.Rank()
	}
	targets := slices.DeleteFunc(slices.Clone(now.Targets), func(t incident.Target) bool {
		return !slices.Contains(names, t.Target)
	})
	slices.SortStableFunc(targets, func(a, b incident.Target) int { return getRank(b) - getRank(a) })
	return targets
}

// waitForSuggestion observes for duration, which the baseline needs anyway, and up to twice that while there is no
// applicable suggestion.
func (s *tuneSession) waitForSuggestion(eligible []string, duration time.Duration) ([]diagnosis.Setting, error) {
	stderr := s.cmd.ErrOrStderr()
	printLine(stderr, "Watching %s for a suggestion.", rollout.FormatTargets(eligible))
	for wait, end := duration, time.Now().Add(2*duration); time.Now().Before(end); wait = time.Second {
		if !s.sleepFor(wait) {
			return nil, errDeclined
		}
		for _, target := range sortBySeverity(s.monitor.Now(), eligible) {
			for _, c := range target.ListCandidates() {
				if c.IsLiveFix() {
					printLine(stderr, "Found: %s.", c.Reason)
					printLine(stderr, "%s: %s.", c.Text, c.Effect)
					return c.Settings, s.selectTarget(target.Target)
				}
			}
		}
	}
	return nil, errors.New("no finding has a suggestion that the agent's knobs can apply\n" +
		"'workbench check' lists other advice; or specify a change, such as gogc=400")
}

// sleepFor waits for d, and reports false if a signal interrupts it.
func (s *tuneSession) sleepFor(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.cmd.Context().Done():
		return false
	}
}
