package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"example.com/services/harness"
)

func listOrders(http.ResponseWriter, *http.Request) error {
	readOrders()
	return nil
}

func getQuote(http.ResponseWriter, *http.Request) error { return fetchQuote() }

// adaptHandler is the usual adapter for handlers that return an error.
func adaptHandler(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
	}
}

func addServerHeader(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "routers")
		next.ServeHTTP(w, r)
	})
}

func newServeMux() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /orders", adaptHandler(listOrders))
	mux.Handle("GET /quote", adaptHandler(getQuote))
	return addServerHeader(http.TimeoutHandler(mux, time.Minute, ""))
}

func newHTTP2Protocols() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

func serveHTTP2(listener net.Listener) error {
	return (&http.Server{Handler: newServeMux(), Protocols: newHTTP2Protocols()}).Serve(listener)
}

func serveChi(listener net.Listener) error {
	router := chi.NewRouter()
	router.Use(middleware.Recoverer, addServerHeader)
	router.Get("/orders", adaptHandler(listOrders))
	router.Route("/quote", func(router chi.Router) { router.Get("/", adaptHandler(getQuote)) })
	return http.Serve(listener, router)
}

func newHTTP1Caller(address string) caller {
	return newHTTPCaller(address, &http.Transport{MaxIdleConnsPerHost: 8})
}

func newHTTP2Caller(address string) caller {
	return newHTTPCaller(address, &http.Transport{Protocols: newHTTP2Protocols()})
}

func newHTTPCaller(address string, transport *http.Transport) caller {
	client := &http.Client{Transport: transport}
	return func(_ context.Context, route string) error {
		return harness.DrainResponse(client.Get("http://" + address + "/" + route))
	}
}
