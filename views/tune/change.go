package tune

import (
	"context"
	"errors"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// activeExperiment is an experiment in progress.
type activeExperiment struct {
	plan     experiment.Plan
	progress experiment.Progress
	stop     func()
}

// checkWritable returns an error if the selected target cannot be changed while it runs.
func (t *screen) checkWritable(s *ui.ViewContext) error {
	report, ok := getCurrentTarget(s).Agent()
	switch {
	case !s.IsAttached:
		return errNotAttached
	case !ok:
		return errors.New("the service has no agent")
	case !report.Writable:
		return tuning.ErrAgentReadOnly
	}
	return t.getPermission(s).Denial
}

// applySuggestion tries a suggestion, or else shows how to apply it with a restart.
func (t *screen) applySuggestion(s *ui.ViewContext, suggestion diagnosis.Suggestion) {
	reason := t.checkWritable(s)
	if reason == nil && !tuning.CanTry(suggestion) {
		reason = errors.New("the agent does not offer the suggested knob")
	}
	if reason != nil {
		t.showPersistDialog(s, suggestion.Settings, ui.Warn.S("It cannot be tried live: "+reason.Error()+"."))
		return
	}
	t.proposeSettings(s, suggestion.Settings, func(plan experiment.Plan) { t.confirmTry(s, plan, suggestion.Effect) })
}

// proposeSettings fetches the current values, and asks for confirmation of any risk before it calls onConfirm.
func (t *screen) proposeSettings(s *ui.ViewContext, settings []diagnosis.Setting, onConfirm func(experiment.Plan)) {
	if t.runningExperiment != nil {
		t.pane = experimentPane
		s.ShowNotice("One experiment at a time: a second change would invalidate the first's result")
		return
	}
	plan := experiment.Plan{Target: s.Target.Target, TTL: experiment.DefaultTTL,
		MeasureDuration: experiment.DefaultMeasureDuration}
	plan.Controls = s.NewestIncident.SelectControls(getCurrentTarget(s))
	ui.Execute(s, command.Propose{Target: plan.Target, Settings: settings}, func(proposal tuning.Proposal) {
		plan.Proposal = proposal
		confirmRisks(s, proposal.Risks, func() { onConfirm(plan) })
	})
}

func confirmRisks(s *ui.ViewContext, risks []string, onConfirm func()) {
	if len(risks) == 0 {
		onConfirm()
		return
	}
	s.Confirm("This could crash the service", []ui.Line{ui.Warn.S(strings.Join(risks, "\n"))},
		"accept the risk", onConfirm)
}

func formatPlan(plan experiment.Plan) []ui.Line {
	var lines []ui.Line
	nameWidth, fromWidth := 0, 0
	for _, s := range plan.Settings {
		nameWidth, fromWidth = max(nameWidth, len(s.Knob)), max(fromWidth, len(s.From))
	}
	for _, s := range plan.Settings {
		lines = append(lines, ui.Join(ui.Plain.F("  %-*s  %*s", nameWidth, s.Knob, fromWidth, s.From),
			ui.Muted.S(" → "), ui.Strong.S(s.To)))
	}
	for _, note := range plan.Notes {
		lines = append(lines, ui.Warn.S(note))
	}
	return lines
}

func (t *screen) confirmTry(s *ui.ViewContext, plan experiment.Plan, effect string) {
	body := append(formatPlan(plan), nil)
	if effect != "" {
		body = append(body, ui.Join(ui.Muted.S("Expect: "), ui.Plain.S(effect+".")), nil)
	}
	if len(plan.Controls) > 0 {
		body = append(body, ui.Plain.F("This replica is the canary, compared with %s. "+
			"The rest are offered the change afterwards.",
			units.FormatCount(len(plan.Controls), "unchanged replica")), nil)
	}
	body = append(body, ui.Muted.F("It is evaluated after %s, and reverted at once if it is worse. "+
		"Unless you keep it, the service reverts it by itself in %s, even if workbench has exited.",
		format.Duration(experiment.SettleTime+plan.MeasureDuration), format.Duration(plan.TTL)))
	s.Dialog = &ui.Choice{Title: "Try this on " + plan.Target + "?", Body: body, Options: []ui.Binding{
		ui.Bind("y", "try it", "", func() { t.startExperiment(s, plan) }),
		ui.Bind("s", "set it without evaluating", "", func() { t.sendChange(s, command.Set{Plan: plan}) }),
		ui.Bind("n", "", "", func() {}),
	}}
}

func (t *screen) startExperiment(s *ui.ViewContext, plan experiment.Plan) {
	stopContext, stop := context.WithCancel(context.Background())
	r := &activeExperiment{plan: plan, progress: experiment.Progress{Phase: experiment.Baseline}, stop: stop}
	t.runningExperiment, t.pane = r, experimentPane
	progress := func(p experiment.Progress) { s.Post(func() { r.progress = p }) }
	ui.ExecuteWithError(s, command.Try{Plan: plan, Progress: progress, Stop: stopContext},
		func(change event.Change, err error) {
			// The result needs a notice only for a user who has switched to another screen.
			t.runningExperiment, t.lastResponses[plan.Target] = nil, change
			switch {
			case errors.Is(err, experiment.ErrInterrupted):
				s.ShowNotice("Stopped. The settings are as they were")
			case err != nil:
				s.ShowError(err)
			case t.drawnIncident == s.NewestIncident && t.pane == experimentPane:
			case change.Outcome.Judgement == event.Worse:
				s.ShowError(errors.New("the change caused a regression and was reverted"))
			case change.Outcome.Judgement == event.Better:
				s.ShowSuccess("The change helped. Keep it with K on the Tune screen")
			default:
				s.ShowNotice("No clear change. Keep or undo it on the Tune screen")
			}
		})
}

// sendChange executes a write and shows the change's new state.
func (t *screen) sendChange(s *ui.ViewContext, cmd command.Command[event.Change]) {
	target := s.Target.Target
	ui.Execute(s, cmd, func(change event.Change) {
		settings := tuning.ToSettings(change.Knobs)
		t.lastResponses[target] = change
		switch change.State {
		case event.OnTrial:
			s.ShowSuccess("On trial: " + tuning.FormatSettings(settings))
		case event.Kept:
			s.ShowSuccess("Kept: " + tuning.FormatSettings(settings))
		default:
			s.ShowSuccess("Reverted: " + tuning.FormatSettings(tuning.ReverseSettings(settings)))
		}
	})
}

func (t *screen) editKnob(s *ui.ViewContext, knob agent.Knob) {
	reason := t.checkWritable(s)
	if reason != nil {
		s.ShowError(reason)
		return
	}
	report, _ := getCurrentTarget(s).Agent()
	s.OpenPrompt(ui.Prompt{
		Title: "Change " + knob.Name,
		Body: []ui.Line{ui.Plain.S(knob.Help), ui.Join(ui.Muted.S("It is "), ui.Strong.S(knob.Value),
			ui.Muted.S(", and takes "+tuning.FormatBounds(knob)+"."))},
		OnSubmit: func(text string) error {
			proposal, err := tuning.Propose(report.Report, []diagnosis.Setting{{Knob: knob.Name, To: text}})
			if err == nil {
				t.applySuggestion(s, diagnosis.Suggestion{Settings: proposal.Settings})
			}
			return err
		},
	})
}

// bindDecisionKeys end a trial. One that is still being measured can only be stopped.
func (t *screen) bindDecisionKeys(s *ui.ViewContext, change event.Change) []ui.Binding {
	target := s.Target.Target
	r, f := t.runningExperiment, t.buildFleet(s, change)
	switch {
	case r != nil && r.plan.Target == target && r.progress.Change.ID == change.ID:
		return []ui.Binding{ui.Bind("u", "stop and undo", "stop the experiment and revert", r.stop)}
	case f.isRolledOut:
		return t.bindFleetKeys(s, f)
	case change.State != event.OnTrial || t.checkWritable(s) != nil:
		return nil
	case change.Operator != t.getPermission(s).Operator:
		return []ui.Binding{ui.Bind("u", "undo", "revert another operator's trial", func() {
			body := []ui.Line{ui.Plain.F("%s is trying %s.", change.Operator,
				tuning.FormatSettings(tuning.ToSettings(change.Knobs)))}
			s.Confirm("Undo someone else's trial?", body, "undo it", func() {
				t.sendChange(s, command.Undo{Target: target, ID: change.ID, Force: true})
			})
		})}
	}
	return []ui.Binding{
		ui.Bind("K", "keep", "keep the change until the process ends", func() {
			t.sendChange(s, command.Keep{Target: target, ID: change.ID})
		}),
		ui.Bind("u", "undo", "revert the change now", func() {
			t.sendChange(s, command.Undo{Target: target, ID: change.ID})
		}),
	}
}

// bindRestoreKey reverts settings that were kept.
func (t *screen) bindRestoreKey(s *ui.ViewContext, keptSettings []diagnosis.Setting) ui.Binding {
	return ui.Bind("u", "restore", "restore the original value", func() {
		t.proposeSettings(s, tuning.ReverseSettings(keptSettings), func(plan experiment.Plan) {
			s.Confirm("Restore the original value?", formatPlan(plan), "restore", func() {
				t.sendChange(s, command.Set{Plan: plan, IsPermanent: true})
			})
		})
	})
}
