package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

type knobsJSON struct {
	Schema   int            `json:"schema,omitempty"`
	Target   string         `json:"target"`
	Writable bool           `json:"writable"`
	Knobs    []agent.Knob   `json:"knobs"`
	Changes  []agent.Change `json:"changes"`
}

type fleetKnobsJSON struct {
	Schema  int         `json:"schema"`
	Targets []knobsJSON `json:"targets"`
	// Unreadable lists the replicas whose agents did not respond.
	Unreadable rollout.FleetStatus `json:"unread,omitempty"`
}

func newKnobsJSON(target string, report *agent.Report) knobsJSON {
	return knobsJSON{Target: target, Writable: report.Writable, Knobs: report.Knobs,
		Changes: append([]agent.Change{}, report.Changes...)}
}

func newTuneListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list TARGET...", Short: "List the knobs, with their bounds and trials",
		Example: "  workbench tune list :6060\n  workbench tune list k8s://shop/deploy/checkout:6060 --format json",
	}
	flags := addTuneFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, err := flags.openSession(cmd, args)
		if err != nil {
			return err
		}
		if session.hasMultipleTargets() {
			return session.listFleet()
		}
		return session.listKnobs()
	}
	return cmd
}

var knobColumns = []string{"KNOB", "VALUE", "ORIGINAL", "BOUNDS", "CHANGED BY", "TRIAL"}

func buildKnobRow(knob agent.Knob, formatTrial func(agent.Lease) string) []string {
	row := []string{knob.Name, knob.Value, knob.Original, tuning.FormatBounds(knob), knob.ChangedBy}
	switch {
	case knob.Lease != nil:
		return append(row, formatTrial(*knob.Lease))
	case knob.ChangedBy != "":
		return append(row, "kept")
	}
	return append(row, "")
}

func (s *tuneSession) listKnobs() error {
	report, err := s.FetchReport(s.cmd.Context())
	if err != nil {
		return err
	}
	if s.useJSON {
		document := newKnobsJSON(s.target, report)
		document.Schema = 1
		return printJSON(s.cmd.OutOrStdout(), document)
	}
	rows := [][]string{knobColumns}
	for _, knob := range report.Knobs {
		rows = append(rows, buildKnobRow(knob, func(l agent.Lease) string {
			return l.Change + ", " + units.Seconds.Format(l.SecondsLeft) + " left"
		}))
	}
	printColumns(s.cmd.OutOrStdout(), rows)
	if !report.Writable {
		printLine(s.cmd.ErrOrStderr(), "%v", tuning.ErrAgentReadOnly)
	}
	return nil
}

func (s *tuneSession) listFleet() (err error) {
	document := fleetKnobsJSON{Schema: 1, Targets: []knobsJSON{}}
	for _, r := range s.fleet.FetchReports(s.cmd.Context()) {
		if r.Err != nil {
			document.Unreadable = append(document.Unreadable, r.StatusOf(nil))
		} else {
			document.Targets = append(document.Targets, newKnobsJSON(r.Target, r.Report))
		}
	}
	if s.useJSON {
		err = printJSON(s.cmd.OutOrStdout(), document)
	} else if len(document.Targets) > 0 {
		printColumns(s.cmd.OutOrStdout(), buildFleetKnobRows(document.Targets, s.fleet.Targets))
	}
	if len(document.Unreadable) > 0 {
		return fmt.Errorf("%d of %d replicas could not be read: %s", len(document.Unreadable), len(s.fleet.Targets),
			document.Unreadable)
	}
	return err
}

// buildFleetKnobRows returns one row for each distinct state of each knob, with the replicas in that state.
func buildFleetKnobRows(replicas []knobsJSON, allValues []string) [][]string {
	var names []string
	var rows [][]string
	targetsByRow := map[string][]string{}
	for _, replica := range replicas {
		for _, knob := range replica.Knobs {
			row := buildKnobRow(knob, func(agent.Lease) string { return "on trial" })
			key := strings.Join(row, "\n")
			if targetsByRow[key] == nil {
				names, rows = append(names, knob.Name), append(rows, row)
			}
			targetsByRow[key] = append(targetsByRow[key], replica.Target)
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int {
		return slices.Index(names, a[0]) - slices.Index(names, b[0])
	})
	for i, row := range rows {
		rows[i] = append(row, rollout.FormatSubset(targetsByRow[strings.Join(row, "\n")], allValues))
	}
	return slices.Insert(rows, 0, append(slices.Clone(knobColumns), "REPLICAS"))
}
