package operator

import (
	"context"
	"fmt"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
)

// EstimateHeapCapture returns the predicted cost of CaptureHeap, or the reason that it would be refused.
func (o *Operator) EstimateHeapCapture(ctx context.Context) (agent.HeapEstimate, error) {
	if o.readOnly {
		return agent.HeapEstimate{}, ErrReadOnly
	}
	estimate, err := o.client.EstimateHeapCapture(ctx)
	if err != nil {
		return estimate, err
	}
	return estimate, o.CheckWritable()
}

// CaptureHeap pauses the target, and returns its object graph both encoded and parsed.
func (o *Operator) CaptureHeap(ctx context.Context, estimate agent.HeapEstimate) ([]byte, *retention.Snapshot, error) {
	if err := o.CheckWritable(); err != nil {
		return nil, nil, err
	}
	stream, err := o.client.CaptureHeap(ctx, estimate)
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()
	graph, size, err := profiles.ReadUpTo(stream, retention.MaxSize, 0)
	switch {
	case size > retention.MaxSize:
		return nil, nil, fmt.Errorf("object graph exceeds the limit of %d bytes", retention.MaxSize)
	case err != nil:
		return nil, nil, fmt.Errorf("download object graph: %w", err)
	}
	snapshot, err := retention.Parse(graph)
	return graph, snapshot, err
}
