package app

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/operator"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/configfile"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/views/command"
)

// getOperator returns a target's operator, or the reason for which it may not be changed.
func (a *App) getOperator(target string) (*operator.Operator, error) {
	o, err := operator.New(a.Monitor, target, a.Options.Access)
	if err != nil {
		return nil, err
	}
	return o, o.CheckWritable()
}

// CheckPermission implements command.Backend.
func (a *App) CheckPermission(_ context.Context, cmd command.CheckPermission) (permission command.Permission, _ error) {
	var o *operator.Operator
	o, permission.Denial = a.getOperator(cmd.Target)
	if o != nil {
		permission.Operator = o.Name
	}
	return permission, nil
}

// Propose implements command.Backend.
func (a *App) Propose(ctx context.Context, cmd command.Propose) (tuning.Proposal, error) {
	o, err := a.getOperator(cmd.Target)
	if err != nil {
		return tuning.Proposal{}, err
	}
	return o.Propose(ctx, cmd.Settings)
}

// Try implements command.Backend.
func (a *App) Try(ctx context.Context, cmd command.Try) (event.Change, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(cmd.Stop, cancel)()
	return a.applyChange(cmd.Plan.Target, func(o *operator.Operator) (event.Change, error) {
		return o.Try(ctx, cmd.Plan, cmd.Progress)
	})
}

// Set implements command.Backend.
func (a *App) Set(ctx context.Context, cmd command.Set) (event.Change, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.applyChange(cmd.Plan.Target, func(o *operator.Operator) (event.Change, error) {
		if cmd.IsPermanent {
			return o.Restore(ctx, cmd.Plan)
		}
		return o.Set(ctx, cmd.Plan)
	})
}

// Keep implements command.Backend.
func (a *App) Keep(ctx context.Context, cmd command.Keep) (event.Change, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.applyChange(cmd.Target, func(o *operator.Operator) (event.Change, error) { return o.Keep(ctx, cmd.ID) })
}

// Undo implements command.Backend.
func (a *App) Undo(ctx context.Context, cmd command.Undo) (event.Change, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.applyChange(cmd.Target, func(o *operator.Operator) (event.Change, error) {
		return o.Undo(ctx, cmd.ID, cmd.Force)
	})
}

func (a *App) applyChange(target string, write func(*operator.Operator) (event.Change, error)) (event.Change, error) {
	o, err := a.getOperator(target)
	if err != nil {
		return event.Change{}, err
	}
	return write(o)
}

func (a *App) newFleet(targets []string) operator.Fleet {
	return operator.Fleet{Monitor: a.Monitor, Access: a.Options.Access, Targets: targets}
}

// OfferRollout implements command.Backend.
func (a *App) OfferRollout(ctx context.Context, cmd command.OfferRollout) (rollout.Proposal, error) {
	return a.newFleet(cmd.Targets).Propose(ctx, cmd.Settings, experiment.DefaultTTL)
}

// RollOut implements command.Backend.
func (a *App) RollOut(ctx context.Context, cmd command.RollOut) (rollout.FleetStatus, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.newFleet(cmd.Targets).Apply(ctx, cmd.Proposal)
}

// KeepAll implements command.Backend.
func (a *App) KeepAll(ctx context.Context, cmd command.KeepAll) (rollout.FleetStatus, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.newFleet(cmd.Targets).Keep(ctx, cmd.Settings), nil
}

// UndoAll implements command.Backend.
func (a *App) UndoAll(ctx context.Context, cmd command.UndoAll) (rollout.FleetStatus, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	return a.newFleet(cmd.Targets).Undo(ctx, cmd.Settings, false), nil
}

// PlanPatch implements command.Backend.
func (a *App) PlanPatch(_ context.Context, cmd command.PlanPatch) (*configfile.Edit, error) {
	// No shell has seen the path.
	if homeDirectory, err := os.UserHomeDir(); err == nil && strings.HasPrefix(cmd.Path, "~/") {
		cmd.Path = filepath.Join(homeDirectory, cmd.Path[1:])
	}
	return configfile.PlanEdit(cmd.Path, cmd.Settings, cmd.Selector)
}

// WritePatch implements command.Backend.
func (a *App) WritePatch(_ context.Context, cmd command.WritePatch) (command.Nothing, error) {
	a.writeLock.RLock()
	defer a.writeLock.RUnlock()
	if a.Options.Access.ReadOnly {
		return command.Nothing{}, operator.ErrReadOnly
	}
	err := cmd.Edit.Write()
	if err == nil {
		a.Monitor.SubmitEvent(event.Event{Target: cmd.Target, Change: new(cmd.Edit.Change())})
	}
	return command.Nothing{}, err
}
