// Package command declares the I/O that screens can request, and the Backend that performs it.
package command

import (
	"context"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/configfile"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/probes/agent"
)

// Command is a request whose result is an R. To add one, declare its struct and its Backend method.
type Command[R any] interface {
	Execute(context.Context, Backend) (R, error)
}

// Nothing is the result of a command that returns no value.
type Nothing struct{}

// Backend executes commands. Its methods are called concurrently, and never on the goroutine that draws.
type Backend interface {
	Seek(context.Context, Seek) (*incident.Incident, error)
	RequestProbes(context.Context, RequestProbes) (Nothing, error)
	GetTraceRisk(context.Context, GetTraceRisk) (string, error)
	EnableTraces(context.Context, EnableTraces) (Nothing, error)
	Pause(context.Context, Pause) (Nothing, error)
	Resume(context.Context, Resume) (Nothing, error)
	SaveRecording(context.Context, SaveRecording) (string, error)
	Export(context.Context, Export) (string, error)
	Summarize(context.Context, Summarize) (string, error)
	Submit(context.Context, Submit) (Nothing, error)
	SaveFile(context.Context, SaveFile) (string, error)
	Predict(context.Context, Predict) (Cost, error)
	Capture(context.Context, Capture) (Nothing, error)
	EstimateHeap(context.Context, EstimateHeap) (agent.HeapEstimate, error)
	CaptureHeap(context.Context, CaptureHeap) (string, error)
	Restore(context.Context, Restore) (*history.Snapshot, error)
	ReadSource(context.Context, ReadSource) (source.Listing, error)
	CheckPermission(context.Context, CheckPermission) (Permission, error)
	Propose(context.Context, Propose) (tuning.Proposal, error)
	Try(context.Context, Try) (event.Change, error)
	Set(context.Context, Set) (event.Change, error)
	Keep(context.Context, Keep) (event.Change, error)
	Undo(context.Context, Undo) (event.Change, error)
	OfferRollout(context.Context, OfferRollout) (rollout.Proposal, error)
	RollOut(context.Context, RollOut) (rollout.FleetStatus, error)
	KeepAll(context.Context, KeepAll) (rollout.FleetStatus, error)
	UndoAll(context.Context, UndoAll) (rollout.FleetStatus, error)
	PlanPatch(context.Context, PlanPatch) (*configfile.Edit, error)
	WritePatch(context.Context, WritePatch) (Nothing, error)
}
