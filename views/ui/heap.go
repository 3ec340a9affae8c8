package ui

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/retention"
	"github.com/workbench/workbench/views/command"
)

// BindHeapCapture returns the key that captures a live target's object graph once its cost is confirmed, and then
// shows the retainers on the Memory screen.
func (s *ViewContext) BindHeapCapture() []Binding {
	if !s.IsAttached {
		return nil
	}
	target := s.Target.Target
	showConfirmation := func(estimate agent.HeapEstimate) {
		sentences := retention.DescribeEstimate(estimate)
		body := []Line{Warn.S(sentences[0])}
		for _, sentence := range sentences[1:] {
			body = append(body, nil, Plain.S(sentence))
		}
		s.Confirm("Capture the object graph of "+target+"?", body, "pause and capture", func() {
			s.ShowNotice("Capturing the object graph")
			Execute(s, command.CaptureHeap{Target: target, Estimate: estimate}, func(path string) {
				s.Open(Focus{Screen: diagnosis.OnMemory, Profile: event.Retention})
				s.ShowSuccess("Saved " + path)
			})
		})
	}
	return []Binding{Bind("R", "find retainers", "capture the object graph, which pauses the service", func() {
		Execute(s, command.EstimateHeap{Target: target}, showConfirmation)
	})}
}
