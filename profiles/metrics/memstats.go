package metrics

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MemStatsHeading starts the trailer of a heap profile in text form.
const MemStatsHeading = "# runtime.MemStats"

// memStats is the subset of runtime.MemStats that MetricSet uses.
type memStats struct {
	TotalAlloc, Sys, HeapAlloc, HeapIdle, HeapInuse, HeapReleased, StackInuse float64
	NextGC, LastGC, NumGC, NumForcedGC, GCCPUFraction                         float64
	PauseNs                                                                   []time.Duration
}

// ParseMemStats reads the trailer of heap?debug=1, with or without the records before it.
func ParseMemStats(body []byte) (*MetricSet, error) {
	_, trailer, found := bytes.Cut(body, []byte(MemStatsHeading))
	if !found {
		return nil, errors.New("heap profile has no runtime.MemStats trailer")
	}
	var m memStats
	missing := map[string]*float64{
		"TotalAlloc": &m.TotalAlloc, "Sys": &m.Sys, "HeapAlloc": &m.HeapAlloc, "HeapIdle": &m.HeapIdle,
		"HeapInuse": &m.HeapInuse, "HeapReleased": &m.HeapReleased, "Stack": &m.StackInuse, "NextGC": &m.NextGC,
		"LastGC": &m.LastGC, "NumGC": &m.NumGC, "NumForcedGC": &m.NumForcedGC, "GCCPUFraction": &m.GCCPUFraction,
	}
	for line := range strings.Lines(string(trailer)) {
		name, value, _ := strings.Cut(strings.Trim(line, "# \r\n"), " = ")
		if name == "PauseNs" {
			if err := json.Unmarshal([]byte(strings.ReplaceAll(value, " ", ",")), &m.PauseNs); err != nil {
				return nil, fmt.Errorf("parse MemStats.PauseNs: %w", err)
			}
		} else if field := missing[name]; field != nil {
			inUse, _, _ := strings.Cut(value, " / ")
			if v, err := strconv.ParseFloat(inUse, 64); err == nil {
				*field = v
				delete(missing, name)
			}
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("runtime.MemStats trailer is missing %d fields", len(missing))
	}
	return m.buildMetricSet(), nil
}

// ParseExpvar reads the "memstats" member of /debug/vars.
func ParseExpvar(body []byte) (*MetricSet, error) {
	var page struct{ MemStats memStats }
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, fmt.Errorf("parse expvar page: %w", err)
	}
	if page.MemStats.Sys == 0 {
		return nil, errors.New("expvar page has no memstats field")
	}
	return page.MemStats.buildMetricSet(), nil
}

func (m memStats) buildMetricSet() *MetricSet {
	set := &MetricSet{Values: map[Key]float64{
		AllocBytesTotal: m.TotalAlloc, SysBytes: m.Sys, HeapAlloc: m.HeapAlloc, HeapIdle: m.HeapIdle,
		HeapInUse: m.HeapInuse, HeapReleased: m.HeapReleased, StackBytes: m.StackInuse, HeapGoal: m.NextGC,
		GCCyclesTotal: m.NumGC, ForcedGCCyclesTotal: m.NumForcedGC, GCCPUFraction: m.GCCPUFraction,
	}}
	if m.NumGC > 0 {
		set.Values[LastGC] = m.LastGC / 1e9
	}
	// The ring buffer holds GC cycle n at index n-1.
	for n := int(uint32(m.NumGC)); n > 0 && len(set.RecentPauses) < len(m.PauseNs); n-- {
		set.RecentPauses = append(set.RecentPauses, m.PauseNs[(n-1)%len(m.PauseNs)])
	}
	return set
}
