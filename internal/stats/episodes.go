package stats

import "time"

// Episode is a run of consecutive points at or above a threshold.
type Episode struct {
	// Start and End lie midway between the run's outer points and their neighbours.
	Start, End time.Time
	// First and Last index the points.
	First, Last int
	Peak        float64
}

// FindEpisodes returns the runs of points at or above threshold, oldest first.
func FindEpisodes(points []Point, threshold float64) []Episode {
	getMidpoint := func(i, j int) time.Time {
		i, j = max(i, 0), min(j, len(points)-1)
		return points[i].At.Add(points[j].At.Sub(points[i].At) / 2)
	}
	var episodes []Episode
	for i, point := range points {
		if point.Value < threshold {
			continue
		}
		if len(episodes) == 0 || episodes[len(episodes)-1].Last != i-1 {
			episodes = append(episodes, Episode{Start: getMidpoint(i-1, i), First: i})
		}
		episode := &episodes[len(episodes)-1]
		episode.End, episode.Last, episode.Peak = getMidpoint(i, i+1), i, max(episode.Peak, point.Value)
	}
	return episodes
}

// Recurrence describes a condition that comes and goes.
type Recurrence struct {
	Count int
	// Period is the typical time from one start to the next. It is 0 if the sampling is too sparse to support it.
	Period time.Duration
	// Share is the fraction of the time, over whole periods, for which the condition held.
	Share float64
}

// MeasureRecurrence summarizes two or more episodes of points.
func MeasureRecurrence(points []Point, episodes []Episode) Recurrence {
	var gaps []float64
	var activeDuration time.Duration
	for i, episode := range episodes[:len(episodes)-1] {
		gaps = append(gaps, episodes[i+1].Start.Sub(episode.Start).Seconds())
		activeDuration += episode.End.Sub(episode.Start)
	}
	first, last := episodes[0], episodes[len(episodes)-1]
	recurrence := Recurrence{Count: len(episodes),
		Share: activeDuration.Seconds() / last.Start.Sub(first.Start).Seconds()}
	// An episode that is shorter than the sampling interval can be missed, which would multiply the period.
	interval := points[last.First].At.Sub(points[first.First].At) / time.Duration(last.First-first.First)
	if activeDuration/time.Duration(len(gaps)) >= interval {
		recurrence.Period = time.Duration(Median(gaps) * float64(time.Second))
	}
	return recurrence
}
