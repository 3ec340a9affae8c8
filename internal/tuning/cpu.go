package tuning

import (
	"fmt"
	"math"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

var gomaxprocsKnob = agent.Knob{Name: agent.GOMAXPROCS, Type: agent.Integer}

// fitProcsToQuota suggests the GOMAXPROCS that Go 1.25 and later derive from the CPU quota.
func fitProcsToQuota(s *history.Snapshot, _ diagnosis.Finding) (diagnosis.Suggestion, bool) {
	quota, procs := getLastValue(s, history.CPUQuota), getLastValue(s, history.GOMAXPROCS)
	recommendedCores := max(2, math.Ceil(quota))
	if !(quota > 0 && procs > recommendedCores) {
		return diagnosis.Suggestion{}, false
	}
	text := fmt.Sprintf("Lower GOMAXPROCS to %.0f, to fit the quota of %s", recommendedCores, units.Cores.Format(quota))
	if s.GoVersion() != "" && !s.IsGoBefore("go1.25") {
		text += "; this Go version does so automatically if go.mod says 1.25 or later and nothing sets GOMAXPROCS"
	}
	return diagnosis.Suggestion{
		Text:     text,
		Effect:   fmt.Sprintf("%.0f threads no longer spend the quota early in each period and then stall; it adds no CPU", procs),
		Settings: []diagnosis.Setting{newSetting(s, gomaxprocsKnob, procs, recommendedCores)},
	}, true
}

// raiseProcsToAvailableCores suggests a higher GOMAXPROCS if more cores are known to be available.
func raiseProcsToAvailableCores(s *history.Snapshot, _ diagnosis.Finding) (diagnosis.Suggestion, bool) {
	procs, cores := getLastValue(s, history.GOMAXPROCS), getLastValue(s, history.NumCPU)
	if quota := math.Floor(getLastValue(s, history.CPUQuota)); isKnown(quota) {
		cores = min(quota, getValueOrDefault(cores, quota))
	} else if !areLimitsVisible(s) {
		return diagnosis.Suggestion{}, false
	}
	// A process that does not saturate its Ps is limited by the host, not by GOMAXPROCS.
	if !(cores > procs) || !(getMean(s, history.CPU) >= 0.8*procs) {
		return diagnosis.Suggestion{}, false
	}
	return diagnosis.Suggestion{
		Text: fmt.Sprintf("Raise GOMAXPROCS to %.0f, the cores that it may use", cores),
		Effect: fmt.Sprintf("up to %sx the CPU, if other processes leave those cores free",
			units.FormatNumber(cores/procs)),
		Settings: []diagnosis.Setting{newSetting(s, gomaxprocsKnob, procs, cores)},
	}, true
}

// maxCPUUtilization is the share of CPU capacity above which more concurrency only queues for the CPU.
const maxCPUUtilization = 0.85

// getCPUUtilization returns the share of its CPU capacity that the target uses, or NaN if either is unknown.
func getCPUUtilization(s *history.Snapshot) float64 {
	if capacity, ok := s.Capacity(); ok {
		return getMean(s, history.CPU) / capacity.Value
	}
	return unknown
}
