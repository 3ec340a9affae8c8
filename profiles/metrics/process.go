package metrics

import (
	"encoding/json"
	"fmt"

	"github.com/workbench/workbench/probes/agent"
)

// ProcessSample is what /proc and the executable say of a local process. Its JSON form is recorded.
type ProcessSample struct {
	Build   agent.Build   `json:"build"`
	Process agent.Process `json:"process"`
	Cgroup  *agent.Cgroup `json:"cgroup,omitempty"`
	Threads int           `json:"threads,omitempty"`
	// NumCPU counts the CPUs in the process's affinity mask.
	NumCPU int `json:"num_cpu,omitempty"`
}

// ParseProcessSample decodes a ProcessSample.
func ParseProcessSample(body []byte) (*MetricSet, error) {
	var sample ProcessSample
	if err := json.Unmarshal(body, &sample); err != nil {
		return nil, fmt.Errorf("decode process sample: %w", err)
	}
	set := &MetricSet{GoVersion: sample.Build.GoVersion, Values: map[Key]float64{}}
	set.setIfPositive(Threads, float64(sample.Threads))
	set.setIfPositive(NumCPU, float64(sample.NumCPU))
	set.setSystemValues(sample.Process, sample.Cgroup)
	// The kernel counts in ticks of 10 ms, so 0 is a measurement.
	set.Values[CPUSecondsTotal] = sample.Process.CPUSeconds
	return set, nil
}

// setSystemValues sets what the operating system reports. cgroup may be nil.
func (set *MetricSet) setSystemValues(process agent.Process, cgroup *agent.Cgroup) {
	set.setIfPositive(CPUSecondsTotal, process.CPUSeconds)
	set.setIfPositive(ResidentBytes, float64(process.ResidentBytes))
	set.setIfPositive(OpenFDs, float64(process.OpenFDs))
	set.setIfPositive(MaxFDs, float64(process.MaxFDs))
	if cgroup == nil {
		return
	}
	set.setIfPositive(CPUQuota, cgroup.CPUQuota)
	set.setIfPositive(ContainerMemoryLimit, float64(cgroup.MemoryLimit))
	set.setIfPositive(ContainerMemoryUsed, float64(cgroup.MemoryUsed))
	if cgroup.Throttling != nil {
		set.Values[ThrottlePeriodsTotal] = float64(cgroup.Throttling.Periods)
		set.Values[ThrottledPeriodsTotal] = float64(cgroup.Throttling.ThrottledPeriods)
	}
}

func (set *MetricSet) setIfPositive(key Key, value float64) {
	if value > 0 {
		set.Values[key] = value
	}
}
