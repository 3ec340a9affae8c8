package command

import (
	"context"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/configfile"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
)

// CheckPermission asks whether a target may be changed from here.
type CheckPermission struct {
	Target string
}

// Execute implements Command.
func (c CheckPermission) Execute(ctx context.Context, b Backend) (Permission, error) {
	return b.CheckPermission(ctx, c)
}

// Propose validates settings against a fresh report from the agent, and changes nothing.
type Propose struct {
	Target   string
	Settings []diagnosis.Setting
}

// Execute implements Command.
func (c Propose) Execute(ctx context.Context, b Backend) (tuning.Proposal, error) {
	return b.Propose(ctx, c)
}

// Try runs an experiment. Progress is called from its goroutine, and the end of Stop reverts it.
type Try struct {
	Plan     experiment.Plan
	Progress func(experiment.Progress)
	Stop     context.Context
}

// Execute implements Command.
func (c Try) Execute(ctx context.Context, b Backend) (event.Change, error) { return b.Try(ctx, c) }

// Set makes a change without judging it. With ForGood it is kept at once.
type Set struct {
	Plan        experiment.Plan
	IsPermanent bool
}

// Execute implements Command.
func (c Set) Execute(ctx context.Context, b Backend) (event.Change, error) { return b.Set(ctx, c) }

// Keep keeps a trial.
type Keep struct {
	Target, ID string
}

// Execute implements Command.
func (c Keep) Execute(ctx context.Context, b Backend) (event.Change, error) { return b.Keep(ctx, c) }

// Undo reverts a trial. With Force, it may be another operator's.
type Undo struct {
	Target, ID string
	Force      bool
}

// Execute implements Command.
func (c Undo) Execute(ctx context.Context, b Backend) (event.Change, error) { return b.Undo(ctx, c) }

// OfferRollout validates settings against fresh reports from replicas, and changes nothing.
type OfferRollout struct {
	Targets  []string
	Settings []diagnosis.Setting
}

// Execute implements Command.
func (c OfferRollout) Execute(ctx context.Context, b Backend) (rollout.Proposal, error) {
	return b.OfferRollout(ctx, c)
}

// RollOut puts an offer on trial, and says how each of Targets then is.
type RollOut struct {
	Targets  []string
	Proposal rollout.Proposal
}

// Execute implements Command.
func (c RollOut) Execute(ctx context.Context, b Backend) (rollout.FleetStatus, error) {
	return b.RollOut(ctx, c)
}

// KeepAll keeps a change on the replicas that have it on trial.
type KeepAll struct {
	Targets  []string
	Settings []diagnosis.Setting
}

// Execute implements Command.
func (c KeepAll) Execute(ctx context.Context, b Backend) (rollout.FleetStatus, error) {
	return b.KeepAll(ctx, c)
}

// UndoAll takes a change back from the replicas that hold it, on trial or kept.
type UndoAll struct {
	Targets  []string
	Settings []diagnosis.Setting
}

// Execute implements Command.
func (c UndoAll) Execute(ctx context.Context, b Backend) (rollout.FleetStatus, error) {
	return b.UndoAll(ctx, c)
}

// PlanPatch computes the edit of a config file, and writes nothing.
type PlanPatch struct {
	Path     string
	Settings []diagnosis.Setting
	Selector configfile.Selector
}

// Execute implements Command.
func (c PlanPatch) Execute(ctx context.Context, b Backend) (*configfile.Edit, error) {
	return b.PlanPatch(ctx, c)
}

// WritePatch writes an edit, and notes it in the target's timeline.
type WritePatch struct {
	Target string
	Edit   *configfile.Edit
}

// Execute implements Command.
func (c WritePatch) Execute(ctx context.Context, b Backend) (Nothing, error) {
	return b.WritePatch(ctx, c)
}

// Permission is the name that changes are made under, or the reason that none can be.
type Permission struct {
	Operator string
	Denial   error
}
