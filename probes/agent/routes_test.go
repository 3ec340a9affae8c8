//go:build go1.23

package agent

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func listRouteCounts(a *Agent) string {
	var counts []string
	for _, route := range a.Report().Requests.Routes {
		counts = append(counts, route.Name+"="+strconv.FormatUint(countSamples(route.Latency),
			10)+"/"+strconv.FormatUint(route.Errors, 10))
	}
	return strings.Join(counts, ", ")
}

func serveOrder(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

func newOrdersMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", serveOrder)
	mux.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	return mux
}

type wrappedWriter struct{ http.ResponseWriter }

func (w wrappedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestRoutesComeFromPatterns(t *testing.T) {
	a, _ := newAgent(t)
	inner := a.Middleware(newOrdersMux())
	h := a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner.ServeHTTP(wrappedWriter{w}, r.WithContext(r.Context()))
	}))
	for _, path := range []string{"/orders/1", "/orders/2", "/broken", "/unrouted"} {
		serveGet(h, path)
	}
	h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("INVENTED", "/broken", nil))
	expectEqual(t, "routes", listRouteCounts(a), "/broken=1/1, GET /broken=1/1, GET /orders/{id}=2/0")
	requests := a.Report().Requests
	expectEqual(t, "total", countSamples(requests.Latency), 5)
	hasHandler := slices.ContainsFunc(requests.Routes[2].Stack, func(f string) bool {
		return strings.HasSuffix(f, ".serveOrder")
	})
	expectEqual(t, "handler on the stack", hasHandler, true)
}

func TestRoutesComeFromHooks(t *testing.T) {
	a, _ := newAgent(t)
	serveGet(a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		SetRoute(wrappedWriter{w}, "/users/:name")
	})), "/users/ada")
	a.StartCall().Finish("/shop.Orders/List", true)
	expectEqual(t, "routes", listRouteCounts(a), "/shop.Orders/List=1/1, GET /users/:name=1/0")
	expectEqual(t, "in flight", a.Report().Requests.InFlight, 0)
}

func TestRouteCountIsBounded(t *testing.T) {
	a, _ := newAgent(t)
	for i := range 2 * maxRoutes {
		a.StartCall().Finish(strconv.Itoa(i), false)
	}
	expectEqual(t, "routes", len(a.Report().Requests.Routes), maxRoutes)
	expectEqual(t, "total", countSamples(a.Report().Requests.Latency), 2*maxRoutes)
}

func TestWriteAfterReturnReachesNoClient(t *testing.T) {
	a, _ := newAgent(t)
	var retainedWriter http.ResponseWriter
	serveGet(a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { retainedWriter = w })), "/")
	_, err := retainedWriter.Write([]byte("late"))
	expectEqual(t, "write rejected", errors.Is(err, errHandlerReturned), true)
}

func BenchmarkRoutes(b *testing.B) {
	a, _ := newAgent(b)
	request := httptest.NewRequest(http.MethodGet, "/orders/1", nil)
	request.Pattern = "GET /orders/{id}"
	for name, h := range map[string]http.Handler{"without": http.HandlerFunc(serveOrder),
		"with": a.Middleware(http.HandlerFunc(serveOrder))} {
		b.Run(name, func(b *testing.B) {
			// The first report after a route's stack has been captured ends the search for stacks.
			h.ServeHTTP(discardWriter{}, request)
			a.Report()
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				h.ServeHTTP(discardWriter{}, request)
			}
		})
	}
}
