package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/probes"
)

// slotSchedule decides which replicas of a fleet get the expensive probes, so that our own work grows slowly with
// the fleet.
type slotSchedule map[string]slot

type slot struct {
	mode probes.SamplingMode
	// since is when the replica last began to get expensive probes.
	since time.Time
}

// replica is the schedule's input for one target.
type replica struct {
	name         string
	isResponding bool
	// isSelected means that it is on screen or under a trial.
	isSelected             bool
	isOutlier, hasFindings bool
	// needsSamples means that it has too few samples for a verdict.
	needsSamples bool
}

const (
	// maxUnscheduledFleetSize is the largest fleet in which every target is sampled continuously.
	maxUnscheduledFleetSize = 8
	// maxContinuousReplicas bounds the continuously sampled replicas, since a fault that all share needs only a few.
	maxContinuousReplicas = 6
	// A slot fits one CPU profile and enough goroutine profiles to distinguish a steady state from a burst.
	slotDuration = 3 * time.Second
	// The first round of 200 replicas fits in a 15 s check. Later rounds complete before the metrics go stale.
	firstRoundSlots, laterRoundSlots = 56, 8
)

func (r slotSchedule) getMode(name string, fleetSize int) probes.SamplingMode {
	if fleetSize <= maxUnscheduledFleetSize {
		return probes.Continuous
	}
	if s, isScheduled := r[name]; isScheduled {
		return s.mode
	}
	return probes.CheapOnly
}

// advanceSlots returns the schedule that applies from now.
func (r slotSchedule) advanceSlots(now time.Time, replicas []replica) slotSchedule {
	replicas = slices.Clone(replicas)
	slices.SortStableFunc(replicas, func(a, b replica) int {
		return cmp.Or(r.rankReplica(b)-r.rankReplica(a), r[a.name].since.Compare(r[b.name].since))
	})
	next, continuousCount, slotCount := slotSchedule{}, 0, 0
	var waitingNames []string
	for _, replica := range replicas {
		previous, isScheduled := r[replica.name]
		switch {
		case !replica.isResponding:
			next[replica.name] = slot{probes.CheapOnly, previous.since}
		case replica.isSelected, (replica.isOutlier || replica.hasFindings) && continuousCount < maxContinuousReplicas:
			next[replica.name] = slot{probes.Continuous, now}
			continuousCount++
		case previous.mode == probes.InSlot && now.Sub(previous.since) < slotDuration:
			next[replica.name] = previous
			slotCount++
		case isScheduled && previous.mode == probes.Continuous && replica.needsSamples:
			// A brief period as an outlier does not consume its first slot.
			next[replica.name], waitingNames = slot{mode: probes.CheapOnly}, append(waitingNames, replica.name)
		default:
			next[replica.name], waitingNames = slot{probes.CheapOnly, previous.since},
				append(waitingNames, replica.name)
		}
	}
	slices.SortStableFunc(waitingNames, func(a, b string) int { return next[a].since.Compare(next[b].since) })
	for _, name := range waitingNames {
		maxSlots := laterRoundSlots
		if next[name].since.IsZero() {
			maxSlots = firstRoundSlots
		}
		if slotCount < maxSlots {
			next[name] = slot{probes.InSlot, now}
			slotCount++
		}
	}
	return next
}

// rankReplica ranks replicas for continuous sampling. Among equals the incumbent wins, since trends need unbroken
// samples.
func (r slotSchedule) rankReplica(replica replica) (rank int) {
	s, isScheduled := r[replica.name]
	for _, reason := range []bool{replica.isSelected, replica.isOutlier, replica.hasFindings, isScheduled &&
		s.mode == probes.Continuous} {
		rank *= 2
		if reason {
			rank++
		}
	}
	return rank
}
