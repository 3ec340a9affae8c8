package command

import (
	"context"

	"github.com/workbench/workbench/probes/agent"
)

// EstimateHeap asks for the cost of capturing a target's object graph. It fails if a capture would be refused.
type EstimateHeap struct {
	Target string
}

// Execute implements Command.
func (c EstimateHeap) Execute(ctx context.Context, b Backend) (agent.HeapEstimate, error) {
	return b.EstimateHeap(ctx, c)
}

// CaptureHeap pauses a target, adds its retention profile to the incident, and returns the path of its object graph.
type CaptureHeap struct {
	Target   string
	Estimate agent.HeapEstimate
}

// Execute implements Command.
func (c CaptureHeap) Execute(ctx context.Context, b Backend) (string, error) {
	return b.CaptureHeap(ctx, c)
}
