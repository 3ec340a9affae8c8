package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/units"
)

func newTuneTryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "try TARGET... [KNOB=VALUE...]", Short: "Change knobs, and evaluate the effect",
		Long: `Measure a baseline, apply the change, measure again and compare: better, worse or no clear change.
Without values, it takes the first suggestion. A change that is worse is reverted at once, with exit
code 1. Any other stays on trial until it is kept, is undone or expires. On several replicas, one
canary is compared with the others, and a change that is better is then offered to the rest.`,
		Example: "  workbench tune try :6060\n  workbench tune try :6060 orders.max-open=16 --yes --keep",
	}
	o := addTrialFlags(cmd)
	cmd.Flags().StringArrayVar(&o.controls, "control", nil,
		"a replica, as a `target`, to compare with and never to change; may be repeated")
	cmd.Flags().BoolVar(&o.keep, "keep", false, "keep the change if it is better, and undo it if not")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, settings, err := o.parseAndOpen(cmd, args, false)
		switch {
		case err != nil:
			return err
		case session.hasMultipleTargets():
			return o.rollOut(session, settings, func(outcome event.Outcome) bool {
				return outcome.Judgement == event.Better
			})
		}
		change, err := o.runExperiment(session, settings)
		if err != nil {
			return err
		}
		return o.finishTrial(session, change)
	}
	return cmd
}

// runExperiment applies and evaluates settings on the only target, or on a fleet's canary.
func (o *trialOptions) runExperiment(s *tuneSession, settings []diagnosis.Setting) (change event.Change, err error) {
	if err := experiment.CheckDurations(o.measureDuration, o.ttl); err != nil {
		return change, newUsageError(s.cmd, err)
	}
	controls, err := s.addControls(o.controls)
	if err != nil {
		return change, err
	}
	ctx, stop := context.WithCancel(s.cmd.Context())
	var monitorGroup sync.WaitGroup
	monitorGroup.Go(func() { s.monitor.Run(ctx) })
	defer monitorGroup.Wait()
	defer stop()

	settings, err = o.selectChange(s, settings)

	if err != nil {
		return change, err
	}
	plan, err := s.confirmPlan(settings, o.ttl, "Try it?")
	if err != nil {
		return change, err
	}
	now := s.monitor.Now()
	plan.MeasureDuration, plan.Controls = o.measureDuration, controls
	if len(controls) == 0 {
		canary, _ := now.Target(s.target)
		plan.Controls = now.SelectControls(canary)
	}
	requests := []event.ProbeRequest{{Target: s.target}}
	for _, control := range plan.Controls {
		requests = append(requests, event.ProbeRequest{Target: control})
	}
	s.monitor.SetRequests(requests)
	change, err = s.Try(ctx, plan, newPhasePrinter(s.cmd.ErrOrStderr()))
	if change.Outcome != nil && !s.useJSON {
		printOutcome(s.cmd.OutOrStdout(), *change.Outcome)
	}
	return change, err
}

func (s *tuneSession) addControls(targets []string) (names []string, err error) {
	for _, target := range targets {
		name, err := s.monitor.AddTarget(target)
		if err != nil {
			return nil, err
		}
		if slices.Contains(s.fleet.Targets, name) {
			return nil, newUsageError(s.cmd, fmt.Errorf("%s cannot be its own control", name))
		}
		names = append(names, name)
	}
	return names, nil
}

func newPhasePrinter(w io.Writer) func(experiment.Progress) {
	var last experiment.Phase
	return func(p experiment.Progress) {
		if p.Phase == experiment.Baseline && last != p.Phase {
			printLine(w, "Measuring the baseline. The result is due in %s.",
				units.FormatDuration(p.Remaining.Round(time.Second)))
		} else if p.Phase == experiment.Measuring && last != p.Phase {
			printLine(w, "Applied. Measuring for %s; Ctrl-C reverts.",
				units.FormatDuration(p.Remaining.Round(time.Second)))
		}
		last = p.Phase
	}
}

func printOutcome(w io.Writer, outcome event.Outcome) {
	rows := [][]string{{"", "BEFORE", "AFTER", "CHANGE"}}
	for _, c := range outcome.Comparisons {
		unit, mark := units.Unit(c.Unit), string(c.Judgement)
		if c.Judgement == event.Unclear {
			mark = ""
		}
		rows = append(rows, []string{c.Name, unit.Format(c.Before), unit.Format(c.After),
			experiment.FormatRelativeChange(c), mark})
	}
	printColumns(w, rows)
	fmt.Fprintln(w)
	printLine(w, "%s: %s.", experiment.FormatResult(outcome.Judgement), outcome.Reason)
}

// finishTrial keeps or undoes the change according to --keep or a prompt. With only --yes, the trial continues.
func (o *trialOptions) finishTrial(s *tuneSession, change event.Change) (err error) {
	outcome := change.Outcome
	assumeYes, _ := s.cmd.Flags().GetBool("yes")
	if change.State == event.OnTrial && (o.keep || !assumeYes) {
		if o.keep && outcome.Judgement == event.Better ||
			!o.keep && promptYesNo(s.cmd, "Keep the change? No reverts it.") {
			change, err = s.Keep(s.cmd.Context(), change.ID)
		} else {
			change, err = s.Undo(context.WithoutCancel(s.cmd.Context()), change.ID, false)
		}
		change.Outcome = outcome
		if err != nil {
			return err
		}
	}
	err = s.printChange(change)
	if err == nil && outcome.Judgement == event.Worse {
		return errFindings
	}
	return err
}
