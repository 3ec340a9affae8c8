package metrics

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/workbench/workbench/profiles"
)

func mustParseMetrics(t *testing.T, page string) *MetricSet {
	t.Helper()
	set, err := ParsePrometheus([]byte(page), "text/plain")
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// formatClassicSeries has fast observations under 0.1 and slow ones above it.
func formatClassicSeries(family, labels string, fastCount, slowCount int) string {
	return fmt.Sprintf("%[1]s_bucket{%[2]s,le=\"0.1\"} %[3]d\n%[1]s_bucket{%[2]s,le=\"+Inf\"} %[4]d\n%[1]s_sum{%[2]s} 1\n%[1]s_count{%[2]s} %[4]d\n",
		family, labels, fastCount, fastCount+slowCount)
}

const runtimePage = `# HELP go_goroutines Number of goroutines.
# TYPE go_goroutines gauge
go_goroutines 42
go_info{version="go1.26.8"} 1
go_gc_duration_seconds{quantile="1"} 0.002
go_gc_duration_seconds_sum 0.5
go_gc_duration_seconds_count 7
go_gc_gogc_percent 1.8446744073709552e+19
go_memlimit_bytes 0
go_gomaxprocs 4
go_memstats_gc_cpu_fraction 0
process_cpu_seconds_total NaN
go_sched_goroutines_runnable_goroutines 3
go_sched_goroutines_running_goroutines 2
go_sched_latencies_seconds_bucket{le="-5e-324"} 0
go_sched_latencies_seconds_bucket{le="0.001"} 90
go_sched_latencies_seconds_bucket{le="+Inf"} 100
go_sched_latencies_seconds_sum NaN
go_sql_max_open_connections{db_name="or\"ders"} 2
go_sql_wait_count_total{db_name="or\"ders"} 900
tenant_orders_total{tenant="globex"} 3
`

func TestRuntimeMetrics(t *testing.T) {
	expected := &MetricSet{
		GoVersion: "go1.26.8",
		Values: map[Key]float64{
			Goroutines: 42, GCPauseSecondsTotal: 0.5, GCCyclesTotal: 7, GOGC: -1, GOMEMLIMIT: math.Inf(1),
			GOMAXPROCS: 4, RunnableGoroutines: 5,
		},
		SchedLatency: Histogram{{0, 0.001, 90}, {0.001, math.Inf(1), 10}},
		Pools:        []PoolStats{{`or"ders`, profiles.SQLPool, map[PoolStat]float64{PoolMax: 2, PoolWaitsTotal: 900}}},
	}
	for _, page := range []string{runtimePage, strings.ReplaceAll(runtimePage, "\n", "\r\n")} {
		if diff := cmp.Diff(expected, mustParseMetrics(t, page)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestReducedPageParsesEqually(t *testing.T) {
	for _, testCase := range requestPages {
		page := testCase.page + strings.Replace(runtimePage, "go_goroutines 42\n", "", 1)
		reducedData, err := new(Reducer).Reduce([]byte(page), "")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(mustParseMetrics(t, page), mustParseMetrics(t, string(reducedData)),
			cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s: %s", testCase.name, diff)
		}
		if bytes.Contains(reducedData, []byte("globex")) {
			t.Errorf("%s: labels survive:\n%s", testCase.name, reducedData)
		}
	}
}

func TestOpenTelemetryRuntimeMetrics(t *testing.T) {
	const page = `go_goroutine_count{otel_scope_name="runtime"} 42
go_memory_used_bytes{go_memory_type="other"} 900
go_memory_used_bytes{go_memory_type="stack"} 100
go_memory_limit_bytes 4096
go_memory_gc_goal_bytes 800
go_processor_limit 4
go_config_gogc_percent 200
go_schedule_duration_seconds_bucket{le="0.001"} 9
go_schedule_duration_seconds_bucket{le="+Inf"} 9
process_cpu_time_seconds_total{cpu_mode="user"} 2
process_cpu_time_seconds_total{cpu_mode="system"} 1
`
	expected := &MetricSet{SchedLatency: Histogram{{0, 0.001, 9}}, Values: map[Key]float64{
		Goroutines: 42, RuntimeBytes: 1000, StackBytes: 100, GOMEMLIMIT: 4096, HeapGoal: 800, GOMAXPROCS: 4, GOGC: 200,
		CPUSecondsTotal: 3,
	}}
	if diff := cmp.Diff(expected, reduceAndParse(t, new(Reducer), page)); diff != "" {
		t.Error(diff)
	}
}

// newNativeSeries buckets observations as client_golang does, with one span for each bucket.
func newNativeSeries(schema int32, observations []float64) *dto.Metric {
	counts := map[int32]int64{}
	for _, v := range observations {
		counts[int32(math.Ceil(math.Log2(v)*math.Exp2(float64(schema))))]++
	}
	h := &dto.Histogram{Schema: &schema, SampleCount: new(uint64(len(observations)))}
	var next int32
	var previous int64
	for index := int32(-1000); index < 1000; index++ {
		if count := counts[index]; count > 0 {
			h.PositiveSpan = append(h.PositiveSpan, &dto.BucketSpan{Offset: new(index - next), Length: new(uint32(1))})
			h.PositiveDelta = append(h.PositiveDelta, count-previous)
			next, previous = index+1, count
		}
	}
	return &dto.Metric{Histogram: h}
}

func TestNativeBucketsContainTheirObservations(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	format := expfmt.NewFormat(expfmt.TypeProtoDelim)
	for range 50 {
		family := &dto.MetricFamily{Name: new("http_request_duration_seconds"), Type: dto.MetricType_HISTOGRAM.Enum()}
		var all []float64
		for schema := int32(2); schema <= 5; schema++ {
			observations := make([]float64, 1+random.IntN(30))
			for i := range observations {
				observations[i] = math.Exp(random.NormFloat64()*3 - 3)
			}
			family.Metric, all = append(family.Metric, newNativeSeries(schema, observations)),
				append(all, observations...)
		}
		var body bytes.Buffer
		if err := expfmt.NewEncoder(&body, format).Encode(family); err != nil {
			t.Fatal(err)
		}
		set, err := ParsePrometheus(body.Bytes(), string(format))
		if err != nil {
			t.Fatal(err)
		}
		if actual := set.Requests.Latency.Total(); actual != uint64(len(all)) {
			t.Fatalf("%d observations, expected %d", actual, len(all))
		}
		for _, b := range set.Requests.Latency {
			var bucketCount uint64
			for _, v := range all {
				if v > b.Low && v <= b.High {
					bucketCount++
				}
			}
			if bucketCount != b.Count {
				t.Fatalf("%+v should count %d", b, bucketCount)
			}
		}
	}
}

func TestLongPagePreservesEveryBucket(t *testing.T) {
	var page strings.Builder
	for route := range 5000 {
		page.WriteString(formatClassicSeries("http_request_duration_seconds", fmt.Sprintf(`route="/%d"`, route), 2, 1))
	}
	expected := &Requests{
		Count: 15000, TimedCount: 15000, SecondsTotal: 5000,
		Latency: Histogram{{0, 0.1, 10000}, {0.1, math.Inf(1), 5000}},
	}
	if diff := cmp.Diff(expected, mustParseMetrics(t, page.String()).Requests, ignoreRoutes); diff != "" {
		t.Error(diff)
	}
}

func TestNonMetricPagesAreRejected(t *testing.T) {
	for _, page := range []string{"", "hello", "<html><body>go_goroutines</body></html>", "go_goroutines many\n",
		"node_load1 0.5\n"} {
		if set, err := ParsePrometheus([]byte(page), "text/plain"); err == nil {
			t.Errorf("%q read as %+v", page, set)
		}
	}
}

func FuzzReduceMetrics(f *testing.F) {
	f.Add([]byte(runtimePage), false)
	for _, testCase := range requestPages {
		f.Add([]byte(testCase.page), false)
	}
	f.Fuzz(func(t *testing.T, page []byte, isProtobuf bool) {
		contentType := ""
		if isProtobuf {
			contentType = string(expfmt.NewFormat(expfmt.TypeProtoDelim))
		}
		reducedData, err := new(Reducer).Reduce(page, contentType)
		if err != nil {
			return
		}
		if _, err := ParsePrometheus(reducedData, ReducedContentType); err != nil {
			t.Errorf("%v:\n%s", err, reducedData)
		}
	})
}

func BenchmarkReduceMetrics(b *testing.B) {
	var page bytes.Buffer
	for route := range 2000 {
		page.WriteString(formatClassicSeries("http_request_duration_seconds",
			fmt.Sprintf(`route="/r/%d",code="200"`, route), route, 3))
		page.WriteString(formatClassicSeries("cache_fill_seconds", fmt.Sprintf(`shard="%d"`, route), route, 3))
	}
	b.SetBytes(int64(page.Len()))
	for b.Loop() {
		if _, err := new(Reducer).Reduce(page.Bytes(), ""); err != nil {
			b.Fatal(err)
		}
	}
}
