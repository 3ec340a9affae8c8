package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
	"golang.org/x/time/rate"
)

// startAlertIngest calls a push provider with no timeout, and the provider stops responding (getpusk/pusk 147).
func startAlertIngest() { platform.Route("/alert", ingestAlert) }

func ingestAlert(ctx context.Context, id int) error {
	if err := fetchCatalog(ctx, id); err != nil || id%3 != 0 {
		return err
	}
	return sendPush(context.WithoutCancel(ctx))
}

func sendPush(ctx context.Context) error {
	if hasElapsed(7 * time.Second) {
		return upstream.Call(ctx, "/?wait=1h")
	}
	return upstream.Call(ctx, "/?wait=20ms")
}

// startWebhookSender has three workers that block on an incomplete response body. The full queue then drops
// events, so no other goroutine blocks (after teamhanko/hanko 2488 and donetick/donetick 242).
func startWebhookSender() {
	queue := make(chan int, 50)
	for range 3 {
		go func() {
			for id := range queue {
				_ = deliverWebhook(id)
			}
		}()
	}
	platform.Route("/notify", func(_ context.Context, id int) error {
		select {
		case queue <- id:
			return nil
		default:
			return errors.New("webhook queue is full")
		}
	})
}

func deliverWebhook(id int) error {
	if id%4 == 3 {
		return upstream.Call(context.Background(), "/partial")
	}
	return upstream.Call(context.Background(), "/?wait=20ms")
}

// forwarder calls each message's endpoints in sequence, slower than messages arrive (MainfluxLabs/mainflux 1332).
type forwarder struct{ messages chan int }

func startDeviceForwarder() {
	service := &forwarder{make(chan int, 16)}
	for range 2 {
		go service.consumeMessages()
	}
	platform.Route("/telemetry", service.publishMessage)
}

func (f *forwarder) publishMessage(_ context.Context, id int) error {
	f.messages <- id
	return nil
}

func (f *forwarder) consumeMessages() {
	for range f.messages {
		forwardToEndpoints()
	}
}

func forwardToEndpoints() {
	for range 4 {
		_ = upstream.Call(context.Background(), "/?wait=90ms")
	}
}

// clusterClient has a client-side limit of 5 calls per second and receives 19 (kubernetes/kubernetes 95825).
type clusterClient struct{ limiter *rate.Limiter }

func startClusterConsole() {
	client := &clusterClient{rate.NewLimiter(5, 10)}
	platform.Route("/pods", client.listPods)
	platform.Route("/version", client.sendRequest)
}

func (c *clusterClient) listPods(ctx context.Context, id int) error {
	for range 3 {
		if err := c.sendRequest(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (c *clusterClient) sendRequest(ctx context.Context, _ int) error {
	if err := c.limiter.Wait(ctx); err != nil {
		return err
	}
	return upstream.Call(ctx, "/?wait=10ms")
}

// startDiskAgent abandons one thread in a blocked system call per check (DataDog/datadog-agent 45782).
// A file lock that is never released replaces the unresponsive mount.
func startDiskAgent() {
	file, err := os.CreateTemp("", "mount")
	harness.ExitOnError(err)
	defer file.Close()
	defer os.Remove(file.Name())
	var descriptors [2]int
	for i := range descriptors {
		descriptors[i], err = syscall.Open(file.Name(), syscall.O_RDONLY, 0)
		harness.ExitOnError(err)
	}
	harness.ExitOnError(syscall.Flock(descriptors[0], syscall.LOCK_EX))
	platform.RunPeriodically(500*time.Millisecond, mount(descriptors[1]).checkDisk)
}

type mount int

func (m mount) checkDisk(context.Context, int) error {
	result := make(chan error, 1)
	go func() { result <- m.readUsage() }()
	select {
	case err := <-result:
		return err
	case <-time.After(200 * time.Millisecond):
		return os.ErrDeadlineExceeded
	}
}

func (m mount) readUsage() error { return syscall.Flock(int(m), syscall.LOCK_SH) }

// startTenantCallbacks resolves a name per request through a DNS server, the peer, that never responds
// (after golang/go 10117).
func startTenantCallbacks() {
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return platform.DialProtocol(peerAddress, "/discard")
	}}
	platform.Route("/callback", func(ctx context.Context, id int) error { return validateCallback(ctx, resolver, id) })
}

func validateCallback(ctx context.Context, resolver *net.Resolver, id int) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, err := resolver.LookupIPAddr(ctx, fmt.Sprintf("tenant-%d.callbacks.test.", id))
	if err == nil && len(addresses) == 0 {
		return io.ErrUnexpectedEOF
	}
	return err
}
