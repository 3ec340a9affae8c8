package monitor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/discovery"
)

// listTimeout leaves time for kubectl to log in.
const listTimeout = 30 * time.Second

// Follower synchronizes a monitor's targets with what discovery sources list.
type Follower struct {
	// Listed is closed once every source has responded or failed.
	Listed <-chan struct{}

	monitor *Monitor
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// owners has the source through which each replica is reached.
	owners  map[string]*sourceState
	sources []*sourceState
	// submittedSettings outlives a replica, since a StatefulSet's next pod continues its history.
	submittedSettings map[string][]event.Setting
}

type sourceState struct {
	discovery.Source
	// replicas is its latest response, by name.
	replicas    map[string]discovery.Replica
	lastListing event.Listing
}

// FollowSources adds and removes replicas as the sources list them, whether the monitor runs or not, until Close.
func (m *Monitor) FollowSources(sources []discovery.Source) *Follower {
	ctx, cancel := context.WithCancel(context.Background())
	listed := make(chan struct{})
	f := &Follower{Listed: listed, monitor: m, cancel: cancel, owners: map[string]*sourceState{},
		submittedSettings: map[string][]event.Setting{}}
	withLock(&m.mu, func() { m.isLive = true })
	var firstPolls sync.WaitGroup
	firstPolls.Add(len(sources))
	for _, source := range sources {
		f.sources = append(f.sources, &sourceState{Source: source})
	}
	for _, source := range f.sources {
		f.running.Go(func() {
			defer source.Close()
			f.pollSource(ctx, source)
			firstPolls.Done()
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(source.PollInterval()):
					f.pollSource(ctx, source)
				}
			}
		})
	}
	f.running.Go(func() {
		firstPolls.Wait()
		close(listed)
	})
	return f
}

// Close returns once the sources have ended all that they started.
func (f *Follower) Close() {
	f.cancel()
	f.running.Wait()
}

func (f *Follower) pollSource(ctx context.Context, source *sourceState) {
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	listing, failure := source.List(listCtx)
	if ctx.Err() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	summary := event.Listing{Source: source.String(), Failure: failure}
	if failure == nil {
		summary.Warning = cmp.Or(f.applyListing(source, listing.Replicas), listing.Warning)
	}
	summary.ReplicaCount = len(source.replicas)
	if !reflect.DeepEqual(summary, source.lastListing) {
		source.lastListing = summary
		f.monitor.SubmitEvent(event.Event{Listing: &summary})
	}
}

// applyListing returns why a replica was omitted, if one was.
func (f *Follower) applyListing(source *sourceState, replicas []discovery.Replica) (warning *event.Failure) {
	before := source.replicas
	source.replicas = map[string]discovery.Replica{}
	for _, replica := range replicas {
		source.replicas[replica.Route.Name] = replica
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, isStillListed := source.replicas[name]; !isStillListed && f.owners[name] == source {
			f.releaseReplica(name)
		}
	}
	var delay time.Duration
	for _, replica := range replicas {
		name := replica.Route.Name
		if _, isKnown := f.monitor.findTarget(name); !isKnown {
			if err := f.addReplica(source, replica, delay); err != nil {
				warning = &event.Failure{Kind: event.Skipped, Message: probes.SanitizeOutput(err.Error())}
				delete(source.replicas, name)
			}
			delay += startSpacing
		} else if f.owners[name] == source {
			withLock(&f.monitor.logMu, func() { f.submitSettings(name, replica.Settings) })
		}
	}
	return warning
}

// releaseReplica transfers a replica to another source that lists it, or else removes it.
func (f *Follower) releaseReplica(name string) {
	delete(f.owners, name)
	f.monitor.RemoveTarget(name)
	for _, other := range f.sources {
		if replica, isListed := other.replicas[name]; isListed && f.addReplica(other, replica, 0) == nil {
			return
		}
	}
}

func (f *Follower) addReplica(source *sourceState, replica discovery.Replica, delay time.Duration) error {
	m := f.monitor
	options := m.options.Probes
	options.Route, options.Metrics = replica.Route, cmp.Or(options.Metrics, replica.Metrics)
	prober, err := probes.New(replica.Address, options)
	if err != nil {
		return err
	}
	m.logMu.Lock()
	defer m.logMu.Unlock()
	if m.countTargets() >= discovery.MaxTargets {
		return fmt.Errorf("some replicas are skipped: the limit is %d targets", discovery.MaxTargets)
	}
	f.owners[prober.Name()] = source
	m.registerTarget(prober, delay)
	// Under the same lock, so that no capture is evaluated or scheduled without the limits.
	f.submitSettings(prober.Name(), replica.Settings)
	return nil
}

// submitSettings submits a target's new settings, and withdraws those that are gone. It needs logMu.
func (f *Follower) submitSettings(name string, settings []event.Setting) {
	knownSettings := f.submittedSettings[name]
	f.submittedSettings[name] = settings
	for _, old := range knownSettings {
		if !slices.ContainsFunc(settings, func(s event.Setting) bool { return s.Name == old.Name }) {
			settings = append(slices.Clip(settings), event.Setting{Name: old.Name, Origin: old.Origin})
		}
	}
	for _, setting := range settings {
		if !slices.Contains(knownSettings, setting) {
			f.monitor.addEvent(history.Decode(event.Event{Time: time.Now(), Target: name, Setting: &setting}))
		}
	}
}
