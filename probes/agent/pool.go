package agent

import (
	"fmt"
	"maps"
)

// AddPool reports a pool that the agent has no helper for: pgxpool, go-redis, or a queue and its workers.
// Give it knobs with AddKnob. stats is called on every read and must return promptly.
func (a *Agent) AddPool(name string, kind PoolKind, readStats func() Stats) {
	g := new(callbackGuard)
	a.addSource(reportSource{"pool", name, func(report *Report) error {
		values, err := callGuarded(g, func() (Stats, error) { return maps.Clone(readStats()), nil })
		if err == nil {
			report.addPool(name, kind, values)
		}
		return err
	}})
}

// addKnownPool is for the pools whose stats neither hang nor panic.
func (a *Agent) addKnownPool(name string, kind PoolKind, readStats func() Stats, controls ...*control) {
	a.addSource(reportSource{"pool", name, func(report *Report) error {
		report.addPool(name, kind, readStats())
		return nil
	}}, controls...)
}

func (r *Report) addPool(name string, kind PoolKind, stats Stats) {
	maps.DeleteFunc(stats, func(_ Stat, v float64) bool { return !isFinite(v) })
	r.Pools = append(r.Pools, Pool{Name: name, Kind: kind, Stats: stats})
}

// AddGauge reports a level. read returns it with the level at which it is full, or 0 if there is none.
func (a *Agent) AddGauge(name, unit string, read func() (value, capacity float64)) {
	a.addGauge(name, func() (Gauge, error) {
		value, capacity := read()
		if !isFinite(value) || !isFinite(capacity) {
			return Gauge{}, fmt.Errorf("gauge value %v or capacity %v is not finite", value, capacity)
		}
		return Gauge{Name: name, Unit: unit, Value: value, Capacity: capacity}, nil
	})
}

// AddDisk reports the space used on the file system that holds path. As in df, the capacity excludes
// what is reserved for root.
func (a *Agent) AddDisk(name, path string) {
	a.addGauge(name, func() (Gauge, error) {
		used, availableCount, err := readDiskSpace(path)
		return Gauge{Name: name, Unit: "bytes", Value: used, Capacity: used + availableCount}, err
	})
}

func (a *Agent) addGauge(name string, read func() (Gauge, error)) {
	g := new(callbackGuard)
	a.addSource(reportSource{"gauge", name, func(report *Report) error {
		gauge, err := callGuarded(g, read)
		if err == nil {
			report.Gauges = append(report.Gauges, gauge)
		}
		return err
	}})
}
