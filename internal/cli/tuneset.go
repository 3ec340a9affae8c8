package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

// changeJSON has Target and Change for one target or a canary, and Replicas for a fleet.
type changeJSON struct {
	Schema   int                 `json:"schema"`
	Target   string              `json:"target,omitempty"`
	Change   event.Change        `json:"change,omitzero"`
	Replicas rollout.FleetStatus `json:"replicas,omitempty"`
}

func newTuneSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set TARGET... KNOB=VALUE...", Short: "Change knobs temporarily and atomically",
		Long: `Put knobs on trial. On several replicas, one canary gets them first and is compared with the
others. The rest follow only if it shows no regression.`,
		Example: "  workbench tune set :6060 gogc=400 gomemlimit=900MiB --ttl 10m --yes\n  workbench tune set k8s://shop/deploy/checkout:6060 gogc=400",
	}
	o := addTrialFlags(cmd)
	skip := cmd.Flags().Bool("skip-canary", false, "change every replica at once, without a canary")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, settings, err := o.parseAndOpen(cmd, args, true)
		switch {
		case err != nil:
			return err
		case session.hasMultipleTargets() && *skip:
			return session.setAll(settings, o.ttl)
		case session.hasMultipleTargets():
			return o.rollOut(session, settings, func(outcome event.Outcome) bool { return !outcome.HarmPossible })
		}
		plan, err := session.confirmPlan(settings, o.ttl, "Apply for "+units.FormatDuration(o.ttl)+"?")
		if err != nil {
			return err
		}
		change, err := session.Set(cmd.Context(), plan)
		if err != nil {
			return err
		}
		return session.printChange(change)
	}
	return cmd
}

// trialOptions are the flags of set and try.
type trialOptions struct {
	*tuneFlags
	ttl, measureDuration time.Duration
	canary               string
	// Only try has these.
	controls []string
	keep     bool
}

func addTrialFlags(cmd *cobra.Command) *trialOptions {
	o := &trialOptions{tuneFlags: addTuneFlags(cmd)}
	addConsentFlags(cmd)
	cmd.Flags().DurationVar(&o.ttl, "ttl", experiment.DefaultTTL, "how long until the service reverts the change")
	cmd.Flags().DurationVar(&o.measureDuration, "measure", experiment.DefaultMeasureDuration,
		"how long to measure, before and again after")
	cmd.Flags().StringVar(&o.canary, "canary", "",
		"`name` of the replica to change first (default: the one with the worst finding)")
	return o
}

// parseAndOpen parses args, and opens a write session on their targets.
func (o *trialOptions) parseAndOpen(
	cmd *cobra.Command, args []string, needSettings bool,
) (*tuneSession, []diagnosis.Setting, error) {
	targets, positionalArgs := splitTargets(cmd, args)
	settings, err := tuning.ParseSettings(positionalArgs)
	switch {
	case err != nil:
		return nil, nil, newUsageError(cmd, err)
	case needSettings && len(settings) == 0:
		return nil, nil, newArgumentCountError(cmd)
	case o.ttl < agent.MinTTL || o.ttl > agent.MaxTTL:
		return nil, nil, newUsageError(cmd, fmt.Errorf("--ttl must be from %s to %s",
			units.FormatDuration(agent.MinTTL), units.FormatDuration(agent.MaxTTL)))
	}
	session, err := o.openWriteSession(cmd, targets)
	return session, settings, err
}

func addConsentFlags(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "do not prompt for confirmation")
	cmd.Flags().Bool("accept-risk", false, "turn on mutex or block profiling on a Go version that it can crash")
}

// confirmPlan prints the old and new values, and asks for confirmation.
func (s *tuneSession) confirmPlan(
	settings []diagnosis.Setting, ttl time.Duration, question string,
) (experiment.Plan, error) {
	plan, stderr := experiment.Plan{Target: s.target, TTL: ttl}, s.cmd.ErrOrStderr()
	var err error
	plan.Proposal, err = s.Propose(s.cmd.Context(), settings)
	if err != nil {
		return plan, err
	}
	rows := [][]string{}
	for _, setting := range plan.Settings {
		rows = append(rows, []string{"", setting.Knob, setting.From, "→", setting.To})
	}
	printLine(stderr, "On %s:", s.target)
	printColumns(stderr, rows)
	return plan, s.confirmRisks(plan.Risks, plan.Notes, question)
}

func (s *tuneSession) confirmRisks(risks, notes []string, question string) error {
	for _, note := range notes {
		printLine(s.cmd.ErrOrStderr(), "%s", note)
	}
	for _, risk := range risks {
		printLine(s.cmd.ErrOrStderr(), "Risk: %s.", risk)
		if err := requireConfirmation(s.cmd, "Accept that risk?", "accept-risk"); err != nil {
			return err
		}
	}
	return requireConfirmation(s.cmd, question, "yes")
}

func (s *tuneSession) printChange(change event.Change) error {
	stdout, settings := s.cmd.OutOrStdout(), tuning.ToSettings(change.Knobs)
	if s.useJSON {
		return printJSON(stdout, changeJSON{Schema: 1, Target: s.target, Change: change})
	}
	switch description := tuning.FormatSettings(settings); change.State {
	case event.OnTrial:
		printLine(stdout, "On trial as %s: %s. It reverts in %s.", change.ID, description,
			units.FormatDuration(time.Until(change.Expires)))
		printLine(s.cmd.ErrOrStderr(), "End it with 'workbench tune keep' or 'workbench tune undo'.")
	case event.Kept:
		printLine(stdout, "Kept until the process ends: %s.", description)
		printLine(s.cmd.ErrOrStderr(), "'workbench tune patch' persists it across restarts.")
	default:
		printLine(stdout, "Reverted: %s.", tuning.FormatSettings(tuning.ReverseSettings(settings)))
	}
	return nil
}
