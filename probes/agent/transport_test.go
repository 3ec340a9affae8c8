package agent

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

func fetchURL(t *testing.T, client *http.Client, url string) (protocol string) {
	response, err := client.Get(url)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		t.Error(err)
	}
	return response.Proto
}

func TestTransportLimitsChangeAndRevert(t *testing.T) {
	a, alice := newAgent(t)
	var activeCount atomic.Int32
	release := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		activeCount.Add(1)
		<-release
		activeCount.Add(-1)
		must(io.WriteString(w, "ok"))
	}))
	a.AddServer("backend", server.Config)
	server.Start()
	defer server.Close()
	client := &http.Client{Transport: a.AddTransport("prices", &http.Transport{MaxConnsPerHost: 1, MaxIdleConns: 3})}
	defer client.CloseIdleConnections()

	const callerCount = 8
	sendBurst := func(concurrency int32, retainedCount int64) {
		var group sync.WaitGroup
		for i := 0; i < callerCount; i++ {
			group.Add(1)
			go func() {
				defer group.Done()
				fetchURL(t, client, server.URL)
			}()
		}
		waitUntil(t, fmt.Sprint(concurrency, " are served and the rest wait"), func() bool {
			s := alice.getPoolStats()
			return activeCount.Load() == concurrency && s[InUse] == float64(concurrency) &&
				s[Waiting] == float64(callerCount-concurrency)
		})
		for i := 0; i < callerCount; i++ {
			release <- struct{}{}
		}
		group.Wait()
		waitUntil(t, fmt.Sprint(retainedCount, " connections stay open"), func() bool {
			return a.Report().Servers[0].Open == retainedCount
		})
	}
	sendBurst(1, 1)
	id := alice.startTrial("prices.max-conns-per-host=6", "prices.max-idle-per-host=5")
	sendBurst(6, 5)
	alice.undoTrial(id)
	waitUntil(t, "the trial's connections are closed", func() bool { return a.Report().Servers[0].Open == 0 })
	sendBurst(1, 1)
	if s := alice.getPoolStats(); s[InUse] != 0 || s[AcquiredTotal] != 3*callerCount || s[OpenedTotal] == 0 {
		t.Errorf("stats: %v", s)
	}
}

func TestTransportResizesUnderLoad(t *testing.T) {
	a, alice := newAgent(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.WriteString(w, r.URL.RawQuery))
	}))
	defer server.Close()
	client := &http.Client{Transport: a.AddTransport("prices", &http.Transport{MaxConnsPerHost: 2})}
	defer client.CloseIdleConnections()
	var stop atomic.Bool
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for !stop.Load() {
				fetchURL(t, client, server.URL+"?a-body")
				fetchURL(t, client, server.URL)
			}
		}()
	}
	waitForRequests := func() {
		before := alice.getPoolStats()[AcquiredTotal]
		waitUntil(t, "requests are served", func() bool { return alice.getPoolStats()[AcquiredTotal] > before+8 })
	}
	for i := 1; i <= 10; i++ {
		id := alice.startTrial(fmt.Sprint("prices.max-conns-per-host=", i))
		waitForRequests()
		alice.undoTrial(id)
		waitForRequests()
	}
	stop.Store(true)
	group.Wait()
	if s := alice.getPoolStats(); s[InUse] != 0 || s[Waiting] != 0 {
		t.Errorf("stats: %v", s)
	}
}

func TestResizedTransportKeepsHTTP2(t *testing.T) {
	a, alice := newAgent(t)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	// A zero transport turns HTTP/2 on by itself at first use, which also gives it a TLS config.
	base := new(http.Transport)
	base.CloseIdleConnections()
	base.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	client := &http.Client{Transport: a.AddTransport("prices", base)}
	defer client.CloseIdleConnections()
	expectEqual(t, "before", fetchURL(t, client, server.URL), "HTTP/2.0")
	alice.startTrial("prices.max-conns-per-host=4")
	expectEqual(t, "on trial", fetchURL(t, client, server.URL), "HTTP/2.0")
}
