package app

import (
	"bytes"
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/views/command"
)

// EstimateHeap implements command.Backend.
func (a *App) EstimateHeap(ctx context.Context, cmd command.EstimateHeap) (agent.HeapEstimate, error) {
	o, err := a.getOperator(cmd.Target)
	if err != nil {
		return agent.HeapEstimate{}, err
	}
	return o.EstimateHeapCapture(ctx)
}

// CaptureHeap implements command.Backend. It adds the profile before it writes the file, so that a read-only
// directory does not waste the pause.
func (a *App) CaptureHeap(ctx context.Context, cmd command.CaptureHeap) (string, error) {
	o, err := a.getOperator(cmd.Target)
	if err != nil {
		return "", err
	}
	graph, snapshot, err := o.CaptureHeap(ctx, cmd.Estimate)
	if err != nil {
		return "", err
	}
	profile, err := snapshot.Analyze(nil)
	if err != nil {
		return "", err
	}
	var body bytes.Buffer
	if err := profile.WritePprof(&body); err != nil {
		return "", err
	}
	capture := &event.Capture{Probe: event.Retention, Body: body.Bytes()}
	a.Monitor.SubmitEvent(event.Event{Target: cmd.Target, Capture: capture})
	name := "heap-" + time.Now().Format(outfile.TimeLayout) + ".graph"
	return a.SaveFile(ctx, command.SaveFile{Name: name, Data: graph})
}
