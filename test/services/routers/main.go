// Command routers serves the same two handlers, listOrders and getQuote, through each supported router and protocol.
// Every request passes through two layers of middleware. listOrders sleeps, and getQuote calls the peer.
package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"time"

	"example.com/services/harness"
)

func main() {
	harness.Main(map[string]harness.Scenario{
		"http1":    newScenario(func(l net.Listener) error { return http.Serve(l, newServeMux()) }, newHTTP1Caller),
		"http2":    newScenario(serveHTTP2, newHTTP2Caller),
		"chi":      newScenario(serveChi, newHTTP1Caller),
		"gin":      newScenario(serveGin, newHTTP1Caller),
		"echo":     newScenario(serveEcho, newHTTP1Caller),
		"fasthttp": newScenario(serveFastHTTP, newHTTP1Caller),
		"grpc":     newScenario(serveGRPC, newGRPCCaller),
	})
}

// caller sends one request to the route with that name: "orders" or "quote".
type caller func(ctx context.Context, route string) error

var peerURL string

// newScenario serves on a port of its own, which the load finds at /address.
func newScenario(serve func(net.Listener) error, newCaller func(address string) caller) harness.Scenario {
	return harness.Scenario{
		Peer: harness.HTTPPeer,
		Start: func(peer string) {
			peerURL = "http://" + peer + "/?wait=40ms"
			listener := harness.Listen()
			http.HandleFunc("/address", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Address", listener.Addr().String())
			})
			go func() { log.Fatal(serve(listener)) }()
		},
		External: func(service string) string {
			response, err := http.Get("http://" + service + "/address") //nolint:bodyclose // DrainResponse closes it.
			harness.ExitOnError(harness.DrainResponse(response, err))
			call := newCaller(response.Header.Get("Address"))
			for _, route := range []string{"orders", "orders", "quote", "quote", "quote"} {
				go func() {
					for {
						harness.ExitOnError(call(context.Background(), route))
					}
				}()
			}
			return service
		},
		WarmUp: 200 * time.Millisecond,
	}
}

func readOrders() { time.Sleep(40 * time.Millisecond) }

func fetchQuote() error { return harness.DrainResponse(http.Get(peerURL)) }
