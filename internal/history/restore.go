package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles"
)

// EventReader passes an incident's events between from and to to visit, until visit returns false.
type EventReader func(from, to time.Time, visit func(event.Event) bool) error

// RestoreProfiles returns a snapshot in which probe's downsampled profiles since from are reloaded from the recording.
// All additive profiles are restored, merged if they are many. Of the others, the first and last are. It is slow.
func (s *Snapshot) RestoreProfiles(readEvents EventReader, probe event.Probe, from time.Time) (*Snapshot, error) {
	if from.Before(s.startTime) {
		from = s.startTime
	}
	r := restorer{readEvents: readEvents, target: s.Target, probe: probe}
	var samples []ProfileSample
	var err error
	if probe == event.CPU || probe == event.Wall {
		samples, err = r.restoreAll(from, s.At)
	} else {
		samples, err = r.restoreFirstAndLast(from, s.At)
	}
	if err != nil || len(samples) == 0 {
		return s, err
	}
	// Memory may have samples that the recording lacks: the newest ones, or those that its size cap removed.
	first, newestTime := samples[0].At, samples[len(samples)-1].At
	retainedSamples := s.Profiles(probe)
	restoredSnapshot := *s
	restoredSnapshot.profiles = maps.Clone(s.profiles)
	restoredSnapshot.profiles[probe] = slices.Concat(timeseries.SliceUntil(retainedSamples,
		first.Add(-captureTimeTolerance)), samples,
		timeseries.SliceSince(retainedSamples, newestTime.Add(captureTimeTolerance)))
	return &restoredSnapshot, nil
}

// captureTimeTolerance allows for Add advancing the time of a capture that arrived out of order.
const captureTimeTolerance = 500 * time.Millisecond

type restorer struct {
	readEvents EventReader
	target     string
	probe      event.Probe
}

func (r restorer) readCaptures(from, to time.Time, visit func(event.Event) bool) error {
	return r.readEvents(from, to, func(e event.Event) bool {
		c := e.Capture
		isMatch := e.Target == r.target && c != nil && c.Failure == nil &&
			(c.Probe == r.probe || c.Probe == event.HeapAfterGC && r.probe == event.Heap)
		return !isMatch || visit(e)
	})
}

func appendSample(samples []ProfileSample, e event.Event) []ProfileSample {
	if p := Decode(e).content.Profile; p != nil {
		return append(samples, ProfileSample{Stamp: Stamp{e.Time, e.Run}, Profile: p.WithoutObservers()})
	}
	return samples
}

func (r restorer) restoreFirstAndLast(from, to time.Time) (samples []ProfileSample, err error) {
	var first, newestEvent event.Event
	err = r.readCaptures(to.Add(-expensiveMaxAge), to, func(e event.Event) bool {
		newestEvent = e
		return true
	})
	if err != nil || newestEvent.Capture == nil {
		return nil, err
	}
	err = r.readCaptures(from, from.Add(expensiveMaxAge), func(e event.Event) bool {
		first = e
		return false
	})
	if first.Capture != nil && first.Time.Before(newestEvent.Time) {
		samples = appendSample(samples, first)
	}
	return appendSample(samples, newestEvent), err
}

// maxRestoredProfiles bounds the memory used to restore hours of profiles.
const maxRestoredProfiles = 64

func (r restorer) restoreAll(from, to time.Time) (samples []ProfileSample, err error) {
	var mergeErr error
	err = r.readCaptures(from, to, func(e event.Event) bool {
		samples = appendSample(samples, e)
		if len(samples) <= maxRestoredProfiles {
			return true
		}
		// The first sample is not merged, since it marks the start of the span.
		parts := make([]*profiles.Profile, len(samples)-1)
		for i, sample := range samples[1:] {
			parts[i] = sample.Profile
		}
		sum := samples[len(samples)-1]
		sum.Profile, mergeErr = profiles.Merge(parts...)
		samples = []ProfileSample{samples[0], sum}
		return mergeErr == nil
	})
	return samples, cmp.Or(err, mergeErr)
}
