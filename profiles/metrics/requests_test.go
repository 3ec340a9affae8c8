package metrics

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func reduceAndParse(t *testing.T, reducer *Reducer, page string) *MetricSet {
	t.Helper()
	reducedData, err := reducer.Reduce([]byte(page), "")
	if err != nil {
		t.Fatal(err)
	}
	return mustParseMetrics(t, string(reducedData))
}

// newFastRequests returns count requests that took at most 0.1 s each.
func newFastRequests(count, secondsTotal float64, errorCount *float64) *Requests {
	return &Requests{
		Count: count, TimedCount: count, SecondsTotal: secondsTotal, Errors: errorCount,
		Latency: Histogram{{0, 0.1, uint64(count)}},
	}
}

const httpHistogram = "http_request_duration_seconds"

var requestPages = []struct {
	name, page string
	expected   *Requests
}{
	{
		"scrapes and profiles are excluded, and errors come from a counter",
		formatClassicSeries("prometheus_http_request_duration_seconds", `handler="/api/v1/query"`, 10, 0) +
			formatClassicSeries("prometheus_http_request_duration_seconds", `handler="/metrics"`, 500, 0) +
			formatClassicSeries("prometheus_http_request_duration_seconds", `handler="/debug/*subpath"`, 0, 50) +
			formatClassicSeries("prometheus_http_response_size_bytes", `handler="/api/v1/query"`, 0, 10) + `
prometheus_http_requests_total{code="503",handler="/api/v1/query"} 3
prometheus_http_requests_total{code="404",handler="/"} 9
prometheus_http_requests_total{code="500",handler="/debug/*subpath"} 4
promhttp_metric_handler_requests_in_flight 1
`,
		newFastRequests(10, 1, new(3.0)),
	},
	{
		"a request in two families counts once",
		formatClassicSeries("caddy_http_request_duration_seconds", `server="a"`, 10, 0) +
			formatClassicSeries("caddy_http_response_duration_seconds", `code="200"`, 9, 0) +
			formatClassicSeries("caddy_http_response_duration_seconds", `code="502"`, 1, 0) + `
caddy_http_requests_in_flight{server="a"} 2
caddy_admin_http_requests_total{code="404",path="/"} 900
`,
		&Requests{10, Histogram{{0, 0.1, 10}}, 1, 10, new(1.0), new(2.0), nil},
	},
	{
		"gRPC streams and client errors are excluded",
		formatClassicSeries("grpc_server_handling_seconds", `grpc_type="unary",grpc_method="Watch"`, 10, 0) +
			formatClassicSeries("grpc_server_handling_seconds", `grpc_type="bidi_stream"`, 0, 5) +
			formatClassicSeries("grpc_client_handling_seconds", `grpc_type="unary"`, 900, 0) + `
grpc_server_handled_total{grpc_code="NotFound"} 4
grpc_server_handled_total{grpc_code="DeadlineExceeded"} 2
`,
		newFastRequests(10, 1, new(2.0)),
	},
	{
		"milliseconds",
		formatClassicSeries("http_server_duration_milliseconds", `http_status_code="200"`, 4, 0),
		&Requests{4, Histogram{{0, 0.0001, 4}}, 0.001, 4, new(0.0), nil, nil},
	},
	{
		"vmrange",
		`# TYPE request_duration_seconds histogram
request_duration_seconds_bucket{path="/a",vmrange="1.000e-01...1.136e-01"} 3
request_duration_seconds_bucket{path="/b",vmrange="1.000e-01...1.136e-01"} 4
`,
		&Requests{Count: 7, TimedCount: 7, Latency: Histogram{{0.1, 0.1136, 7}}},
	},
	{
		"an unused family loses to a used one",
		formatClassicSeries(httpHistogram, `a="b"`, 0, 0) + formatClassicSeries("shop_request_seconds", `a="b"`, 5, 0),
		newFastRequests(5, 1, nil),
	},
	{
		"busy outbound families lose to the service's own",
		formatClassicSeries("stripe_api_request_duration_seconds", `code="500"`, 0, 900) +
			formatClassicSeries("acme_api_request_duration_seconds", `code="500"`, 0, 900) +
			formatClassicSeries("acme_http_request_duration_seconds", `code="500"`, 0, 900) +
			formatClassicSeries(httpHistogram, `code="200"`, 10, 0),
		newFastRequests(10, 1, new(0.0)),
	},
	{
		"a family that may be outbound loses to an idle server",
		formatClassicSeries("acme_api_request_duration_seconds", `code="500"`, 0, 900) +
			"http_requests_total{code=\"200\"} 0\n",
		&Requests{Errors: new(0.0)},
	},
	{
		"outbound families alone",
		"go_goroutines 1\n" + formatClassicSeries("db_request_duration_seconds", `a="b"`, 5, 0) +
			formatClassicSeries("stripe_api_request_duration_seconds", `code="500"`, 5, 0) +
			formatClassicSeries("shop_http_request_duration_seconds", `upstream="tax"`, 5, 0),
		nil,
	},
	{
		"HTTP and gRPC are summed",
		formatClassicSeries(httpHistogram, `code="500"`, 10, 0) +
			formatClassicSeries("grpc_server_handling_seconds", `a="b"`, 900, 0) +
			"grpc_server_handled_total{grpc_code=\"Internal\"} 2\n",
		newFastRequests(910, 2, new(12.0)),
	},
	{
		"a summary with a counter",
		`http_request_duration_seconds{quantile="0.99"} 0.2
http_request_duration_seconds_sum 5
http_request_duration_seconds_count 100
http_requests_total{code="200"} 50
http_requests_total{code="500"} 50
`,
		&Requests{Count: 100, TimedCount: 100, SecondsTotal: 5, Errors: new(50.0)},
	},
	{
		"a gRPC counter alone",
		`grpc_server_handled_total{grpc_code="OK"} 50
grpc_server_handled_total{grpc_code="Unavailable"} 50
grpc_server_started_total 100
grpc_server_msg_received_total 700
`,
		&Requests{Count: 100, Errors: new(50.0)},
	},
	{
		"a histogram and a counter with different prefixes",
		formatClassicSeries("shop_request_seconds", `a="b"`, 100, 0) +
			"http_requests_total{code=\"200\"} 60\nhttp_requests_total{code=\"500\"} 40\n",
		newFastRequests(100, 1, new(40.0)),
	},
	{
		"a histogram without a unit gives only counts",
		formatClassicSeries("http_request_duration", `code="500"`, 5, 0),
		&Requests{Count: 5, Errors: new(5.0)},
	},
	{
		"prefixes and label values that resemble excluded ones",
		formatClassicSeries("backend_http_request_duration_seconds", `route="/api/v1/metrics"`, 4, 0) +
			formatClassicSeries("backend_http_request_duration_seconds", `service="connect"`, 3, 0) +
			formatClassicSeries("backend_http_request_duration_seconds", `service="metrics"`, 3, 0),
		newFastRequests(10, 3, nil),
	},
	{
		"Connect error codes",
		formatClassicSeries("rpc_server_duration_seconds", `rpc_system="connect_rpc"`, 5, 0) +
			formatClassicSeries("rpc_server_duration_seconds", `rpc_connect_rpc_error_code="not_found"`, 2, 0) +
			formatClassicSeries("rpc_server_duration_seconds", `rpc_connect_rpc_error_code="data_loss"`, 3, 0),
		newFastRequests(10, 3, new(3.0)),
	},
	{
		"a page that a format 1 recording stores",
		`shop_http_request_seconds_bucket{vmrange="0...0.1"} 10
shop_http_request_seconds_sum 1
shop_http_requests_total{code="5xx"} 4
`,
		newFastRequests(10, 1, new(4.0)),
	},
}

func TestDecodeRequests(t *testing.T) {
	for _, testCase := range requestPages {
		if diff := cmp.Diff(testCase.expected, mustParseMetrics(t, testCase.page).Requests, ignoreRoutes,
			cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s: %s", testCase.name, diff)
		}
	}
}

func TestRequestSourceNamesUsedUnusedAndMissingFamilies(t *testing.T) {
	page := formatClassicSeries(httpHistogram, `a="b"`, 10, 0) +
		formatClassicSeries("shop_request_seconds", `a="b"`, 70, 0) +
		formatClassicSeries("checkout_seconds", `code="500"`, 3, 0)
	for _, testCase := range []struct {
		configured []string
		expected   RequestSource
		count      float64
	}{
		{nil, RequestSource{Families: httpHistogram, Alternatives: "shop_request_seconds"}, 10},
		{[]string{"checkout_seconds", httpHistogram}, RequestSource{Families: "checkout_seconds, " + httpHistogram},
			13},
		{[]string{"checkout_seconds", "typo"}, RequestSource{Families: "checkout_seconds", MissingName: "typo"}, 3},
	} {
		actual := reduceAndParse(t, &Reducer{RequestFamilies: testCase.configured}, page)
		if actual.RequestSource != testCase.expected || actual.Requests.Count != testCase.count {
			t.Errorf("configured %q: %v requests from %+v", testCase.configured, actual.Requests.Count,
				actual.RequestSource)
		}
	}
}

func TestSelectedFamilyIsStableWhileTrafficShifts(t *testing.T) {
	var reducer Reducer
	for _, step := range []struct {
		shopCount, cartCount int
		expected             string
	}{{10, 100, "cart"}, {200, 110, "cart"}, {900, 120, "cart"}, {5000, 120, "shop"}, {5000, 9000, "shop"}} {
		page := formatClassicSeries("shop_http_request_seconds", `a="b"`, step.shopCount, 0) +
			formatClassicSeries("cart_http_request_seconds", `a="b"`, step.cartCount, 0)
		actual := reduceAndParse(t, &reducer, page).RequestSource.Families
		if !strings.HasPrefix(actual, step.expected) {
			t.Errorf("%+v: selected %s", step, actual)
		}
	}
}

func TestQuantileOfSummedHistogramsBoundsObservation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var observations []float64
		var buckets []Bucket
		for range 1 + random.IntN(60) {
			value, width := random.Float64()*100, []float64{3, 25}[random.IntN(2)]
			low := math.Floor(value/width) * width
			observations = append(observations, value)
			buckets = append(buckets, Bucket{low, low + width, 1})
		}
		slices.Sort(observations)
		median := observations[(len(observations)-1)/2]
		bounds, _ := mergeBuckets(buckets).Quantile(0.5)
		if median < bounds.Low || median > bounds.High {
			t.Fatalf("median %v is outside %+v", median, bounds)
		}
	}
}
