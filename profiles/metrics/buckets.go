package metrics

import (
	"math"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// histogramSeries is one set of labels of a classic, native or vmrange histogram, in the metric's own unit.
type histogramSeries struct {
	labels metricLabels
	sum    float64
	// cumulative holds classic buckets, which count everything up to High. buckets holds the other kinds.
	cumulative, buckets []Bucket
}

func (s *histogramSeries) buildHistogram() Histogram {
	buckets := slices.Clone(s.buckets)
	slices.SortFunc(s.cumulative, compareUpperBounds)
	var previous Bucket
	for _, b := range s.cumulative {
		if b.Count >= previous.Count {
			buckets = append(buckets,
				Bucket{Low: max(0, previous.High), High: max(0, b.High), Count: b.Count - previous.Count})
			previous = b
		}
	}
	return mergeBuckets(buckets)
}

// mergeBuckets makes a histogram of buckets in any order, whose storage it reuses.
func mergeBuckets(buckets []Bucket) Histogram {
	slices.SortFunc(buckets, compareUpperBounds)
	mergedBuckets := buckets[:0]
	for _, b := range buckets {
		switch last := len(mergedBuckets) - 1; {
		case b.Count == 0 || math.IsNaN(b.High) || math.IsNaN(b.Low):
		case last >= 0 && mergedBuckets[last].High == b.High:
			mergedBuckets[last].Low, mergedBuckets[last].Count = min(mergedBuckets[last].Low, b.Low),
				mergedBuckets[last].Count+b.Count
		default:
			mergedBuckets = append(mergedBuckets, b)
		}
	}
	return mergedBuckets
}

func (s *histogramSeries) addLine(line scalarSeries) {
	if !(line.value >= 0 && line.value < math.MaxInt64) {
		return
	}
	count := uint64(line.value)
	if high, err := strconv.ParseFloat(line.labels.getValue("le"), 64); err == nil {
		s.cumulative = append(s.cumulative, Bucket{High: high, Count: count})
		return
	}
	from, to, _ := strings.Cut(line.labels.getValue("vmrange"), "...")
	low, lowErr := strconv.ParseFloat(from, 64)
	high, highErr := strconv.ParseFloat(to, 64)
	if lowErr == nil && highErr == nil {
		s.buckets = append(s.buckets, Bucket{Low: low, High: high, Count: count})
	}
}

func decodeProtobufHistogram(m *dto.Metric) *histogramSeries {
	h := m.GetHistogram()
	series := &histogramSeries{labels: m.GetLabel(), sum: h.GetSampleSum()}
	if len(h.GetPositiveDelta()) > 0 || h.GetZeroCount() > 0 {
		series.buckets = decodeNativeBuckets(h)
		return series
	}
	for _, b := range h.GetBucket() {
		series.cumulative = append(series.cumulative, Bucket{High: b.GetUpperBound(), Count: b.GetCumulativeCount()})
	}
	// Protobuf leaves the last bucket implicit.
	series.cumulative = append(series.cumulative, Bucket{High: math.Inf(1), Count: h.GetSampleCount()})
	return series
}

// coarseSchema has four buckets for each doubling. Each series of a native histogram has its own changing
// resolution, so all are reduced to this one to keep the bounds equal across series and scrapes.
const coarseSchema = 2

func decodeNativeBuckets(h *dto.Histogram) []Bucket {
	buckets := []Bucket{{High: h.GetZeroThreshold(), Count: h.GetZeroCount()}}
	schema := min(h.GetSchema(), coarseSchema)
	shift := h.GetSchema() - schema
	computeBound := func(index int32) float64 { return math.Exp2(math.Ldexp(float64(index), -int(schema))) }
	deltas := h.GetPositiveDelta()
	var index int32
	var count int64
	for _, span := range h.GetPositiveSpan() {
		index += span.GetOffset()
		for range min(int(span.GetLength()), len(deltas)) {
			count, deltas = count+deltas[0], deltas[1:]
			coarseIndex := (index-1)>>shift + 1
			buckets = append(buckets, Bucket{Low: computeBound(coarseIndex - 1), High: computeBound(coarseIndex),
				Count: uint64(max(0, count))})
			index++
		}
	}
	return buckets
}
