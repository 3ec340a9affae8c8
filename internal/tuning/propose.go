package tuning

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/probes/agent"
)

// ErrAgentReadOnly is returned if the agent has no write token.
var ErrAgentReadOnly = errors.New("the agent is read-only: the service has not configured a write token")

// ParseSettings parses arguments of the form knob=value.
func ParseSettings(args []string) ([]diagnosis.Setting, error) {
	var settings []diagnosis.Setting
	for _, arg := range args {
		knob, to, _ := strings.Cut(arg, "=")
		if knob == "" || to == "" {
			return nil, fmt.Errorf("%q is not KNOB=VALUE, such as gogc=400", arg)
		}
		settings = append(settings, diagnosis.Setting{Knob: knob, To: to})
	}
	return settings, nil
}

// Proposal is a validated change that awaits the operator's confirmation.
type Proposal struct {
	// BaseReport is the report that has the old values. The agent rejects the change if they have changed since.
	BaseReport *agent.Report
	Settings   []diagnosis.Setting
	// Risks each require confirmation. Notes are informational.
	Risks, Notes []string
}

// Propose validates settings against the knobs in report, so that errors precede any prompt. The agent validates
// them again.
func Propose(report *agent.Report, settings []diagnosis.Setting) (Proposal, error) {
	p := Proposal{BaseReport: report}
	if !report.Writable {
		return p, ErrAgentReadOnly
	}
	for _, s := range settings {
		knob, err := FindKnob(report, s.Knob)
		if err != nil {
			return p, err
		}
		if err := p.addSetting(knob, s.To); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p *Proposal) addSetting(knob agent.Knob, text string) error {
	v, err := knob.Parse(text)
	to := knob.Format(v)
	switch {
	case err != nil:
		return err
	case clampToKnobRange(knob, v) != v && to != knob.Original && to != knob.Value:
		return fmt.Errorf("%s=%s is outside the valid range: %s", knob.Name, text, FormatBounds(knob))
	case slices.ContainsFunc(p.Settings, func(s diagnosis.Setting) bool { return s.Knob == knob.Name }):
		return fmt.Errorf("%s is specified twice", knob.Name)
	}
	p.Settings = append(p.Settings, diagnosis.Setting{Knob: knob.Name, From: knob.Value, To: to, Live: true})
	if knob.Risk != "" && to != "off" {
		p.Risks = append(p.Risks, knob.Name+": "+knob.Risk)
	}
	for _, trial := range p.BaseReport.Changes {
		for _, k := range trial.Knobs {
			if trial.State == agent.OnTrial && k.Name == knob.Name {
				p.Notes = append(p.Notes,
					fmt.Sprintf("%s is on trial by %s, so a revert goes back to %s.", k.Name, trial.Operator, k.From))
			}
		}
	}
	return nil
}

// FindKnob returns the knob called name, ignoring case, or an error that lists the available knobs.
func FindKnob(report *agent.Report, name string) (agent.Knob, error) {
	if knob, ok := report.Knob(name); ok {
		return knob, nil
	}
	var names []string
	for _, knob := range report.Knobs {
		if strings.EqualFold(knob.Name, name) {
			return knob, nil
		}
		names = append(names, knob.Name)
	}
	return agent.Knob{}, fmt.Errorf("the agent has no knob %q; it has %s", name, strings.Join(names, ", "))
}

// FormatBounds formats the valid values of knob: "10 to 10000, or off".
func FormatBounds(knob agent.Knob) string {
	switch {
	case knob.Type == agent.Bool:
		return "true or false"
	case knob.AllowsOff:
		return knob.Min + " to " + knob.Max + ", or off"
	}
	return knob.Min + " to " + knob.Max
}

// ReverseSettings returns settings with From and To swapped.
func ReverseSettings(settings []diagnosis.Setting) []diagnosis.Setting {
	reversedSettings := slices.Clone(settings)
	for i, s := range settings {
		reversedSettings[i].From, reversedSettings[i].To = s.To, s.From
	}
	return reversedSettings
}

// FormatSettings formats settings on one line: "gogc 100 → 400, gomemlimit off → 256MiB".
func FormatSettings(settings []diagnosis.Setting) string {
	parts := make([]string, len(settings))
	for i, s := range settings {
		parts[i] = strings.Join(strings.Fields(s.Knob+" "+s.From+" → "+s.To), " ")
	}
	return strings.Join(parts, ", ")
}
