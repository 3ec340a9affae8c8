//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

func startConfigWatch() {
	platform.Route("/watch", func(ctx context.Context, _ int) error {
		select {
		case <-ctx.Done():
		case <-time.After(8 * time.Second):
		}
		return nil
	})
}

func startUsageBatcher() {
	pending := make(chan int, 1000)
	platform.Route("/usage", func(_ context.Context, id int) error {
		pending <- id
		return nil
	})
	platform.RunPeriodically(time.Second, func(ctx context.Context, _ int) error {
		for range len(pending) {
			<-pending
		}
		return callPeer(ctx, 400*time.Millisecond)
	})
}

func startGeoIndex() {
	regions := make([]string, 3000)
	for index := range regions {
		regions[index] = strings.Repeat("r", 32<<10)
	}
	platform.Route("/lookup", func(_ context.Context, id int) error {
		_, err := io.WriteString(io.Discard, regions[id%len(regions)])
		return err
	})
}

func startQuoteAggregator() {
	platform.Route("/quote", func(ctx context.Context, _ int) error {
		var group errgroup.Group
		for range 8 {
			group.Go(func() error { return callPeer(ctx, 450*time.Millisecond) })
		}
		return group.Wait()
	})
}

func startProfileReader() { openDatabase(12) }

func startBackupUploader() {
	limiter := rate.NewLimiter(4, 1)
	platform.RunPeriodically(100*time.Millisecond, func(ctx context.Context, _ int) error { return updateRepository(ctx, limiter) })
}

func startTenantScheduler() {
	for tenant := range 1500 {
		platform.RunPeriodically(time.Duration(60+tenant)*time.Second, fetchSettings)
	}
}

func startTokenBroker() {
	platform.Route("/token", findOwner)
	platform.RunPeriodically(2*time.Second, func(ctx context.Context, id int) error {
		err := callPeer(ctx, 1200*time.Millisecond)
		if err != nil {
			return err
		}
		return addMember(ctx, id)
	})
}

func startTraceBuffer() {
	spans := make([][]byte, 300)
	platform.Route("/span", func(_ context.Context, id int) error {
		outerMutex.Lock()
		defer outerMutex.Unlock()
		spans[id%len(spans)] = renderResult(id)
		return nil
	})
}

func startStreamSubscriber() {
	for range 40 {
		socket, err := platform.DialProtocol(peerAddress, "/sql")
		harness.ExitOnError(err)
		go receiveEvents(socket)
	}
}

func receiveEvents(socket net.Conn) {
	defer socket.Close()
	for {
		fmt.Fprintln(socket, int64(5*time.Second))
		if _, err := socket.Read(make([]byte, 1)); err != nil {
			return
		}
	}
}
