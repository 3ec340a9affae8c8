package metrics

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var ignoreRoutes = cmpopts.IgnoreFields(Requests{}, "Routes")

// reduceRoutes returns the routes of a page as a recording has them, each as "name count/errors".
func reduceRoutes(t *testing.T, page string) (routes []string) {
	t.Helper()
	for _, route := range reduceAndParse(t, new(Reducer), page).Requests.Routes {
		text := fmt.Sprint(route.Name, " ", route.Count)
		if route.Errors != nil {
			text += fmt.Sprint("/", *route.Errors)
		}
		routes = append(routes, text)
	}
	return routes
}

func TestRouteNames(t *testing.T) {
	const otel, grpc = "http_server_request_duration_seconds", "grpc_server_handling_seconds"
	for name, testCase := range map[string]struct {
		page     string
		expected []string
	}{
		"promhttp": {
			formatClassicSeries(httpHistogram, `handler="/orders",method="get",code="200"`, 9, 0) +
				formatClassicSeries(httpHistogram, `handler="/orders",method="get",code="503"`, 0, 1) +
				formatClassicSeries(httpHistogram, `handler="/orders",method="post",code="201"`, 4, 0) +
				formatClassicSeries(httpHistogram, `handler="/unused",method="get",code="200"`, 0, 0),
			[]string{"GET /orders 10/1", "POST /orders 4/0"},
		},
		"OpenTelemetry": {
			formatClassicSeries(otel,
				`http_route="/orders/{id}",http_request_method="GET",http_response_status_code="500"`, 2, 0) +
				formatClassicSeries(otel,
					`http_route="GET /users/:name",http_request_method="GET",http_response_status_code="200"`, 3, 0),
			[]string{"GET /orders/{id} 2/2", "GET /users/:name 3/0"},
		},
		"gRPC with errors in a counter": {
			formatClassicSeries(grpc, `grpc_service="shop.v1.Orders",grpc_method="ListV2"`, 10, 0) +
				`grpc_server_handled_total{grpc_service="shop.v1.Orders",grpc_method="ListV2",grpc_code="Internal"} 2` +
				"\n",
			[]string{"shop.v1.Orders/ListV2 10/2"},
		},
		"only one family has the method": {
			formatClassicSeries(httpHistogram, `handler="/orders"`, 10, 0) +
				`http_requests_total{handler="/orders",method="get",code="500"} 10` + "\n",
			[]string{"/orders 10/10"},
		},
		"identifiers in raw paths": {
			formatClassicSeries(httpHistogram, `path="/api/v1/users/8812/orders?token=abc"`, 1, 0) +
				formatClassicSeries(httpHistogram, `path="/api/v1/users/ada@example.com/orders"`, 1, 0) +
				formatClassicSeries(httpHistogram, `path="/api/v1/users/3f2b8c1e-9d4a-4c6b-8e2f-1a7d5c9b0e34/orders"`,
					1, 0) +
				formatClassicSeries(httpHistogram, `path="/api/v1/query_range"`, 1, 0),
			[]string{"/api/v1/query_range 1", "/api/v1/users/{id}/orders 3"},
		},
	} {
		if diff := cmp.Diff(testCase.expected, reduceRoutes(t, testCase.page)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func formatRandomWord(random *rand.Rand) string {
	var word strings.Builder
	for range 8 {
		word.WriteByte(byte('a' + random.IntN(26)))
	}
	return word.String()
}

func TestManyValuesOfASegmentAreOneRoute(t *testing.T) {
	random, page := rand.New(rand.NewPCG(1, 2)), ""
	for range maxRawPathSiblings + 1 {
		page += formatClassicSeries(httpHistogram, `path="/users/`+formatRandomWord(random)+`/orders"`, 1, 0)
	}
	if routes := reduceRoutes(t, page); !slices.Equal(routes, []string{"/users/{id}/orders 9"}) {
		t.Errorf("routes %q, expected user names to be replaced", routes)
	}
}

func TestRouteLimitKeepsTheBusiest(t *testing.T) {
	random, page := rand.New(rand.NewPCG(1, 2)), formatClassicSeries(httpHistogram, `handler="zulu"`, 900, 0)
	for range 3 * maxRoutes {
		page += formatClassicSeries(httpHistogram, `handler="`+formatRandomWord(random)+`"`, 1, 0)
	}
	if routes := reduceRoutes(t, page); len(routes) != maxRoutes || !slices.Contains(routes, "zulu 900") {
		t.Errorf("%d routes %q, expected %d with zulu", len(routes), routes, maxRoutes)
	}
}
