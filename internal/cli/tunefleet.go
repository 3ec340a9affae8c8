package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/internal/units"
)

// rollOut evaluates settings on a canary and, if isAcceptable holds, proposes them for the other replicas.
func (o *trialOptions) rollOut(
	s *tuneSession, settings []diagnosis.Setting, isAcceptable func(event.Outcome) bool,
) error {
	ctx := s.cmd.Context()
	canary, err := o.runExperiment(s, settings)
	switch {
	case errors.Is(err, errAlreadySet) && o.canary == "":
		printLine(s.cmd.ErrOrStderr(), "Every replica already has those values.")
		for i := range settings {
			settings[i].To = "" // The agents may format the value differently.
		}
		return s.printFleet(event.Change{}, s.fleet.FetchStatus(ctx, settings))
	case err != nil && canary.ID != "":
		return fmt.Errorf("on the canary, %s: %w\nNo other replica was changed", s.target, err)
	case err != nil:
		return err
	}
	settings = tuning.ToSettings(canary.Knobs)
	if canary.Outcome.Judgement != event.Worse && isAcceptable(*canary.Outcome) {
		status, err := s.applyToFleet(settings, o.ttl, s.target)
		if err != nil {
			return errors.Join(s.printFleet(canary, s.fleet.FetchStatus(ctx, settings)), err)
		}
		// The change is kept on every replica or on none. Unkept trials expire, so the fleet converges either way.
		if len(status.Failed()) == 0 && o.shouldKeepOnFleet(s, canary.Outcome.Judgement) {
			status = s.fleet.Keep(ctx, settings)
		}
		return s.printFleet(canary, status)
	}
	if canary.State == event.OnTrial && (o.keep || canary.Outcome.HarmPossible) {
		undone, err := s.Undo(context.WithoutCancel(ctx), canary.ID, false)
		if err != nil {
			return err
		}
		canary.State, canary.Expires = undone.State, undone.Expires
	}
	canaryState := "reverted"
	if canary.State == event.OnTrial {
		canaryState = "left on trial"
	}
	printLine(s.cmd.ErrOrStderr(), "The change was %s on the canary, %s, and no other replica was changed.",
		canaryState, s.target)
	err = s.printFleet(canary, s.fleet.FetchStatus(ctx, settings))
	if err == nil && (canary.Outcome.Judgement == event.Worse || canary.Outcome.HarmPossible) {
		return errFindings
	}
	return err
}

// shouldKeepOnFleet reports whether to keep a change on every replica, according to --keep or else a prompt.
func (o *trialOptions) shouldKeepOnFleet(s *tuneSession, result event.Judgement) bool {
	if o.keep && result == event.Better {
		return true
	}
	assumeYes, _ := s.cmd.Flags().GetBool("yes")
	return !assumeYes && s.cmd.Name() == "try" && promptYesNo(s.cmd, "Keep the change on all replicas?")
}

func (s *tuneSession) setAll(settings []diagnosis.Setting, ttl time.Duration) error {
	status, err := s.applyToFleet(settings, ttl, "")
	if err != nil {
		return err
	}
	return s.printFleet(event.Change{}, status)
}

// applyToFleet prints the old and new values of the replicas that differ from settings, asks for confirmation and
// changes them. canary may be empty.
func (s *tuneSession) applyToFleet(
	settings []diagnosis.Setting, ttl time.Duration, canary string,
) (rollout.FleetStatus, error) {
	ctx, stderr := s.cmd.Context(), s.cmd.ErrOrStderr()
	proposal, err := s.fleet.Propose(ctx, settings, ttl)
	if err != nil {
		return nil, err
	}
	for _, transition := range proposal.GroupTransitions() {
		printLine(stderr, "On %s:", rollout.FormatSubset(transition.Targets, s.fleet.Targets))
		printLine(stderr, "  %s", transition.Description)
	}
	for _, group := range proposal.RejectedReplicas.Groups() {
		printLine(stderr, "Not on %s: %s.", strings.Join(group.Targets(), ", "), group[0].Problem)
	}
	proposal.Canary = canary
	if len(proposal.Plans) > 0 {
		risks, notes := proposal.CollectWarnings()
		question := fmt.Sprintf("Apply to %s for %s?", units.FormatCount(len(proposal.Plans), "replica"),
			units.FormatDuration(ttl))
		err := s.confirmRisks(risks, notes, question)
		if errors.Is(err, errDeclined) && canary != "" {
			return nil, errors.New("rollout not confirmed: only the canary was changed")
		} else if err != nil {
			return nil, err
		}
	}
	return s.fleet.Apply(ctx, proposal)
}

func (s *tuneSession) keepAll(selector string) error {
	settings, err := s.findFleetChange(selector, event.OnTrial)
	if err != nil {
		return err
	}
	return s.printFleet(event.Change{}, s.fleet.Keep(s.cmd.Context(), settings))
}

func (s *tuneSession) undoAll(selector string, force bool) error {
	settings, err := s.findFleetChange(selector, event.OnTrial, event.Kept)
	if err != nil {
		return err
	}
	for _, group := range s.fleet.FetchStatus(s.cmd.Context(), settings).FilterByState(event.Kept).Groups() {
		printLine(s.cmd.ErrOrStderr(), "On %s: %s.", rollout.FormatSubset(group.Targets(), s.fleet.Targets),
			group[0].FormatValues())
		if err := requireConfirmation(s.cmd, "Restore the original value?", "yes"); err != nil {
			return err
		}
	}
	return s.printFleet(event.Change{}, s.fleet.Undo(s.cmd.Context(), settings, force))
}

// findFleetChange returns the change that selector identifies by knob name or id, or for an empty selector the
// operator's only trial. At least one replica must have it in one of states.
func (s *tuneSession) findFleetChange(
	selector string, states ...event.ChangeState,
) (settings []diagnosis.Setting, err error) {
	reports := s.fleet.FetchReports(s.cmd.Context())
	var settingsByReplica [][]diagnosis.Setting
	for _, r := range reports {
		if r.Err == nil {
			settingsByReplica = append(settingsByReplica, rollout.FindChanges(r.Report, selector, s.Name)...)
		}
	}
	if len(settingsByReplica) > 0 {
		settings = settingsByReplica[0]
	}
	var status rollout.FleetStatus
	for _, r := range reports {
		status = append(status, r.StatusOf(settings))
	}
	switch {
	case slices.ContainsFunc(settingsByReplica,
		func(other []diagnosis.Setting) bool { return !slices.Equal(other, settings) }):
		return nil, errors.New("several trials are active; specify a knob from 'workbench tune list'")
	case len(status.FilterByState(states...)) > 0:
		return settings, nil
	case selector == "":
		err = fmt.Errorf("no trial is active for operator %s; specify a knob for a kept change or another operator's trial", s.Name)
	default:
		err = fmt.Errorf("cannot %s: no replica has a change that matches %s", s.cmd.Name(), selector)
	}
	if unreadable := status.Failed(); len(unreadable) > 0 {
		err = fmt.Errorf("%w\nUnreachable replicas: %s", err, unreadable)
	}
	return nil, err
}

// printFleet prints each replica's values. It returns an error if the last operation failed on any. canary may be
// the zero Change.
func (s *tuneSession) printFleet(canary event.Change, status rollout.FleetStatus) (err error) {
	stdout, stderr := s.cmd.OutOrStdout(), s.cmd.ErrOrStderr()
	if s.useJSON {
		document := changeJSON{Schema: 1, Replicas: status}
		if i := slices.Index(status.Targets(), s.target); canary.ID != "" {
			if status[i].State == event.Kept {
				canary.State, canary.Expires = event.Kept, time.Time{}
			}
			document.Target, document.Change = s.target, canary
		}
		err = printJSON(stdout, document)
	} else {
		for _, group := range status.Groups() {
			printLine(stdout, "%s on %d of %d: %s", group[0].FormatValues(), len(group), len(status),
				rollout.FormatSubset(group.Targets(), status.Targets()))
			if problem := group[0].Problem; problem != "" {
				printLine(stdout, "  failed: %s", problem)
			}
		}
	}
	if first, onTrial := status.FirstExpiry(); onTrial {
		printLine(stderr, "The first reverts in %s. 'workbench tune keep' or 'workbench tune undo' on the same targets applies to all of them.", units.FormatDuration(time.Until(first)))
	}
	if failedCount := len(status.Failed()); failedCount > 0 {
		return fmt.Errorf("the operation failed on %d of %d replicas; a trial on an unreachable replica still expires",
			failedCount, len(status))
	}
	return err
}
