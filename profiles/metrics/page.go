package metrics

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// metricsPage holds the relevant series of a Prometheus page, independent of its encoding.
type metricsPage struct {
	scalars    map[string][]scalarSeries
	histograms map[string][]*histogramSeries
	// configuredFamilies are the request families that the user selected, if any.
	configuredFamilies []string
}

type scalarSeries struct {
	labels metricLabels
	value  float64
}

type metricLabels []*dto.LabelPair

// getValue returns the value of the first of these labels that the series has.
func (l metricLabels) getValue(names ...string) string {
	for _, name := range names {
		for _, label := range l {
			if label.GetName() == name {
				return label.GetValue()
			}
		}
	}
	return ""
}

// buildKey returns a key that is equal for all lines of one histogram series.
func (l metricLabels) buildKey() string {
	var pairs []string
	for _, label := range l {
		if name := label.GetName(); name != "le" && name != "vmrange" {
			pairs = append(pairs, name+"="+label.GetValue())
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, "\xff")
}

func readMetricsPage(body []byte, contentType string, configuredFamilies []string) (*metricsPage, error) {
	page := &metricsPage{scalars: map[string][]scalarSeries{}, histograms: map[string][]*histogramSeries{}}
	page.configuredFamilies = configuredFamilies
	readBody := page.readText
	if expfmt.ResponseFormat(http.Header{"Content-Type": {contentType}}).FormatType() == expfmt.TypeProtoDelim {
		readBody = page.readProtobuf
	}
	if err := readBody(body); err != nil {
		return nil, fmt.Errorf("parse Prometheus metrics: %w", err)
	}
	return page, nil
}

// isRelevant reports whether a metric may be decoded into a MetricSet.
func (p *metricsPage) isRelevant(name string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.ContainsFunc([]string{"go_", "process_", reducedPrefix}, hasPrefix) ||
		rankName(name) > notInbound ||
		slices.ContainsFunc(p.configuredFamilies, func(family string) bool {
			return hasPrefix(cmp.Or(getNameStem(family), family))
		})
}

func (p *metricsPage) readProtobuf(body []byte) error {
	format := expfmt.NewFormat(expfmt.TypeProtoDelim).WithEscapingScheme(model.NoEscaping)
	for decoder := expfmt.NewDecoder(bytes.NewReader(body), format); ; {
		var family dto.MetricFamily
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := strings.ReplaceAll(family.GetName(), ".", "_")
		if p.isRelevant(name) {
			for _, metric := range family.GetMetric() {
				p.addMetric(name, metric)
			}
		}
	}
}

func (p *metricsPage) addMetric(name string, m *dto.Metric) {
	for _, label := range m.GetLabel() {
		if strings.Contains(label.GetName(), ".") {
			label.Name = new(strings.ReplaceAll(label.GetName(), ".", "_"))
		}
	}
	addScalar := func(name string, value float64) {
		p.scalars[name] = append(p.scalars[name], scalarSeries{m.GetLabel(), value})
	}
	switch {
	case m.Histogram != nil:
		p.histograms[name] = append(p.histograms[name], decodeProtobufHistogram(m))
	case m.Summary != nil:
		addScalar(name+"_count", float64(m.GetSummary().GetSampleCount()))
		addScalar(name+"_sum", m.GetSummary().GetSampleSum())
	case m.Counter != nil:
		addScalar(name, m.GetCounter().GetValue())
	case m.Gauge != nil:
		addScalar(name, m.GetGauge().GetValue())
	case m.Untyped != nil:
		addScalar(name, m.GetUntyped().GetValue())
	}
}

// readText parses each line as an untyped sample, since TYPE lines are optional and a typed histogram cannot
// represent VictoriaMetrics's buckets.
func (p *metricsPage) readText(body []byte) error {
	byKey := map[string]*histogramSeries{}
	for lines := range p.batchRelevantLines(body) {
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(lines)
		if err != nil {
			return err
		}
		for name, family := range families {
			for _, metric := range family.GetMetric() {
				p.addLine(name, metric, byKey)
			}
		}
	}
	for family := range p.histograms {
		for _, sum := range p.scalars[family+"_sum"] {
			if series := byKey[family+" "+sum.labels.buildKey()]; series != nil {
				series.sum = sum.value
			}
		}
	}
	return nil
}

func (p *metricsPage) addLine(name string, m *dto.Metric, byKey map[string]*histogramSeries) {
	family, isBucket := strings.CutSuffix(name, "_bucket")
	if !isBucket {
		p.addMetric(name, m)
		return
	}
	line := scalarSeries{m.GetLabel(), m.GetUntyped().GetValue()}
	key := family + " " + line.labels.buildKey()
	if byKey[key] == nil {
		byKey[key] = &histogramSeries{labels: line.labels}
		p.histograms[family] = append(p.histograms[family], byKey[key])
	}
	byKey[key].addLine(line)
}

// batchRelevantLines yields the relevant lines in batches, because a parsed line takes ten times the memory of its
// text.
func (p *metricsPage) batchRelevantLines(body []byte) iter.Seq[io.Reader] {
	const batchSize = 256 << 10
	return func(yield func(io.Reader) bool) {
		var batch bytes.Buffer
		var name string
		var isRelevant bool
		for line := range bytes.Lines(body) {
			line = bytes.TrimSpace(line)
			end := bytes.IndexAny(line, "{ \t")
			if end <= 0 || line[0] == '#' {
				continue
			}
			if string(line[:end]) != name {
				name = string(line[:end])
				isRelevant = p.isRelevant(name)
			}
			if isRelevant {
				batch.Write(line)
				batch.WriteByte('\n')
			}
			if batch.Len() >= batchSize && !yield(&batch) {
				return
			}
		}
		yield(&batch)
	}
}
