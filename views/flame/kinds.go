package flame

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
)

// aggregation says how a kind's profiles add up over time.
type aggregation uint8

const (
	aggregationSum        aggregation = iota // each covers a stretch of its own
	aggregationInstant                       // each is a moment
	aggregationCumulative                    // each counts from the start of the process
)

// kind is one thing that a flame graph can show.
type kind struct {
	tabLabel, title string
	// description says what width means.
	description string
	probe       event.Probe
	aggregation aggregation
	// defaultSampleType is the sample type to start with, where the profile has it.
	defaultSampleType string
	// excludedPrefix is the prefix of the sample types that belong to another kind.
	excludedPrefix string
	// getTraceProfile picks the profile from a trace's summary.
	getTraceProfile func(*exectrace.Summary) *profiles.Profile
	// buildCaptures is set for a kind that is derived from other evidence.
	buildCaptures func(*history.Snapshot) []history.ProfileSample
	// hasIdle kinds hide goroutines that wait for work, unless the user shows them.
	hasIdle bool
	// knob turns the profile on, when it is set to enabledValue.
	knob, enabledValue string
	// isOptional kinds have a tab only once there is something to show.
	isOptional bool
}

var (
	cpu = &kind{tabLabel: "CPU", title: "CPU", description: "time on a processor", probe: event.CPU,
		defaultSampleType: "cpu"}
	heap = &kind{
		tabLabel: "Heap", title: "Heap", description: "memory in use, by where it was allocated",
		probe: event.Heap, aggregation: aggregationInstant, defaultSampleType: "inuse_space", excludedPrefix: "alloc_",
	}
	allocations = &kind{
		tabLabel: "Allocs", title: "Allocations", description: "memory allocated, freed or not",
		probe: event.Heap, aggregation: aggregationCumulative, defaultSampleType: "alloc_space",
		excludedPrefix: "inuse_",
	}
	goroutines = &kind{tabLabel: "Goroutines", title: "Goroutines", description: "where they are now",
		probe: event.Goroutines, aggregation: aggregationInstant}
	wallClock = &kind{tabLabel: "Wall", title: "Wall clock", description: "time running or waiting, on request",
		probe: event.Wall, defaultSampleType: "time", hasIdle: true}
	scheduler = newTraceKind("Sched", "Scheduler delay", "time spent waiting for a processor",
		func(t *exectrace.Summary) *profiles.Profile { return t.SchedDelay })
	syscalls = newTraceKind("Syscall", "System calls", "time in system calls and C",
		func(t *exectrace.Summary) *profiles.Profile { return t.SyscallWait })
)

var kinds = []*kind{
	cpu, heap, allocations, goroutines,
	{
		tabLabel: "Mutex", title: "Mutex contention", description: "time that others waited, by who held the lock",
		probe: event.Mutex, aggregation: aggregationCumulative, defaultSampleType: "delay", knob: agent.MutexProfile,
		enabledValue: "10",
	},
	{
		tabLabel: "Block", title: "Blocking", description: "time blocked on channels and locks",
		probe: event.Block, aggregation: aggregationCumulative, defaultSampleType: "delay", knob: agent.BlockProfile,
		enabledValue: "1ms",
		hasIdle:      true,
	},
	wallClock, scheduler,
	newTraceKind("Sync", "Sync waits", "time blocked on channels and locks, from traces",
		func(t *exectrace.Summary) *profiles.Profile { return t.SyncWait }).withIdle(),
	newTraceKind("Net", "Network waits", "time parked in the network poller",
		func(t *exectrace.Summary) *profiles.Profile { return t.NetWait }).withIdle(),
	syscalls,
	{tabLabel: "Leaked", title: "Leaked goroutines", description: "blocked on unreachable objects",
		probe: event.GoroutineLeak, aggregation: aggregationInstant, isOptional: true},
	{
		tabLabel: "Retained", title: "Retained heap", description: "memory in use, by what keeps it reachable",
		probe: event.Retention, aggregation: aggregationInstant, isOptional: true,
	},
	{tabLabel: "Stacks", title: "Stacks", description: "with the file's own weights", probe: event.Stacks,
		isOptional: true},
}

func newTraceKind(tab, title, description string, getProfile func(*exectrace.Summary) *profiles.Profile) *kind {
	return &kind{tabLabel: tab, title: title, description: description, probe: event.Trace, defaultSampleType: "delay",
		getTraceProfile: getProfile}
}

func (k *kind) withIdle() *kind {
	k.hasIdle = true
	return k
}

// listCaptures lists what a target has of the kind, oldest first.
func (k *kind) listCaptures(t *history.Snapshot) []history.ProfileSample {
	if k.buildCaptures != nil {
		return k.buildCaptures(t)
	}
	if k.getTraceProfile != nil {
		var captures []history.ProfileSample
		for _, trace := range t.Traces() {
			captures = append(captures, history.ProfileSample{Stamp: trace.Stamp,
				Profile: k.getTraceProfile(trace.Summary)})
		}
		return captures
	}
	captures := t.Profiles(k.probe)
	if dumps := t.Profiles(event.GoroutineDump); k == goroutines && len(dumps) > 0 &&
		(t.FromFiles() || len(captures) == 0) {
		captures = slices.Concat(captures, dumps)
		slices.SortStableFunc(captures, func(a, b history.ProfileSample) int { return a.At.Compare(b.At) })
	}
	if n := len(captures); n > 0 && len(k.listColumns(captures[n-1].Profile)) == 0 {
		return nil
	}
	return captures
}

// listColumns lists the profile's sample types that belong to the kind.
func (k *kind) listColumns(p *profiles.Profile) (columns []int) {
	for i, t := range p.Types {
		if k.excludedPrefix == "" || !strings.HasPrefix(t.Name, k.excludedPrefix) {
			columns = append(columns, i)
		}
	}
	return columns
}

// findColumn picks the named sample type, or else the kind's, or else the profile's.
func (k *kind) findColumn(p *profiles.Profile, sample string) int {
	columns := k.listColumns(p)
	for _, name := range []string{sample, k.defaultSampleType} {
		if column := p.TypeIndex(name); name != "" && slices.Contains(columns, column) {
			return column
		}
	}
	if len(columns) == 0 || slices.Contains(columns, p.Default) {
		return p.Default
	}
	return columns[len(columns)-1]
}

// isDisabled reports whether the target is known not to record the kind.
func (k *kind) isDisabled(t *history.Snapshot) bool {
	failure := t.Probe(k.probe).Failure
	return failure != nil && failure.Kind == event.Disabled
}

// listKinds lists the kinds that have a tab: all that a live target may have, but only those that files hold.
// An endpoint has one while it is selected.
func listKinds(t *history.Snapshot, selectedKind *kind) []*kind {
	tabs := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool {
		return (k.isOptional || t.FromFiles()) && len(k.listCaptures(t)) == 0
	})
	if selectedKind.buildCaptures != nil {
		return slices.Insert(tabs, 0, selectedKind)
	}
	return tabs
}

// selectDefaultKind picks the kind to open on, which for a file is what pprof would show.
func selectDefaultKind(t *history.Snapshot) *kind {
	if t.FromFiles() {
		for _, k := range kinds {
			if captures := k.listCaptures(t); len(captures) > 0 &&
				slices.Contains(k.listColumns(captures[0].Profile), captures[0].Default) {
				return k
			}
		}
	}
	return cpu
}
