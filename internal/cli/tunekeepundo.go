package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/probes/agent"
)

func newTuneKeepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "keep TARGET... [KNOB|ID]", Short: "Keep a trial until the process ends",
		Long:    "Keep your trial until the service's process ends. If you have several, name one by a knob or its id.",
		Example: "  workbench tune keep :6060\n  workbench tune keep k8s://shop/deploy/checkout:6060 gogc",
	}
	return configureDecisionCommand(cmd,
		func(s *tuneSession, report *agent.Report, selector string) (event.Change, error) {
			id, err := findTrial(report, selector, s.Name)
			if err != nil {
				return event.Change{}, err
			}
			return s.Keep(cmd.Context(), id)
		}, (*tuneSession).keepAll)
}

func newTuneUndoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo TARGET... [KNOB|ID]", Short: "Revert a trial now, or restore a kept knob",
		Long: `Revert your trial now. If you have several, name one by a knob or its id. Naming a knob whose change
was kept restores its original value, after confirmation. It applies to every listed replica.`,
		Example: "  workbench tune undo :6060\n  workbench tune undo k8s://shop/deploy/checkout:6060 gogc",
	}
	force := cmd.Flags().Bool("force", false, "revert another operator's trial")
	addConsentFlags(cmd)
	return configureDecisionCommand(cmd,
		func(s *tuneSession, report *agent.Report, selector string) (event.Change, error) {
			if knob, err := tuning.FindKnob(report, selector); err == nil && knob.Lease == nil &&
				knob.Value != knob.Original {
				plan, err := s.confirmPlan([]diagnosis.Setting{{Knob: knob.Name, To: knob.Original}},
					experiment.DefaultTTL,
					"Restore the original value?")
				if err != nil {
					return event.Change{}, err
				}
				return s.Restore(cmd.Context(), plan)
			}
			id, err := findTrial(report, selector, s.Name)
			if err != nil {
				return event.Change{}, err
			}
			change, err := s.Undo(cmd.Context(), id, *force)
			if rejection, ok := errors.AsType[*agent.Refusal](err); ok && rejection.Code == agent.Held {
				err = fmt.Errorf("%w; pass --force to revert it", err)
			}
			return change, err
		}, func(s *tuneSession, selector string) error { return s.undoAll(selector, *force) })
}

func configureDecisionCommand(cmd *cobra.Command,
	makeDecision func(s *tuneSession, report *agent.Report, selector string) (event.Change, error),
	decideAll func(s *tuneSession, selector string) error,
) *cobra.Command {
	flags := addTuneFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		targets, positionalArgs := splitTargets(cmd, args)
		if len(positionalArgs) > 1 {
			return newArgumentCountError(cmd)
		}
		selector := strings.Join(positionalArgs, "")
		session, err := flags.openWriteSession(cmd, targets)
		if err != nil {
			return err
		}
		if session.hasMultipleTargets() {
			return decideAll(session, selector)
		}
		report, err := session.FetchReport(cmd.Context())
		if err != nil {
			return err
		}
		change, err := makeDecision(session, report, selector)
		if err != nil {
			return err
		}
		return session.printChange(change)
	}
	return cmd
}

// findTrial returns the id of the change that selector identifies by id or knob name, or for an empty selector the
// operator's only trial. An id may refer to a finished trial, so that commands are idempotent.
func findTrial(report *agent.Report, selector, operator string) (id string, err error) {
	var matchingIDs, trials []string
	for _, c := range report.Changes {
		if c.ID == selector {
			return c.ID, nil
		}
		if c.State != agent.OnTrial {
			continue
		}
		var knobs []string
		for _, k := range c.Knobs {
			knobs = append(knobs, k.Name)
		}
		trials = append(trials, sanitize.Line(fmt.Sprintf("%s  %s, by %s", c.ID, strings.Join(knobs, ", "),
			c.Operator)))
		if selector == "" && c.Operator == operator ||
			slices.ContainsFunc(knobs, func(k string) bool { return strings.EqualFold(k, selector) }) {
			matchingIDs = append(matchingIDs, c.ID)
		}
	}
	problem := "no trial matches " + selector
	switch {
	case len(matchingIDs) == 1:
		return matchingIDs[0], nil
	case len(trials) == 0:
		return "", errors.New("no trial is active")
	case len(matchingIDs) > 1:
		problem = "several trials are active"
	case selector == "":
		problem = "no trial belongs to operator " + operator
	}
	return "", fmt.Errorf("%s; specify a knob or a trial id:\n  %s", problem, strings.Join(trials, "\n  "))
}
