package history

import (
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
)

// Metric names a series. The name is its key in JSON.
type Metric string

// aggregation specifies how a metric's points combine over a window.
type aggregation uint8

const (
	aggregateLatest aggregation = iota
	aggregateMean
	aggregateMax
)

// descriptor defines a metric for decoding, screens, reports and JSON.
type descriptor struct {
	name Metric
	// label is the display name. shortLabel, if set, replaces it in a narrow card.
	label, shortLabel string
	unit              units.Unit
	// valueNames holds the text of sentinel values.
	valueNames  map[float64]string
	aggregation aggregation
	// sources ranks the metric's sources, best first. The default is the package's sources.
	sources []Source

	// gauge is the MetricSet value that the metric copies, and counter is the one whose rate it is.
	gauge, counter *metrics.Key
	// isSampled marks an instantaneous value that has no gauge key.
	isSampled bool
	// A nonzero quantile makes the metric a percentile of distribution.
	distribution distribution
	quantile     float64
	// setting, if set, also declares the metric's value.
	setting event.SettingName
}

var (
	descriptors       []*descriptor
	descriptorsByName = map[Metric]*descriptor{}
)

func defineMetric(d descriptor) Metric {
	descriptors = append(descriptors, &d)
	descriptorsByName[d.name] = &d
	return d.name
}

// getDescriptor returns the metric's definition, which is zero for an unknown name.
func (m Metric) getDescriptor() *descriptor {
	if d, found := descriptorsByName[m]; found {
		return d
	}
	return &descriptor{}
}

// ListMetrics lists every metric.
func ListMetrics() []Metric {
	names := make([]Metric, len(descriptors))
	for i, d := range descriptors {
		names[i] = d.name
	}
	return names
}

// findSettingMetric returns the metric whose value a setting declares, or "".
func findSettingMetric(name event.SettingName) Metric {
	index := slices.IndexFunc(descriptors, func(d *descriptor) bool { return d.setting == name })
	if index < 0 || name == "" {
		return ""
	}
	return descriptors[index].name
}

// Label returns the metric's display name.
func (m Metric) Label() string { return m.getDescriptor().label }

// ShortLabel returns the display name for a narrow card, or "" if Label has no abbreviation.
func (m Metric) ShortLabel() string { return m.getDescriptor().shortLabel }

// Unit returns the unit of the metric's values.
func (m Metric) Unit() units.Unit { return m.getDescriptor().unit }

// isDelta reports whether a cumulative source derives the metric from the difference between two samples.
func (m Metric) isDelta() bool {
	d := m.getDescriptor()
	return d.aggregation != aggregateLatest && d.gauge == nil && !d.isSampled
}
