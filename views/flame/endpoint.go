package flame

import (
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// newEndpointKind returns the kind that shows one endpoint: its CPU time for event.CPU, and else its wall-clock time.
func newEndpointKind(e *endpoints.Endpoint, probe event.Probe) *kind {
	k := &kind{tabLabel: e.Name(), title: e.Name() + " wall clock", probe: event.Requests, defaultSampleType: "time"}
	buildProfile := endpoints.BuildWallProfile
	if probe == event.CPU {
		k.title, k.probe, buildProfile = e.Name()+" CPU", event.CPU, endpoints.BuildCPUProfile
	}
	var cachedSnapshot *history.Snapshot
	var captures []history.ProfileSample
	k.buildCaptures = func(t *history.Snapshot) []history.ProfileSample {
		if t != cachedSnapshot {
			stamp := history.Stamp{At: t.At, Run: t.Run}
			cachedSnapshot, captures = t, []history.ProfileSample{{Stamp: stamp, Profile: buildProfile(t, e)}}
		}
		return captures
	}
	return k
}

// removeIdleSamples omits the goroutines that wait for work to arrive, such as keep-alive connections and workers.
func removeIdleSamples(p *profiles.Profile, k *kind) *profiles.Profile {
	// Only a wall-clock profile has running goroutines, and the runtime's frames that distinguish them.
	state := stacks.Hidden
	if k == wallClock {
		state = ""
	}
	resolver := new(stacks.Index).NewResolver(p, state)
	return p.FilterSamples(func(sample profiles.Sample) bool { return !resolver.Resolve(sample).Idle() })
}
