package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
)

// Metric names a compared quantity. Its values appear in JSON reports.
type Metric string

// The metrics. Those of a profile replace those per request when requests are not counted. Their unit is the
// baseline's total, with the load estimated from the functions that did not change.
const (
	CPUPerRequest        Metric = "cpu_per_request"
	CPUOfProfile         Metric = "cpu_relative"
	AllocationPerRequest Metric = "allocation_per_request"
	AllocationOfProfile  Metric = "allocation_relative"
	Latency              Metric = "mean_latency"
	ErrorShare           Metric = "error_share"
	LiveHeap             Metric = "live_heap"
	Goroutines           Metric = "goroutines"
)

type metricSpec struct {
	label     string
	unit      units.Unit
	subject   resources.Type
	tolerance diagnosis.Threshold
	// isAbsolute reports that tolerance is a difference. Otherwise it is a fraction, and at least minDifference.
	isAbsolute    bool
	minDifference float64
	// isDecisive reports that a clear result suffices for a verdict.
	isDecisive bool
}

var metricSpecs = map[Metric]metricSpec{
	CPUPerRequest: {"CPU per request", units.Seconds, resources.CPU, diagnosis.CPUTolerance, false, 0, true},
	CPUOfProfile:  {"Relative CPU", units.Ratio, resources.CPU, diagnosis.CPUTolerance, false, 0, true},
	AllocationPerRequest: {"Allocation per request", units.Bytes, resources.Heap, diagnosis.AllocationTolerance, false,
		1 << 10, false},
	AllocationOfProfile: {"Relative allocation", units.Ratio, resources.Heap, diagnosis.AllocationTolerance, false, 0,
		false},
	Latency: {"Mean latency", units.Seconds, resources.Process, diagnosis.LatencyTolerance, false, 0.001,
		true},
	ErrorShare: {"Errors", units.Ratio, resources.Process, diagnosis.ErrorTolerance, true, 0, false},
	LiveHeap:   {"Live heap", units.Bytes, resources.Heap, diagnosis.SizeTolerance, false, 16 << 20, false},
	Goroutines: {"Goroutines", units.Count, resources.Goroutines, diagnosis.SizeTolerance, false, 50, false},
}

// Label returns the quantity's name, with its endpoint.
func (c Change) Label() string {
	if c.Endpoint == "" {
		return metricSpecs[c.Metric].label
	}
	return metricSpecs[c.Metric].label + " of " + c.Endpoint
}

// FormatDifference returns the difference and its interval, such as "+22% (+15% to +29%)".
func (c Change) FormatDifference() string {
	format := func(difference float64) string {
		if metricSpecs[c.Metric].isAbsolute || c.Base <= 0 {
			sign := "+"
			if difference < 0 {
				sign = "-"
			}
			return sign + c.Unit.Format(math.Abs(difference))
		}
		// Adding 0 turns a negative zero into a positive one.
		return fmt.Sprintf("%+.0f%%", math.Round(100*difference/c.Base)+0)
	}
	return fmt.Sprintf("%s (%s to %s)", format(c.Value-c.Base), format(c.Low), format(c.High))
}

// Regression is the kind of the finding for a change beyond its tolerance.
const Regression diagnosis.Kind = "regression"

func (c Change) newFinding(target *history.Snapshot) diagnosis.Finding {
	f := diagnosis.Finding{
		Target: target.Target, Kind: Regression, Severity: diagnosis.Warn, Since: target.StartTime(),
		LastSeen: target.At,
		Subject:  diagnosis.Subject{Type: metricSpecs[c.Metric].subject, Name: c.Label()},
		Summary: fmt.Sprintf("%s rose from %s to %s: %s", c.Label(), c.Unit.Format(c.Base), c.Unit.Format(c.Value),
			c.FormatDifference()),
		Measurements: []diagnosis.Measurement{
			{Name: "base", Value: c.Base, Unit: c.Unit}, {Name: "value", Value: c.Value, Unit: c.Unit},
		},
		Suggestions: []diagnosis.Suggestion{{
			Text: "Review what changed since the baseline, or roll back. If the change is intended, raise the threshold " +
				metricSpecs[c.Metric].tolerance.Name + " or take a new baseline.",
		}},
	}
	if c.Endpoint != "" {
		f.Endpoints = []string{c.Endpoint}
	}
	if c.Metric == CPUOfProfile || c.Metric == AllocationOfProfile {
		f.Caveat = "Requests were not counted, so a different mix of requests would look the same."
	}
	for _, function := range slices.Backward(c.Functions) {
		text := fmt.Sprintf("%s (%s) accounts for ~%s of the rise", function.ShortName(), function.Location(),
			c.Unit.Format(function.Difference))
		f.Culprit, f.Evidence = function.Frame, slices.Insert(f.Evidence, 0, diagnosis.Evidence{Text: text})
	}
	return f
}
