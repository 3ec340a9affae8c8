package watch

import (
	"maps"
	"net/http"
	"runtime/metrics"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/sanitize"
)

// family builds one Prometheus metric family.
type family struct{ *dto.MetricFamily }

func newFamily(name string, metricType dto.MetricType, help string) family {
	return family{&dto.MetricFamily{Name: new("workbench_" + name), Type: &metricType, Help: &help}}
}

func (f family) addSample(value float64, labels map[string]string) family {
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	if f.GetType() == dto.MetricType_COUNTER {
		metric = &dto.Metric{Counter: &dto.Counter{Value: &value}}
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &name, Value: new(sanitize.Line(labels[name]))})
	}
	f.Metric = append(f.Metric, metric)
	return f
}

var sampleByCondition = map[bool]float64{false: 0, true: 1}

// ServeMetrics responds with the alerts and the watcher's own health, in Prometheus's text format.
func (w *Watcher) ServeMetrics(response http.ResponseWriter, _ *http.Request) {
	response.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	for _, f := range slices.Concat(w.listAlertFamilies(), w.listHealthFamilies()) {
		if len(f.Metric) > 0 {
			_, _ = expfmt.MetricFamilyToText(response, f.MetricFamily) // It fails only if the client has disconnected.
		}
	}
}

func (w *Watcher) listAlertFamilies() []family {
	firingFamily := newFamily("alert_targets", dto.MetricType_GAUGE, "Targets that a firing alert has affected.")
	pending := newFamily("pending_deliveries", dto.MetricType_GAUGE, "Events that a receiver has yet to accept.")
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.tracker.alerts {
		if a.isFiring() {
			firingFamily.addSample(float64(len(a.listTargets())), a.getLabels(w.options.Service))
		}
	}
	for _, r := range w.options.Receivers {
		count := 0
		for _, a := range w.tracker.alerts {
			count += len(a.listUndelivered(r.name))
		}
		pending.addSample(float64(count), map[string]string{"receiver": r.name})
	}
	return []family{firingFamily, pending}
}

func (w *Watcher) listHealthFamilies() []family {
	const gauge, counter = dto.MetricType_GAUGE, dto.MetricType_COUNTER
	up := newFamily("target_up", gauge, "Whether the target responds.")
	if current := w.current.Load(); current != nil {
		for _, t := range current.Targets {
			if !t.Departed() {
				up.addSample(sampleByCondition[t.Status().State == history.Live], map[string]string{"target": t.Target})
			}
		}
	}
	failingFamily := newFamily("operation_failing", gauge, "Whether the last attempt at a write or a delivery failed.")
	for operation, isFailing := range w.health.listOperations() {
		failingFamily.addSample(sampleByCondition[isFailing], map[string]string{"operation": operation})
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return []family{
		up, failingFamily,
		newFamily("incident_bytes", gauge, "Size of the saved incidents.").addSample(float64(w.archiveBytes.Load()),
			nil),
		newFamily("incidents_deleted_total", counter, "Incidents deleted to stay within the disk limit.").
			addSample(float64(w.deletedCount.Load()), nil),
		newFamily("captures_dropped_total", counter, "Captures discarded because the buffer was full.").
			addSample(float64(w.buffer.CountDropped()), nil),
		newFamily("heap_live_bytes", gauge, "The watcher's own live heap.").addSample(float64(heap[0].Value.Uint64()),
			nil),
	}
}
