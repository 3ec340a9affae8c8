package probes

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/goversion"
)

const processSampleInterval = time.Second

// startProcessSampler emits a sample of a local process at once, so that its Go version and limits precede every
// request, and then at intervals until ctx ends or the process exits. Reading /proc runs no code in the target, so it
// is outside the budget and continues while the target does not respond.
func (p *Prober) startProcessSampler(ctx context.Context, running *sync.WaitGroup, emitEvent func(event.Event)) {
	if p.readProcess == nil {
		return
	}
	failure := p.sampleProcess(emitEvent)
	running.Go(func() {
		for ticks := time.Tick(processSampleInterval); !hasKind(failure, event.Unreachable); {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				failure = p.sampleProcess(emitEvent)
			}
		}
	})
}

func (p *Prober) sampleProcess(emitEvent func(event.Event)) *event.Failure {
	sample, failure := p.readProcess()
	capture := &event.Capture{Probe: event.Process, Failure: failure}
	if failure == nil {
		capture.Body, _ = json.Marshal(sample) // Every number in it is finite.
		version := versionEvidence{reportedVersion: goversion.Parse(sample.Build.GoVersion)}
		p.updateScheduler(func() { p.process.version.mergeEvidence(version) })
	}
	emitEvent(event.Event{Time: time.Now(), Target: p.Name(), Capture: capture})
	return failure
}
