package metrics

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// familyKind orders metric types by how much they report.
type familyKind uint8

const (
	counterFamily familyKind = iota
	summaryFamily
	histogramFamily
)

// requestSeries holds the requests that have one set of labels, with durations in seconds.
type requestSeries struct {
	labels       metricLabels
	count        float64
	secondsTotal float64
	latency      Histogram
}

// requestFamily is a histogram, summary or counter that counts requests.
type requestFamily struct {
	name     string
	kind     familyKind
	rank     inboundRank
	protocol protocol
	// series omits what is not service traffic, and count is the sum of the rest.
	series    []requestSeries
	count     float64
	hasStatus bool
}

// listRequestFamilies returns the page's request families in order of name.
func (p *metricsPage) listRequestFamilies() []*requestFamily {
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.scalars)), maps.Keys(p.histograms))
	slices.Sort(names)
	var families []*requestFamily
	for _, name := range slices.Compact(names) {
		family := p.readRequestFamily(name)
		if family != nil {
			families = append(families, family)
		}
	}
	return families
}

// readRequestFamily returns the family that a metric name starts, or nil if it cannot count requests.
func (p *metricsPage) readRequestFamily(name string) *requestFamily {
	summaryName, isCount := strings.CutSuffix(name, "_count")
	isConfigured := slices.Contains(p.configuredFamilies, name)
	switch {
	case p.histograms[name] != nil:
		unitsPerSecond := parseTimeUnit(name)
		if unitsPerSecond > 0 {
			return newRequestFamily(name, histogramFamily, p.readHistogramSeries(name, unitsPerSecond))
		}
		// Without a unit, only the counts are usable.
		words := splitWords(name)
		if isConfigured || slices.Contains(durationWords, words[len(words)-1]) {
			return newRequestFamily(name, counterFamily, p.readHistogramSeries(name, 1))
		}
	case isCount && p.histograms[summaryName] == nil && parseTimeUnit(summaryName) > 0:
		return newRequestFamily(summaryName, summaryFamily, p.readSummarySeries(summaryName))
	case counterPattern.MatchString(name), isConfigured && p.scalars[name+"_count"] == nil:
		return newRequestFamily(name, counterFamily, p.readCounterSeries(name))
	}
	return nil
}

func newRequestFamily(name string, kind familyKind, allSeries []requestSeries) *requestFamily {
	family := &requestFamily{name: name, kind: kind, rank: rankName(name)}
	family.protocol, _ = detectProtocol(splitWords(name))
	var hasRoute, hasPeer bool
	for _, series := range allSeries {
		_, hasStatus := series.labels.classifyStatus()
		family.hasStatus = family.hasStatus || hasStatus
		hasRoute = hasRoute || series.labels.getValue(routeLabels...) != ""
		hasPeer = hasPeer || series.labels.getValue(peerLabels...) != ""
		if series.labels.isServiceTraffic() {
			family.series = append(family.series, series)
			family.count += series.count
		}
	}
	switch {
	case family.rank == notInbound, family.rank == standardName:
	case hasRoute:
		family.rank = max(family.rank, genericName)
	case hasPeer:
		family.rank = notInbound
	}
	return family
}

func (p *metricsPage) readHistogramSeries(name string, unitsPerSecond float64) []requestSeries {
	var allSeries []requestSeries
	for _, series := range p.histograms[name] {
		latency := series.buildHistogram()
		for i := range latency {
			latency[i].Low /= unitsPerSecond
			latency[i].High /= unitsPerSecond
		}
		seconds := replaceNaN(series.sum) / unitsPerSecond
		allSeries = append(allSeries, requestSeries{series.labels, float64(latency.Total()), seconds, latency})
	}
	return allSeries
}

// readSummarySeries ignores a summary's quantiles, which cannot be summed across series or differenced over time.
func (p *metricsPage) readSummarySeries(name string) []requestSeries {
	secondsByLabels := map[string]float64{}
	for _, sum := range p.scalars[name+"_sum"] {
		secondsByLabels[sum.labels.buildKey()] = replaceNaN(sum.value) / parseTimeUnit(name)
	}
	allSeries := p.readCounterSeries(name + "_count")
	for i := range allSeries {
		allSeries[i].secondsTotal = secondsByLabels[allSeries[i].labels.buildKey()]
	}
	return allSeries
}

func (p *metricsPage) readCounterSeries(name string) []requestSeries {
	var allSeries []requestSeries
	for _, series := range p.scalars[name] {
		allSeries = append(allSeries, requestSeries{labels: series.labels, count: replaceNaN(series.value)})
	}
	return allSeries
}

func replaceNaN(value float64) float64 {
	if math.IsNaN(value) {
		return 0
	}
	return value
}

// countsSameRequests reports whether two families describe one set of requests: they share a name stem, or their
// totals agree.
func (f *requestFamily) countsSameRequests(other *requestFamily) bool {
	const tolerance = 0.05
	if getNameStem(f.name) == getNameStem(other.name) {
		return true
	}
	isSameProtocol := f.protocol == other.protocol || f.protocol == unknownProtocol || other.protocol == unknownProtocol
	return isSameProtocol && min(f.rank, other.rank) >= genericName &&
		f.count > 0 && math.Abs(f.count-other.count) <= tolerance*f.count
}
