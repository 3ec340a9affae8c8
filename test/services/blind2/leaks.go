//go:build linux

package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"strconv"
	"time"

	"example.com/services/blind1/platform"
	"github.com/prometheus/client_golang/prometheus"
)

// Ticker.Stop does not close the channel: i-love-flamingo/flamingo-commerce 290.
// A whole file is read into memory: golang/go 16269.
func startCartLocker() {
	platform.Route("/cart", updateCart)
	platform.Route("/export", exportCarts)
}

func updateCart(ctx context.Context, _ int) error {
	release := acquireLease()
	defer release()
	return callPeer(ctx, 20*time.Millisecond)
}

func acquireLease() func() {
	ticker := time.NewTicker(time.Second)
	go func() {
		for range ticker.C {
			_ = callPeer(context.Background(), time.Millisecond)
		}
	}()
	return ticker.Stop
}

func exportCarts(ctx context.Context, _ int) error {
	response, err := upstream.Open(ctx, "/?kib=49152")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadFull(response.Body, make([]byte, 48<<20))
	return err
}

// One transport per call: choria-io/go-choria 198.
func startBrokerMonitor() { platform.Route("/stats", fetchBrokerStats) }

func fetchBrokerStats(ctx context.Context, _ int) error {
	return platform.NewClient(peerAddress, 0).Call(ctx, "/?wait=5ms")
}

// An execution ID is a metric label: flyteorg/flyte 5704.
func startWorkflowEngine() { platform.Route("/execute", observeExecution) }

var durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "step_seconds"}, []string{"id", "step"})

func observeExecution(_ context.Context, id int) error {
	for step := range 20 {
		durations.WithLabelValues(strconv.Itoa(id), strconv.Itoa(step)).Observe(0.1)
	}
	return nil
}

// A limiter has no way to stop its goroutine: google/oss-rebuild 1401.
func startRebuildAPI() { platform.Route("/rebuild", rebuildPackage) }

func rebuildPackage(ctx context.Context, _ int) error {
	<-newBackoffLimiter()
	return callPeer(ctx, 30*time.Millisecond)
}

func newBackoffLimiter() <-chan struct{} {
	tokens := make(chan struct{})
	go func() {
		for {
			tokens <- struct{}{}
			time.Sleep(100 * time.Millisecond)
		}
	}()
	return tokens
}

// Peers that never send a greeting accumulate: golang/go 36255.
func startEdgeListener() { platform.Route("/connect", registerDevice) }

func registerDevice(context.Context, int) error {
	socket, err := platform.DialProtocol(peerAddress, "/discard")
	if err != nil {
		return err
	}
	go readGreeting(socket)
	return nil
}

func readGreeting(socket net.Conn) {
	defer socket.Close()
	_, _ = io.ReadFull(socket, make([]byte, 5))
}

// Task results are never drained: cilium/workerpool 30.
func startTaskRunner() {
	platform.Route("/task", enqueueJob)
	go runTasks()
}

var taskResults [][]byte

func runTasks() {
	for id := range jobs {
		taskResults = append(taskResults, renderResult(id))
	}
}

func renderResult(id int) []byte { return bytes.Repeat([]byte{byte(id)}, 32<<10) }
