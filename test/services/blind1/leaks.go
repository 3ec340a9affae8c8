package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"example.com/services/blind1/platform"
)

// watchdog starts a goroutine per tick that ends only at shutdown (kumahq/kuma 7348).
type watchdog struct{ stop chan struct{} }

func startConfigWatchdog() {
	zone := &watchdog{make(chan struct{})}
	platform.RunPeriodically(250*time.Millisecond, zone.generateSnapshot)
}

func (w *watchdog) generateSnapshot(ctx context.Context, id int) error {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		<-w.stop
		cancel()
	}()
	return sendHeartbeat(ctx, id)
}

// startImageResolver does not close the body of an error response (after golang/go 16953).
func startImageResolver() { platform.Route("/image", fetchManifest) }

func fetchManifest(ctx context.Context, id int) error {
	path := "/?wait=15ms"
	if id%5 == 0 {
		path = "/missing"
	}
	response, err := upstream.Open(context.WithoutCancel(ctx), path)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	defer response.Body.Close()
	_, _ = response.Body.Read(make([]byte, 512))
	return nil
}

// stopper derives a context per task from a process-wide parent and never cancels it (cockroachdb/cockroach 149658).
type stopper struct {
	root       context.Context
	cancelRoot context.CancelFunc
}

type spanKey struct{}

func startTaskStopper() {
	tasks := &stopper{}
	tasks.root, tasks.cancelRoot = context.WithCancel(context.Background())
	platform.Route("/batch", tasks.runBatch)
}

func (s *stopper) runBatch(ctx context.Context, id int) error {
	for index := range 100 {
		taskContext, _ := s.deriveTaskContext(fmt.Sprintf("batch-%0100d/task-%d", id, index))
		if err := taskContext.Err(); err != nil {
			return err
		}
	}
	return sendHeartbeat(ctx, id)
}

func (s *stopper) deriveTaskContext(spanName string) (context.Context, context.CancelFunc) {
	return context.WithCancel(context.WithValue(s.root, spanKey{}, spanName))
}

// startCampaignSender starts a goroutine per recipient, each with seconds of backoff (piwi3910/whatsapp-go 12).
func startCampaignSender() { platform.Route("/campaign", dispatchCampaign) }

func dispatchCampaign(context.Context, int) error {
	for recipient := range 2500 {
		go deliverWithBackoff(recipient)
	}
	return nil
}

func deliverWithBackoff(recipient int) {
	for attempt := range 2 {
		time.Sleep(2 * time.Second << attempt)
		if recipient%500 == 0 && sendHeartbeat(context.Background(), recipient) == nil {
			return
		}
	}
}
