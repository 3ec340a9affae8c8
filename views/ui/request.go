package ui

import (
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/command"
)

// ConfirmProbe shows the predicted cost of an expensive probe, and runs it once confirmed. description names it, as
// in "a full goroutine dump". onDone may be nil.
func (s *ViewContext) ConfirmProbe(probe event.Probe, description string, onDone func()) {
	if !s.IsAttached {
		s.ShowNotice("Taking " + description + " needs a live target")
		return
	}
	target := s.Target.Target
	Execute(s, command.Predict{Target: target, Probe: probe}, func(cost command.Cost) {
		pauseLine := Plain.S("It should not pause the service.")
		if cost.Pause > 0 {
			pauseLine = Join(Plain.S("It stops the world for about "),
				Warn.Bold().S(units.FormatDuration(cost.Pause)), Plain.S("."))
		}
		body := []Line{pauseLine, Plain.F("It costs %s about %s of CPU and %s of memory.", target,
			units.FormatDuration(cost.CPU), units.Bytes.Format(cost.Memory))}
		if cost.Warning != "" {
			body = append(body, nil, Warn.S("! "+cost.Warning))
		}
		s.Confirm("Take "+description+"?", body, "capture", func() {

			Execute(s, command.Capture{Target: target, Probe: probe}, func(command.Nothing) {
				s.ShowSuccess("Requested " + description)
				if onDone != nil {
					onDone()
				}
			})
		})
	})
}
