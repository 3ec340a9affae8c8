package history

import (
	"math"
	"time"

	"github.com/workbench/workbench/profiles/metrics"
)

// Certainty specifies how a point's value relates to the true value.
type Certainty uint8

// The certainties.
const (
	Exact    Certainty = iota
	Inferred           // estimated from samples or a model
	Between            // somewhere from Low to Value
	AtLeast
)

// Point is one measurement.
type Point struct {
	At time.Time
	// Span is the time before At that the point covers. Time that no point covers is a gap.
	Span  time.Duration
	Value float64
	// Low is set when Certainty is Between.
	Low float64
	// Samples is the number of observations behind a percentile or a profile's value.
	Samples int32
	// peakAboveMean is the difference between a downsampled point's value and the mean of the points that it
	// replaced.
	peakAboveMean float32
	Run           uint16
	Certainty     Certainty
}

// Timestamp returns At.
func (p Point) Timestamp() time.Time { return p.At }

func (p Point) getMean() float64 { return p.Value - float64(p.peakAboveMean) }

// getWeight returns Span in seconds, with a minimum for a run's first point, whose Span is 0.
func (p Point) getWeight() float64 { return max(p.Span, 100*time.Millisecond).Seconds() }

// LowerBound returns the value's lower bound.
func (p Point) LowerBound() float64 {
	if p.Certainty == Between {
		return p.Low
	}
	return p.Value
}

// mergePoints merges two points into one that spans both and has the higher value.
func mergePoints(earlier, later Point) Point {
	mergedPoint := later
	if earlier.Value > later.Value {
		mergedPoint = earlier
	}
	mean := (earlier.getMean()*earlier.getWeight() + later.getMean()*later.getWeight()) / (earlier.getWeight() +
		later.getWeight())
	mergedPoint.peakAboveMean = float32(mergedPoint.Value - mean)
	mergedPoint.Samples = int32(min(int64(earlier.Samples)+int64(later.Samples), math.MaxInt32))
	mergedPoint.At, mergedPoint.Span = later.At, later.At.Sub(earlier.At)+earlier.Span
	return mergedPoint
}

// Stamp is a sample's time, and the number of the process that it came from.
type Stamp struct {
	At  time.Time
	Run int
}

// Timestamp returns At.
func (s Stamp) Timestamp() time.Time { return s.At }

// Series is a metric's points from one source, oldest first. It must not be changed.
type Series struct {
	Metric Metric
	Source Source
	Points []Point
}

// Reading is a point with its metric, source and staleness.
type Reading struct {
	Point
	Metric Metric
	Source Source
	// Stale is true if the value is too old or from an earlier run. Diagnosis must not use it.
	Stale bool
}

// String formats the value with its certainty: "4 ms", "under 100 ms", "~9 MiB".
func (r Reading) String() string {
	unit := r.Metric.Unit()
	valueName, isSentinel := r.Metric.getDescriptor().valueNames[r.Value]
	switch {
	case isSentinel:
		return valueName
	case r.Certainty == Inferred:
		return "~" + unit.Format(r.Value)
	case r.Certainty == AtLeast:
		return "≥" + unit.Format(r.Value)
	case r.Certainty == Between && r.Low <= 0:
		return "under " + unit.Format(r.Value)
	case r.Certainty == Between:
		return unit.Format(r.Low) + " to " + unit.Format(r.Value)
	}
	return unit.Format(r.Value)
}

// maxNarrowBucketRatio is the widest ratio of bounds that is shown as one number, its upper bound. The runtime's
// own buckets are this wide.
const maxNarrowBucketRatio = 1.26

func newQuantilePoint(h metrics.Histogram, q float64) (Point, bool) {
	bucket, ok := h.Quantile(q)
	point := Point{Value: bucket.High, Samples: int32(min(h.Total(), math.MaxInt32))}
	switch {
	case math.IsInf(bucket.High, 1):
		point.Value, point.Certainty = max(0, bucket.Low), AtLeast
	case bucket.High > bucket.Low*maxNarrowBucketRatio:
		point.Low, point.Certainty = max(0, bucket.Low), Between
	}
	return point, ok
}
