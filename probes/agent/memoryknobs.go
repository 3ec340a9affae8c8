package agent

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
)

const (
	mebibyte = 1 << 20
	// minHeap is the runtime's smallest heap goal at GOGC=100.
	minHeap = 4 * mebibyte
	// minGrowth is the minimum heap growth between GC cycles, as a fraction of the live heap. It is also the lowest
	// GOGC, at which the GC costs ten times its default.
	minGrowth = 0.1
	// maxMemoryFraction leaves a twentieth of the container for the limit's softness and the kernel.
	maxMemoryFraction = 0.95
)

func newGOGCControl() *control {
	return &control{
		Knob: Knob{Name: GOGC, Type: Integer, AllowsOff: true,
			Help: "heap growth between GC cycles, in percent of the live heap"},
		get: wrapGetter(func() float64 { return readSetting(gogcMetric) }),
		set: wrapSetter(func(v float64) {
			if v == disabledValue {
				v = -1
			}
			debug.SetGCPercent(int(v))
		}),
		bounds: newFixedBounds(100*minGrowth, 10000),
		check:  func(_ float64, proposedContext checkContext) error { return checkPeak(proposedContext) },
	}
}

func newMemoryLimitControl() *control {
	return &control{
		Knob: Knob{Name: GOMEMLIMIT, Type: Bytes, AllowsOff: true, Help: "soft limit on the Go runtime's memory"},
		get:  wrapGetter(func() float64 { return readSetting(memoryLimitMetric) }),
		set: wrapSetter(func(v float64) {
			limit := int64(math.MaxInt64)
			if v < math.MaxInt64 {
				limit = int64(v)
			}
			debug.SetMemoryLimit(limit)
		}),
		bounds: func(now *Report, _ float64) (float64, float64) {
			if maximum := measureMemory(now).capacity; maximum != disabledValue {
				return 2 * minHeap, math.Floor(maximum/mebibyte) * mebibyte
			}
			return 2 * minHeap, 1 << 42
		},
		check: func(to float64, proposedContext checkContext) error {
			if err := checkThrash(to, proposedContext); err != nil {
				return err
			}
			return checkPeak(proposedContext)
		},
	}
}

// readSetting reads GOGC or GOMEMLIMIT without setting it.
func readSetting(metric string) float64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	if v := sample[0].Value.Uint64(); v < math.MaxInt64 {
		return float64(v)
	}
	return disabledValue
}

// memoryModel is the GC's cost model, from https://go.dev/doc/gc-guide.
type memoryModel struct {
	liveBytes, roots float64
	overhead         float64 // runtime memory that holds no objects and cannot be released
	nonRuntime       float64 // resident outside the runtime, such as cgo's
	capacity         float64 // the container's memory, or else the machine's
}

func measureMemory(now *Report) memoryModel {
	m := now.Runtime.Metrics
	mappedBytes := m[totalMemoryMetric] - m[heapReleasedMetric]
	model := memoryModel{
		liveBytes:  m[liveHeapMetric],
		roots:      m[scanStackMetric] + m[scanGlobalsMetric],
		overhead:   mappedBytes - m[heapFreeMetric] - m[heapObjectsMetric],
		nonRuntime: max(0, float64(now.Process.ResidentBytes)-mappedBytes),
		capacity:   disabledValue,
	}
	if model.liveBytes == 0 { // nothing has been collected yet, so all of it may be live
		model.liveBytes = m[heapObjectsMetric]
	}
	if now.Process.MachineMemory > 0 {
		model.capacity = float64(now.Process.MachineMemory)
	}
	if now.Cgroup != nil && now.Cgroup.MemoryLimit > 0 {
		model.capacity = min(model.capacity, float64(now.Cgroup.MemoryLimit))
	}
	return model
}

func (m memoryModel) predictPeak(gogc, limit float64) float64 {
	goal := max(m.liveBytes+(m.liveBytes+m.roots)*gogc/100, minHeap*gogc/100)
	return min(m.overhead+goal, limit)
}

// checkThrash lets a limit rise however low it is, since that can only help.
func checkThrash(limit float64, proposedContext checkContext) error {
	m := measureMemory(proposedContext.report)
	minLimit := m.overhead + m.liveBytes + max(m.liveBytes*minGrowth, minHeap)
	if limit < minLimit && limit < proposedContext.controls[GOMEMLIMIT].value {
		return fmt.Errorf("would make the GC thrash: with %s of live heap the runtime needs at least %s",
			formatMebibytes(m.liveBytes), formatMebibytes(minLimit))
	}
	return nil
}

// checkPeak evaluates GOGC and GOMEMLIMIT together, in every combination that an expiry could leave.
func checkPeak(proposedContext checkContext) error {
	m := measureMemory(proposedContext.report)
	currentPeak := m.predictPeak(proposedContext.controls[GOGC].value, proposedContext.controls[GOMEMLIMIT].value)
	for i, gogc := range proposedContext.listPossibleValues(GOGC) {
		for j, limit := range proposedContext.listPossibleValues(GOMEMLIMIT) {
			err := m.checkCapacity(m.predictPeak(gogc, limit), currentPeak)
			switch {
			case err != nil && i+j > 0:
				return fmt.Errorf("%w, once the active gogc or gomemlimit trial ends; set both in one change", err)
			case err != nil:
				return err
			}
		}
	}
	return nil
}

func (m memoryModel) checkCapacity(peak, currentPeak float64) error {
	switch {
	case peak <= currentPeak:
		return nil
	case peak == disabledValue:
		return errors.New("would run out of memory: with both gogc and gomemlimit off the GC never runs")
	case peak > maxMemoryFraction*m.capacity || peak+m.nonRuntime > m.capacity:
		return fmt.Errorf("would run out of memory: %s of live heap would grow the process to %s, of %s available",
			formatMebibytes(m.liveBytes), formatMebibytes(peak+m.nonRuntime), formatMebibytes(m.capacity))
	}
	return nil
}

func formatMebibytes(bytes float64) string { return fmt.Sprintf("%.0f MiB", math.Ceil(bytes/mebibyte)) }
