package monitor

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/workbench/workbench/probes"
)

func TestSlotScheduleIsBoundedAndFair(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		replicas := make([]replica, maxUnscheduledFleetSize+1+random.IntN(192))
		faulty := []float64{0, 0.02, 1}[seed%3]
		for i := range replicas {
			replicas[i] = replica{name: fmt.Sprint(i), isResponding: random.IntN(10) > 0,
				hasFindings: random.Float64() < faulty}
		}
		replicas[0] = replica{name: "on screen", isResponding: true, isSelected: true}
		replicas[len(replicas)-1] = replica{name: "outlier", isResponding: true, isOutlier: true}

		var r slotSchedule
		start, profiledCount := time.Unix(1e9, 0), map[string]time.Duration{}
		for elapsed := updateInterval; elapsed < 3*time.Minute; elapsed += updateInterval {
			r = r.advanceSlots(start.Add(elapsed), replicas)
			busyCount := 0
			for _, replica := range replicas {
				mode := r.getMode(replica.name, len(replicas))
				if mode != probes.CheapOnly {
					busyCount, profiledCount[replica.name] = busyCount+1, elapsed
				}
				last, wasProfiled := profiledCount[replica.name]
				switch {
				case !replica.isResponding && wasProfiled:
					t.Fatalf("seed %d: an unresponsive replica got a slot", seed)
				case (replica.isSelected || replica.isOutlier) && mode != probes.Continuous:
					t.Fatalf("seed %d: %s is not sampled continuously", seed, replica.name)
				case replica.isResponding &&
					(!wasProfiled && elapsed > 4*slotDuration || elapsed-last > 80*time.Second):
					t.Fatalf("seed %d: at %v, replica %s of %d was last seen at %v", seed, elapsed, replica.name,
						len(replicas), last)
				}
			}
			if elapsed > 5*slotDuration && busyCount > maxContinuousReplicas+laterRoundSlots {
				t.Fatalf("seed %d: %d replicas get expensive probes at %v", seed, busyCount, elapsed)
			}
		}
	}
}

func TestBriefOutlierKeepsFirstSlot(t *testing.T) {
	replicas := make([]replica, 3*laterRoundSlots)
	for i := range replicas {
		replicas[i] = replica{name: fmt.Sprint(i), isResponding: true, needsSamples: true, isOutlier: i == 0}
	}
	start := time.Unix(1e9, 0)
	r := slotSchedule{}.advanceSlots(start, replicas)
	replicas[0].isOutlier = false
	if actual := r.advanceSlots(start.Add(updateInterval), replicas).getMode("0",
		len(replicas)); actual != probes.InSlot {
		t.Errorf("mode = %v, expected InSlot", actual)
	}
}
