package flame

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

// scope says which captures to show.
type scope struct {
	kind *kind
	// window reaches back from the moment on screen, and is 0 for all that is kept. startTime, where set, replaces it.
	window    time.Duration
	startTime time.Time
	// fileNumber counts loose files from 1. It is 0 for all that add up, or the newest of those that do not.
	fileNumber  int
	mergesFleet bool
}

// targetCaptures is one target's part of a selection: the sum of its captures, less an earlier one.
type targetCaptures struct {
	captures    []*profiles.Profile
	baseProfile *profiles.Profile
	// duration is the time between the two, for a kind that grows.
	duration time.Duration
}

// selection is the captures that a scope includes.
type selection struct {
	targets []targetCaptures
	// startTime and endTime bound the time that it covers.
	startTime, endTime time.Time
	// isSinceProcessStart reports that a share counts from the start of its process.
	isSinceProcessStart bool
	file                string
}

func (s selection) equal(other selection) bool {
	return slices.EqualFunc(s.targets, other.targets, func(a, b targetCaptures) bool {
		return a.baseProfile == b.baseProfile && slices.Equal(a.captures, b.captures)
	})
}

// selectCaptures selects from each target. Captures before a non-zero minTime are excluded.
func (sc scope) selectCaptures(targets []*history.Snapshot, minTime time.Time) (s selection) {
	for _, t := range targets {
		captures := sc.kind.listCaptures(t)
		if len(captures) == 0 {
			continue
		}
		if t.FromFiles() {
			s.addFiles(sc, captures)
		} else if captures[len(captures)-1].At.After(minTime) {
			s.addWindow(sc.kind.aggregation, captures, sc.getStartTime(t.At), minTime)
		}
	}
	return s
}

func (sc scope) getStartTime(at time.Time) time.Time {
	switch {
	case !sc.startTime.IsZero():
		return sc.startTime
	case sc.window > 0:
		return at.Add(-sc.window)
	}
	return time.Time{}
}

func (s *selection) addFiles(sc scope, captures []history.ProfileSample) {
	switch {
	case sc.fileNumber > 0 && sc.fileNumber <= len(captures):
		captures = captures[sc.fileNumber-1 : sc.fileNumber]
	case sc.kind.aggregation != aggregationSum:
		captures = captures[len(captures)-1:]
	}
	s.addCaptures(captures)
	if len(captures) == 1 {
		s.file = captures[0].File
	}
}

func (s *selection) addWindow(mode aggregation, captures []history.ProfileSample, start, minTime time.Time) {
	newestIndex := len(captures) - 1
	if start.Before(minTime) {
		start = minTime
	}
	if mode == aggregationSum {
		// An old profile, marked with its age, is of more use than none.
		firstIndex := slices.IndexFunc(captures[:newestIndex], func(c history.ProfileSample) bool {
			return c.At.After(start)
		})
		if firstIndex >= 0 {
			newestIndex = firstIndex
		}
		s.addCaptures(captures[newestIndex:])
		return
	}
	s.addCaptures(captures[newestIndex:])
	if mode == aggregationInstant {
		return
	}
	baseCapture := findNearestCapture(captures[:newestIndex], captures[newestIndex].Run, start)
	if baseCapture == nil || start.IsZero() {
		s.isSinceProcessStart = true
		return
	}
	part := &s.targets[len(s.targets)-1]
	part.baseProfile, part.duration = baseCapture.Profile, captures[newestIndex].At.Sub(baseCapture.At)
	s.extendRange(baseCapture.At, baseCapture.At)
}

// findNearestCapture returns the capture of a run that was taken closest to a time, or nil.
func findNearestCapture(
	captures []history.ProfileSample, run int, at time.Time,
) (nearestCapture *history.ProfileSample) {
	for i, c := range captures {
		if c.Run == run && (nearestCapture == nil || c.At.Sub(at).Abs() < nearestCapture.At.Sub(at).Abs()) {
			nearestCapture = &captures[i]
		}
	}
	return nearestCapture
}

func (s *selection) addCaptures(captures []history.ProfileSample) {
	var part targetCaptures
	for _, c := range captures {
		part.captures = append(part.captures, c.Profile)
		s.extendRange(c.At.Add(-c.Duration), c.At)
	}
	s.targets = append(s.targets, part)
}

func (s *selection) extendRange(from, to time.Time) {
	if s.startTime.IsZero() || from.Before(s.startTime) {
		s.startTime = from
	}
	if to.After(s.endTime) {
		s.endTime = to
	}
}

// mergeProfiles adds the selection up. Its duration is the time profiled in all targets together, or 0 if unknown.
func (s selection) mergeProfiles() (*profiles.Profile, error) {
	sums := make([]*profiles.Profile, len(s.targets))
	for i, part := range s.targets {
		var err error
		sums[i], err = part.sumProfiles()
		if err != nil {
			return nil, err
		}
	}
	// The budget profiles some targets far more than others, which must not make them look busier.
	if totalDuration := sumDurations(sums); totalDuration > 0 && len(sums) > 1 {
		for i, p := range sums {
			sums[i] = p.ScaleValues(float64(totalDuration) / float64(len(sums)) / float64(p.Duration))
		}
	}
	return sumProfiles(sums)
}

func (s targetCaptures) sumProfiles() (*profiles.Profile, error) {
	if s.baseProfile == nil {
		return sumProfiles(s.captures)
	}
	delta, err := profiles.Diff(s.baseProfile, s.captures[0])
	if err == nil {
		delta.Duration = s.duration
	}
	return delta, err
}

func sumProfiles(parts []*profiles.Profile) (*profiles.Profile, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	mergedProfile, err := profiles.Merge(parts...)
	if err == nil {
		mergedProfile.Duration = sumDurations(parts)
	}
	return mergedProfile, err
}

// sumDurations is 0 unless every part's is known.
func sumDurations(parts []*profiles.Profile) (totalDuration time.Duration) {
	for _, p := range parts {
		if p.Duration <= 0 {
			return 0
		}
		totalDuration += p.Duration
	}
	return totalDuration
}
