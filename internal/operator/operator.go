// Package operator makes changes through a target's agent, and submits an event for each state transition. The tune
// commands and the Tune screen both use it.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
)

// ErrReadOnly is returned by every write under --read-only.
var ErrReadOnly = errors.New("changes are disabled by --read-only")

// Access holds the operator's identity and write permissions.
type Access struct {
	Token string
	// Name identifies the lease holder. The default is user@host.
	Name     string
	ReadOnly bool
	// AllowPlaintext permits sending Token to another host without TLS.
	AllowPlaintext bool
}

// Monitor is the part of a *monitor.Monitor that an operator needs.
type Monitor interface {
	Endpoint(target string) (probes.Endpoint, bool)
	Now() *incident.Incident
	SubmitEvent(event.Event)
}

// Operator changes one target.
type Operator struct {
	// Name is the operator name sent to the agent.
	Name string

	target   string
	readOnly bool
	monitor  Monitor
	client   *agentclient.Client
}

// New returns the operator of one of the monitor's targets. It sends nothing.
func New(m Monitor, target string, access Access) (*Operator, error) {
	endpoint, ok := m.Endpoint(target)
	if !ok {
		return nil, fmt.Errorf("%s is not a running target, so it cannot be changed", target)
	}
	o := &Operator{Name: cmp.Or(access.Name, getDefaultOperatorName()), target: target, readOnly: access.ReadOnly,
		monitor: m}
	var err error
	o.client, err = agentclient.New(agentclient.Config{
		URL: endpoint.AgentURL, Transport: endpoint.Transport, Socket: endpoint.Socket,
		Token: access.Token, Operator: o.Name, AllowPlaintext: access.AllowPlaintext,
	})
	return o, err
}

func getDefaultOperatorName() string {
	name := "unknown"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return name + "@" + cmp.Or(host, "unknown")
}

// CheckWritable returns the error that any write would return before sending, so that callers can fail before
// prompting.
func (o *Operator) CheckWritable() error {
	if o.readOnly {
		return ErrReadOnly
	}
	err := o.client.CanWrite()
	if errors.Is(err, agentclient.ErrPlaintext) {
		return fmt.Errorf("%w, or pass --allow-plaintext-write", err)
	}
	return err
}

// FetchReport fetches the agent's current knobs and changes.
func (o *Operator) FetchReport(ctx context.Context) (*agent.Report, error) {
	return o.client.Report(ctx)
}

// Propose validates settings against a new report, and returns the proposal to confirm.
func (o *Operator) Propose(ctx context.Context, settings []diagnosis.Setting) (tuning.Proposal, error) {
	report, err := o.FetchReport(ctx)
	if err != nil {
		return tuning.Proposal{}, err
	}
	return tuning.Propose(report, settings)
}

// Set applies plan as a trial, without evaluating it.
func (o *Operator) Set(ctx context.Context, plan experiment.Plan) (event.Change, error) {
	request := agentclient.Request{TTL: plan.TTL, AcceptRisk: len(plan.Risks) > 0}
	for _, s := range plan.Settings {
		request.Values = append(request.Values, agentclient.Value{Name: s.Knob, Value: s.To})
	}
	return o.sendChange(nil, func() (agent.Change, error) { return o.client.Set(ctx, plan.BaseReport, request) })
}

// Keep removes the expiry of trial id, so that it applies until the target's process exits.
func (o *Operator) Keep(ctx context.Context, id string) (event.Change, error) {
	return o.sendChange(nil, func() (agent.Change, error) { return o.client.Keep(ctx, id) })
}

// Undo reverts a trial. With force, it may be another operator's.
func (o *Operator) Undo(ctx context.Context, id string, force bool) (event.Change, error) {
	undo := o.client.Undo
	if force {
		undo = o.client.ForceUndo
	}
	return o.sendChange(nil, func() (agent.Change, error) { return undo(ctx, id) })
}

// Restore applies plan and keeps it. This is how a kept change is reverted, since the agent cannot undo one.
func (o *Operator) Restore(ctx context.Context, plan experiment.Plan) (event.Change, error) {
	change, err := o.Set(ctx, plan)
	if err != nil {
		return change, err
	}
	return o.Keep(ctx, change.ID)
}

func (o *Operator) sendChange(outcome *event.Outcome, send func() (agent.Change, error)) (event.Change, error) {
	if err := o.CheckWritable(); err != nil {
		return event.Change{}, err
	}
	reply, err := send()
	if err != nil {
		return event.Change{}, err
	}
	change := history.ConvertAgentChange(reply, time.Now())
	change.Outcome = outcome
	o.submitChange(change)
	if reply.Problem != "" {
		return change, fmt.Errorf("the agent failed to restore the value and is retrying: %s", reply.Problem)
	}
	return change, nil
}

func (o *Operator) submitChange(change event.Change) {
	o.monitor.SubmitEvent(event.Event{Target: o.target, Change: &change})
}
