package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"time"

	"github.com/workbench/workbench/internal/demo/loadgen"
	"github.com/workbench/workbench/internal/demo/shop"
)

const (
	// shopProcs limits the shop to a small container's CPU on any machine, so that its faults are equally severe
	// everywhere.
	shopProcs    = 2
	restartDelay = time.Second
)

// runService runs the shop, calling ready once its fault is active.
func runService(ctx context.Context, startRequest request, isReady func(reply) error) error {
	scenario, err := findScenario(startRequest.Scenario)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startRequest.Lifetime)
	defer cancel()
	if scenario.shop.CrashAfter > 0 && !startRequest.Supervised {
		err = superviseShop(ctx, startRequest, isReady)
	} else {
		err = runShop(ctx, scenario, startRequest, isReady)
	}
	// An interrupt reaches the children too, and they may exit first.
	if errors.Is(err, errChildExited) {
		_ = sleepContext(ctx, 100*time.Millisecond)
	}
	if ctx.Err() != nil {
		return nil // Being stopped is how the demo ends.
	}
	return err
}

func runShop(ctx context.Context, scenario Scenario, startRequest request, isReady func(reply) error) error {
	listener, err := net.Listen("tcp", startRequest.Listen)
	if err != nil {
		return fmt.Errorf("start the demo: %w", err)
	}
	defer listener.Close()
	loadGenerator, addresses, err := spawnChild(ctx, loadGeneratorRole, request{
		Scenario: startRequest.Scenario, Lifetime: startRequest.Lifetime, Executable: startRequest.Executable,
		LoadListen: startRequest.LoadListen, LoadFraction: startRequest.LoadFraction,
	})
	if err != nil {
		return err
	}
	defer loadGenerator.stop()

	loadRequest := request{ShopURL: "http://" + listener.Addr().String()}
	if scenario.cpuQuota > 0 {
		loadRequest.Cgroup, err = joinCgroup(scenario.cpuQuota)
		if err != nil {
			return fmt.Errorf("%s needs a cgroup of its own with a CPU quota: %w", scenario.Name, err)
		}
		defer removeCgroup(loadRequest.Cgroup)
	}
	runtime.GOMAXPROCS(cmp.Or(scenario.procCount, shopProcs))
	server := shop.Open(scenario.shop, addresses.Upstream,
		shop.Access{Agent: !startRequest.Stock, WriteToken: startRequest.WriteToken})
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // It ends only when closed.

	if _, err := loadGenerator.sendRequest(ctx, loadRequest); err != nil {
		return err
	}
	if err := isReady(reply{URL: loadRequest.ShopURL, LoadURL: addresses.LoadURL}); err != nil {
		return err
	}
	_, err = loadGenerator.receiveReply(ctx)
	return err
}

// superviseShop runs the shop in a child, and starts it again on the same ports whenever it dies.
func superviseShop(ctx context.Context, startRequest request, isReady func(reply) error) error {
	startRequest.Supervised = true
	process, startedReply, err := spawnChild(ctx, serviceRole, startRequest)
	if err != nil {
		return err
	}
	if err := isReady(startedReply); err != nil {
		process.stop()
		return err
	}
	startRequest.Listen, startRequest.LoadListen = parseHost(startedReply.URL), parseHost(startedReply.LoadURL)
	for {
		if process != nil {
			_, _ = process.receiveReply(ctx)
			process.stop()
		}
		if err := sleepContext(ctx, restartDelay); err != nil {
			return err
		}
		// Like any supervisor, it tries again after a failed start.
		process, _, _ = spawnChild(ctx, serviceRole, startRequest)
	}
}

// runLoadGenerator serves the shop's downstream services, and sends the load once it has received the shop's URL.
func runLoadGenerator(ctx context.Context, startRequest request, p parent) error {
	scenario, err := findScenario(startRequest.Scenario)
	if err != nil {
		return err
	}
	upstream, err := loadgen.StartDownstreams()
	if err != nil {
		return err
	}
	load := loadgen.NewLoad(scenario.listStreams(cmp.Or(startRequest.LoadFraction, 1)))
	loadURL, err := load.ServeControl(cmp.Or(startRequest.LoadListen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	if err := p.sendReply(reply{Upstream: upstream, LoadURL: loadURL}); err != nil {
		return err
	}
	loadRequest, err := p.receiveRequest()
	if err != nil {
		return err
	}
	if loadRequest.Cgroup != "" {
		defer removeCgroup(loadRequest.Cgroup)
	}
	ctx, cancel := context.WithTimeout(p.cancelOnClose(ctx), startRequest.Lifetime) // even if the shop is suspended
	defer cancel()
	load.Start(ctx, loadRequest.ShopURL)
	_ = sleepContext(ctx, scenario.warmUp)
	if ctx.Err() == nil {
		err = p.sendReply(reply{})
	}
	<-ctx.Done()
	return err
}

func parseHost(address string) string {
	parsedURL, _ := url.Parse(address) // The demo built this URL.
	return parsedURL.Host
}

func sleepContext(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
