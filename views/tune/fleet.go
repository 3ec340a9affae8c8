package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// fleet is the status of one change across the selected target's replicas. It is zero for a single target.
type fleet struct {
	settings []diagnosis.Setting
	status   rollout.FleetStatus
	// eligibleCount is how many replicas lack a change that has passed here.
	eligibleCount int
	// isRolledOut reports that other replicas hold the change, or may, so that keep and undo cover them all.
	isRolledOut bool
	isWritable  bool
}

// fleetStep is the result of a rollout, keep or undo, retained until the incident reflects it.
type fleetStep struct {
	settings []diagnosis.Setting
	status   rollout.FleetStatus
	// incidentAtResponse is the newest incident when the response arrived.
	incidentAtResponse *incident.Incident
}

func (t *screen) buildFleet(s *ui.ViewContext, change event.Change) (f fleet) {
	replicas := s.NewestIncident.ListReplicas(getCurrentTarget(s))
	if len(replicas) < 2 || len(change.Knobs) == 0 || !s.IsAttached {
		return f
	}
	f.settings, f.isWritable = tuning.ToSettings(change.Knobs), t.getPermission(s).Denial == nil
	if restoresOriginal(s, change) {
		f.settings = tuning.ReverseSettings(f.settings)
	}
	isActive := change.State == event.OnTrial || change.State == event.Kept
	isAccepted := isActive && f.isWritable && !restoresOriginal(s, change) && change.Outcome != nil &&
		change.Outcome.Judgement != event.Worse && !change.Outcome.HarmPossible
	for _, target := range replicas {
		replica, hasChanged := t.lastFleetStep.buildReplica(target, f.settings)
		isOtherReplica := target.Target != s.Target.Target
		if isOtherReplica && isAccepted && len(replica.Values) > 0 && !replica.HasValues(f.settings) {
			f.eligibleCount++
		}
		f.status, f.isRolledOut = append(f.status, replica), f.isRolledOut || isOtherReplica && hasChanged
	}
	return f
}

// buildReplica returns a target's status from the newer of its report and step. hasChanged is true if it has the
// change, or had it at its last response.
func (step fleetStep) buildReplica(
	target incident.Target, settings []diagnosis.Setting,
) (replica rollout.Replica, hasChanged bool) {
	report, _ := target.Agent()
	replica = rollout.ReadStatus(target.Target, report.Report, report.At, settings)
	isSameChange := slices.EqualFunc(step.settings, settings, func(a, b diagnosis.Setting) bool {
		return a.Knob == b.Knob && a.To == b.To
	})
	i := slices.IndexFunc(step.status, func(r rollout.Replica) bool { return r.Target == target.Target })
	if isSameChange && i >= 0 {
		reportedReplica := step.status[i]
		switch {
		// A report that was in flight during the step may be older than it looks.
		case report.At.Sub(step.incidentAtResponse.At) < experiment.SettleTime:
			return reportedReplica, reportedReplica.State != "" ||
				len(reportedReplica.Values) == 0 && replica.State != ""
		case reportedReplica.FormatValues() == replica.FormatValues():
			replica.Problem = reportedReplica.Problem
		}
	}
	hasChanged = replica.State != ""
	if target.Status().State != history.Live {
		replica = rollout.Replica{Target: target.Target, Problem: "no response; last value: " + replica.FormatValues()}
	}
	return replica, hasChanged
}

func getReplicaMark(r rollout.Replica) format.Mark {
	switch {
	case r.Problem != "":
		return format.Fail
	case r.State == event.OnTrial:
		return format.Mark{Symbol: "●", Style: ui.Warn}
	case r.State == event.Kept:
		return format.Pass
	}
	return format.Mark{Symbol: "○", Style: ui.Muted}
}

func formatGroup(group rollout.FleetStatus, totalCount int) ui.Line {
	return ui.Join(getReplicaMark(group[0]).With(fmt.Sprintf("%*d of %d  ", len(fmt.Sprint(totalCount)), len(group),
		totalCount)),
		ui.Plain.S(group[0].FormatValues()))
}

// formatLines summarizes a change that was rolled out beyond its canary, one line for each replica status.
func (f fleet) formatLines() (lines []ui.Line) {
	if !f.isRolledOut && len(f.status.Failed()) == 0 {
		return nil
	}
	const maxGroupCount = 4
	groups := f.status.Groups()
	for _, group := range groups[:min(len(groups), maxGroupCount)] {
		lines = append(lines, ui.JoinWith("  ", formatGroup(group, len(f.status)),
			ui.Muted.S(rollout.FormatSubset(group.Targets(), f.status.Targets()))))
	}
	if len(groups) > maxGroupCount {
		lines[maxGroupCount-1] = ui.FormatKeyHint("v", fmt.Sprintf("shows %d more groups", len(groups)-maxGroupCount+1))
	}
	return append(lines, nil)
}

// showFleetStatus names every replica, with its values and any error.
func showFleetStatus(s *ui.ViewContext, title string, status rollout.FleetStatus, options []ui.Binding) {
	var body []ui.Line
	for _, group := range status.Groups() {
		body = append(body, formatGroup(group, len(status)),
			ui.Muted.S(rollout.FormatSubset(group.Targets(), status.Targets())))
		problem := group[0].Problem
		if problem != "" {
			body = append(body, ui.Bad.S(problem))
		}
		body = append(body, nil)
	}
	s.Dialog = &ui.Choice{Title: title, Body: body[:len(body)-1], Options: options, CloseLabel: "close"}
}

func (t *screen) bindRolloutKeys(s *ui.ViewContext, f fleet) (keys []ui.Binding) {
	if f.eligibleCount > 0 {
		keys = append(keys, ui.Bind("R", "roll out", "offer the change to the other replicas", func() {
			t.offerRollout(s, f)
		}))
	}
	if len(f.status) > 0 {
		keys = append(keys, ui.Bind("v", "replicas", "which replicas hold which value", func() {
			showFleetStatus(s, "Replicas", f.status, nil)
		}))
	}
	return keys
}

func (t *screen) offerRollout(s *ui.ViewContext, f fleet) {
	canary, targets := s.Target.Target, f.status.Targets()
	ui.Execute(s, command.OfferRollout{Targets: targets, Settings: f.settings}, func(proposal rollout.Proposal) {
		var body []ui.Line
		for _, transition := range proposal.GroupTransitions() {
			body = append(body, ui.Strong.S(transition.Description),
				ui.Muted.S("on "+rollout.FormatSubset(transition.Targets, targets)), nil)
		}
		for _, group := range proposal.RejectedReplicas.Groups() {
			body = append(body, ui.Warn.F("Not on %s: %s.", strings.Join(group.Targets(), ", "), group[0].Problem), nil)
		}
		proposal.Canary = canary
		if len(proposal.Plans) == 0 {
			s.Dialog = &ui.Choice{Title: "No other replica can take it", CloseLabel: "close", Body: body}
			return
		}
		risks, notes := proposal.CollectWarnings()
		for _, note := range notes {
			body = append(body, ui.Warn.S(note), nil)
		}
		body = append(body, ui.Muted.F("They are not evaluated again. "+
			"Unless you keep it, each reverts by itself in %s.",
			format.Duration(proposal.Plans[0].TTL)))
		confirmRisks(s, risks, func() {
			s.Confirm("Roll this out to "+units.FormatCount(len(proposal.Plans), "replica")+"?", body, "roll it out",
				func() {
					t.runFleetCommand(s, f, command.RollOut{Targets: targets, Proposal: proposal},
						"Rolled out to every replica")
				})
		})
	})
}

// bindFleetKeys end a change on every replica that holds it.
func (t *screen) bindFleetKeys(s *ui.ViewContext, f fleet) (keys []ui.Binding) {
	if !f.isWritable {
		return nil
	}
	if len(f.status.FilterByState(event.OnTrial)) > 0 {
		keys = append(keys, ui.Bind("K", "keep all", "keep the change on every replica that has it on trial", func() {
			t.runFleetCommand(s, f, command.KeepAll{Targets: f.status.Targets(), Settings: f.settings},
				"Kept wherever it was on trial")
		}))
	}
	return append(keys, t.bindUndoAllKey(s, f))
}

func (t *screen) bindUndoAllKey(s *ui.ViewContext, f fleet) ui.Binding {
	undo := func() {
		t.runFleetCommand(s, f, command.UndoAll{Targets: f.status.Targets(), Settings: f.settings},
			"Reverted on every replica")
	}
	return ui.Bind("u", "undo all", "revert the change on every replica", func() {
		keptStatus := f.status.FilterByState(event.Kept)
		if len(keptStatus) == 0 {
			undo()
			return
		}
		body := []ui.Line{ui.Strong.S(keptStatus[0].FormatValues()),
			ui.Muted.S("on " + rollout.FormatSubset(keptStatus.Targets(),
				f.status.Targets())), nil, ui.Plain.S("Each reverts to its original value.")}
		s.Confirm("Restore the original value?", body, "restore", undo)
	})
}

// runFleetCommand executes a write on several replicas, and opens a dialog if any fails.
func (t *screen) runFleetCommand(
	s *ui.ViewContext, f fleet, cmd command.Command[rollout.FleetStatus], successMessage string,
) {
	s.ShowNotice("Asking " + units.FormatCount(len(f.status), "replica") + "…")
	ui.Execute(s, cmd, func(status rollout.FleetStatus) {
		t.lastFleetStep, f.status, s.Notice = fleetStep{f.settings, status, s.NewestIncident}, status, nil
		failedCount := len(status.Failed())
		if failedCount == 0 {
			s.ShowSuccess(successMessage)
			return
		}
		showFleetStatus(s, fmt.Sprintf("It failed on %d of %d replicas", failedCount, len(status)), status,
			[]ui.Binding{t.bindUndoAllKey(s, f)})
	})
}
