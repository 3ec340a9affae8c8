package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/probes/agent"
)

// replicaTimeout bounds a write to one replica, so that one that hangs does not delay the others' results.
const replicaTimeout = 10 * time.Second

// Fleet changes several replicas concurrently. A failure on one does not affect the others.
type Fleet struct {
	Monitor Monitor
	Access  Access
	Targets []string
}

// ReplicaReport is one replica's agent report, or the error from fetching it.
type ReplicaReport struct {
	Target string
	Report *agent.Report
	Err    error

	operator   *Operator
	receivedAt time.Time
}

func (f Fleet) readReplica(ctx context.Context, target string) ReplicaReport {
	r := ReplicaReport{Target: target}
	r.operator, r.Err = New(f.Monitor, target, f.Access)
	if r.Err == nil {
		r.Report, r.Err = r.operator.FetchReport(ctx)
	}
	r.receivedAt = time.Now()
	return r
}

// StatusOf returns the state of settings on the replica at the time of the report.
func (r ReplicaReport) StatusOf(settings []diagnosis.Setting) rollout.Replica {
	if r.Err != nil {
		return rollout.Replica{Target: r.Target, Problem: r.Err.Error()}
	}
	return rollout.ReadStatus(r.Target, r.Report, r.receivedAt, settings)
}

func mapConcurrently[R ReplicaReport | rollout.Replica](targets []string, visit func(target string) R) []R {
	results := make([]R, len(targets))
	var group sync.WaitGroup
	for i, target := range targets {
		group.Go(func() { results[i] = visit(target) })
	}
	group.Wait()
	return results
}

// FetchReports fetches every agent's report.
func (f Fleet) FetchReports(ctx context.Context) []ReplicaReport {
	return mapConcurrently(f.Targets, func(target string) ReplicaReport { return f.readReplica(ctx, target) })
}

// FetchStatus returns the state of settings on every replica, even if ctx is canceled.
func (f Fleet) FetchStatus(ctx context.Context, settings []diagnosis.Setting) rollout.FleetStatus {
	return mapConcurrently(f.Targets, func(target string) rollout.Replica {
		return f.readReplica(context.WithoutCancel(ctx), target).StatusOf(settings)
	})
}

// Propose validates settings against every replica without applying them. Replicas that already have the values are
// omitted. It returns an error only if every replica rejects them.
func (f Fleet) Propose(ctx context.Context, settings []diagnosis.Setting, ttl time.Duration) (rollout.Proposal, error) {
	var fleetProposal rollout.Proposal
	var rejection error
	for _, r := range f.FetchReports(ctx) {
		plan, err := r.buildPlan(settings, ttl)
		if err != nil {
			replica := r.StatusOf(settings)
			replica.Problem = err.Error()
			fleetProposal.RejectedReplicas = append(fleetProposal.RejectedReplicas, replica)
			if rejection == nil || r.Err == nil {
				rejection = fmt.Errorf("%s: %w", r.Target, err)
			}
			continue
		}
		fleetProposal.Settings = plan.Settings
		if !r.StatusOf(plan.Settings).HasValues(plan.Settings) {
			fleetProposal.Plans = append(fleetProposal.Plans, plan)
		}
	}
	if len(fleetProposal.RejectedReplicas) < len(f.Targets) {
		return fleetProposal, nil
	}
	return fleetProposal, rejection
}

func (r ReplicaReport) buildPlan(settings []diagnosis.Setting, ttl time.Duration) (plan experiment.Plan, err error) {
	if r.Err != nil {
		return plan, r.Err
	}
	if err := r.operator.CheckWritable(); err != nil {
		return plan, err
	}
	plan = experiment.Plan{Target: r.Target, TTL: ttl}
	plan.Proposal, err = tuning.Propose(r.Report, settings)
	return plan, err
}

// Apply applies fleetProposal as a trial on each replica. It sends nothing and returns an error if the canary no longer
// has the change.
func (f Fleet) Apply(ctx context.Context, fleetProposal rollout.Proposal) (rollout.FleetStatus, error) {
	if fleetProposal.Canary != "" {
		canary := f.readReplica(ctx, fleetProposal.Canary).StatusOf(fleetProposal.Settings)
		if !canary.HasValues(fleetProposal.Settings) {
			return nil, fmt.Errorf("rollout canceled because the canary may no longer have the change: %s",
				rollout.FleetStatus{canary})
		}
	}
	return f.applyToAll(ctx, "Rollout", fleetProposal.Settings, func(ctx context.Context, r ReplicaReport) error {
		if i := slices.IndexFunc(fleetProposal.Plans,
			func(p experiment.Plan) bool { return p.Target == r.Target }); i >= 0 {
			_, err := r.operator.setOrRollBack(ctx, fleetProposal.Plans[i])
			return err
		}
		if i := slices.Index(fleetProposal.RejectedReplicas.Targets(), r.Target); i >= 0 {
			return errors.New(fleetProposal.RejectedReplicas[i].Problem)
		}
		return nil
	}), nil
}

// Keep keeps a change on every replica that has it on trial.
func (f Fleet) Keep(ctx context.Context, settings []diagnosis.Setting) rollout.FleetStatus {
	return f.applyToAll(ctx, "Keep", settings, func(ctx context.Context, r ReplicaReport) (err error) {
		if replica := r.StatusOf(settings); replica.State == event.OnTrial {
			_, err = r.operator.Keep(ctx, replica.Trial)
		}
		return err
	})
}

// Undo reverts settings on every replica that has them. A kept change is restored to the original values. With
// force, it also reverts another operator's trial.
func (f Fleet) Undo(ctx context.Context, settings []diagnosis.Setting, force bool) rollout.FleetStatus {
	return f.applyToAll(ctx, "Undo", settings, func(ctx context.Context, r ReplicaReport) (err error) {
		switch replica := r.StatusOf(settings); replica.State {
		case event.OnTrial:
			_, err = r.operator.Undo(ctx, replica.Trial, force)
		case event.Kept:
			err = r.restoreOriginals(ctx, replica.Values)
		}
		return err
	})
}

func (r ReplicaReport) restoreOriginals(ctx context.Context, values []rollout.Value) error {
	var originals []diagnosis.Setting
	for _, v := range values {
		knob, _ := r.Report.Knob(v.Knob)
		originals = append(originals, diagnosis.Setting{Knob: knob.Name, To: knob.Original})
	}
	plan, err := r.buildPlan(originals, experiment.DefaultTTL)
	if err != nil {
		return err
	}
	// No risk has been confirmed, so the agent must reject a value that has one.
	plan.Risks = nil
	_, err = r.operator.Restore(ctx, plan)
	return err
}

// applyToAll runs action on every replica, then re-reads its state, even if ctx is canceled, so that the result is
// observed and not assumed. A failure produces no change event, so it is submitted as a note.
func (f Fleet) applyToAll(
	ctx context.Context, name string, settings []diagnosis.Setting, action func(context.Context, ReplicaReport) error,
) rollout.FleetStatus {
	status := rollout.FleetStatus(mapConcurrently(f.Targets, func(target string) rollout.Replica {
		detachedCtx := context.WithoutCancel(ctx)
		before := f.readReplica(detachedCtx, target)
		if before.Err != nil {
			return before.StatusOf(settings)
		}
		ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
		defer cancel()
		err := action(ctx, before)
		replica := f.readReplica(detachedCtx, target).StatusOf(settings)
		if err != nil {
			replica.Problem = err.Error()
		}
		return replica
	}))
	if failedCount := len(status.Failed()); failedCount > 0 {
		text := fmt.Sprintf("%s failed on %d of %d replicas. %s", name, failedCount, len(status), status)
		f.Monitor.SubmitEvent(event.Event{Note: &event.Note{At: time.Now(), Text: text}})
	}
	return status
}
