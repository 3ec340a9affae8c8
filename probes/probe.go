// Package probes fetches evidence from a target without harming it. It detects what the target serves, schedules
// requests within a budget of the target's CPU and memory, and removes secrets from the responses.
package probes

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/scrub"
)

// allProbes is in the order in which probes that are due together draw on the reserve.
var allProbes = []*probe{
	indexProbe, roundTripProbe, versionProbe, agentProbe, metricsProbe, expvarProbe, cmdlineProbe,
	goroutinesProbe, cpuProbe, memStatsProbe, heapProbe, traceProbe, mutexProbe, blockProbe, requestsProbe,
	dumpProbe, leakProbe, heapAfterGCProbe, wallProbe,
}

// probe describes one kind of request to the scheduler.
type probe struct {
	name event.Probe
	// interval returns the desired interval. It is nil for a probe that only the user can start.
	interval func(s targetState, level requestLevel) time.Duration
	estimate func(s targetState) Estimate
	// routineOnly probes never draw on the reserve.
	routineOnly bool
	// guard returns the reason that the probe must not or cannot run now, or nil. It is optional.
	guard func(s targetState) *event.Failure
	// automaticGuard is like guard, but the user can override it. An onDemand probe with an interval must have one.
	automaticGuard func(s targetState) *event.Failure
	fetch          fetchFunc
	// detect checks, at no cost, whether an onDemand probe is served. It is optional.
	detect func(ctx context.Context, c *client) *event.Failure
	// duration returns how long the target is asked to keep the request open. It is optional.
	duration func(s targetState) time.Duration
	// missingHint says what the probe would provide, for a target that does not serve it.
	missingHint string

	// value is the probe's weight when the budget cannot pay for every probe. 0 means 1.
	value float64
	// burstSize is the number of samples that a signal or a new request triggers. 0 means 1.
	burstSize int
	// byteRate limits the bytes per second that routine samples add to a recording. 0 means defaultByteRate.
	byteRate int64
	// isExpensive probes wait until the target's size and memory are known, and stop near its memory limit.
	isExpensive bool
	// isEssential probes keep their interval when the target is slow.
	isEssential bool
	// isOptional probes never run by themselves if one sample costs more than the reserve can hold.
	isOptional bool
	// onDemand probes run only while diagnosis requests them, or when the user does.
	onDemand bool
	// isJittered probes vary their interval, so that they do not alias with the service's periodic work.
	isJittered bool
	// stopsWorld means that the request may stop the world, so it must not overlap a trace.
	stopsWorld bool
	// outsidePprof means that the endpoint may work when pprof does not.
	outsidePprof bool
}

type fetchFunc func(ctx context.Context, c *client, s targetState) (response, *event.Failure)

// requestLevel is how urgently a probe's evidence is needed.
type requestLevel uint8

const (
	notRequested requestLevel = iota
	requested
	onScreen
)

// infiniteInterval is the interval of a probe that has nothing to add for now.
const infiniteInterval = time.Duration(1 << 62)

// newFixedInterval returns an interval function that depends only on whether the probe is requested.
func newFixedInterval(routine, whenRequested time.Duration) func(targetState, requestLevel) time.Duration {
	return func(_ targetState, level requestLevel) time.Duration {
		if level > notRequested {
			return whenRequested
		}
		return routine
	}
}

// Estimate is what one request is predicted to cost the target.
type Estimate struct {
	// CPU is the CPU time, and Pause the longest stop-the-world pause.
	CPU, Pause time.Duration
	// Memory is the bytes that it allocates.
	Memory float64
	// Warning names a risk that the other fields do not show.
	Warning string
}

func multiplyDuration(count int, unitDuration time.Duration) time.Duration {
	return time.Duration(count) * unitDuration
}

const (
	kibibyte = 1 << 10
	mebibyte = 1 << 20

	// trivialRequestCPU is the cost of a request that does no work, or that the target rejects.
	trivialRequestCPU = 250 * time.Microsecond
	// A protobuf profile costs this much before its first sample, most of it for the gzip writer.
	profileCPU      = 3 * time.Millisecond
	profileMemory   = 1.3 * mebibyte
	maxProfileBytes = 64 * mebibyte
)

// fetchProfile fetches a protobuf profile and scrubs its labels.
func (c *client) fetchProfile(ctx context.Context, url string) (response, *event.Failure) {
	result, failure := c.get(ctx, request{url: url, maxBytes: maxProfileBytes})
	if failure != nil {
		return result, failure
	}
	if !profiles.IsGzipped(result.body) {
		return result, result.newContentFailure("a profile")
	}
	// A profile that is rejected here is neither recorded nor decompressed in memory, and the probe backs off.
	size, err := profiles.MeasureDecompressedSize(result.body, maxProfileBytes)
	if size > maxProfileBytes {
		message := "profile from " + result.location + " exceeds " + units.Bytes.Format(maxProfileBytes) +
			" decompressed"
		return result, newFailure(event.Malformed, message, "")
	}
	if err == nil {
		err = result.scrubProfile()
	}
	if err != nil {
		return result, newFailure(event.Malformed, "profile from "+result.location+" is corrupt or truncated",
			"A proxy may be truncating or rewriting responses.")
	}
	return result, nil
}

// scrubProfile parses the response's body, and replaces it if its labels hold secrets.
func (r *response) scrubProfile() error {
	decompressedData, err := profiles.Decompress(r.body)
	if err != nil {
		return err
	}
	r.profile, err = profiles.ParseProfile(decompressedData)
	if err != nil {
		return err
	}
	scrubbedData, hasChanged := scrub.Labels(r.profile, decompressedData)
	if !hasChanged {
		return nil
	}
	var compressedData bytes.Buffer
	writer := gzip.NewWriter(&compressedData)
	_, err = writer.Write(scrubbedData)
	err = errors.Join(err, writer.Close())
	r.body = compressedData.Bytes()
	return err
}

func newProfileFetcher(endpoint string) fetchFunc {
	return func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		return c.fetchProfile(ctx, c.buildPprofURL(endpoint))
	}
}
