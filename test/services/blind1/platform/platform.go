// Package platform is the in-house library of the blind1 services. Faulty and healthy code paths both use it.
package platform

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Handler serves the request with sequence number id.
type Handler func(ctx context.Context, id int) error

// Route registers handler on the default mux behind the standard middleware.
func Route(path string, handler Handler) {
	http.Handle(path, recoverPanics(countRequests(attachTenant(handler))))
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.FormValue("id"))
	if err := h(r.Context(), id); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

func recoverPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				http.Error(w, fmt.Sprint(cause), http.StatusInternalServerError)
			}
		}()
		next.ServeHTTP(w, r)
	})
}

var (
	requestCountsMutex sync.Mutex
	requestCounts      = map[string]int{}
)

func countRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		requestCountsMutex.Lock()
		defer requestCountsMutex.Unlock()
		requestCounts[r.URL.Path]++
	})
}

type tenantKey struct{}

func attachTenant(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithValue(r.Context(), tenantKey{}, r.Header.Get("X-Tenant"))
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// RunPeriodically calls task once per interval in a new goroutine, with a sequence number. Errors are discarded.
func RunPeriodically(interval time.Duration, task Handler) {
	go func() {
		ticks := time.Tick(interval)
		for id := 0; ; id++ {
			<-ticks
			_ = task(context.Background(), id)
		}
	}()
}

// Client calls the peer over HTTP, with no timeout of its own.
type Client struct {
	BaseURL string
	HTTP    *http.Client
}

// NewClient returns a client with at most maxConnections to address; 0 is unlimited.
func NewClient(address string, maxConnections int) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, MaxConnsPerHost: maxConnections}
	return &Client{BaseURL: "http://" + address, HTTP: &http.Client{Transport: transport}}
}

// Open sends a GET request. The caller closes the response body.
func (c *Client) Open(ctx context.Context, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.BaseURL+path, nil)
	if err != nil {
		return nil, err
	}
	return c.HTTP.Do(request)
}

// Call sends a GET request and discards the response body.
func (c *Client) Call(ctx context.Context, path string) error {
	response, err := c.Open(ctx, path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
