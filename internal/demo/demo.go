// Package demo runs the built-in test service: a small shop that really has the fault that its scenario names.
//
// The shop has its own process. Its load and downstream services run in a child process, so that they stay out of
// its profiles. Children are the same executable, run as "demo --serve". Each exits when its standard input closes,
// which happens however the parent dies.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/workbench/workbench/internal/demo/loadgen"
)

// DefaultLifetime is how long the demo runs unless told otherwise.
const DefaultLifetime = time.Hour

// Options choose what to run. The zero value is the default scenario, with the agent, on a free port.
type Options struct {
	Scenario string
	// Replicas is how many shops StartFleet and Serve run: one by default, unless the scenario takes several.
	Replicas int
	// FaultyCount is how many of them run the scenario, one by default. The rest are healthy.
	FaultyCount int
	// Stock excludes the agent, so that the shop has nothing but net/http/pprof.
	Stock bool
	// Listen is a loopback host:port. Either part may be empty.
	Listen string
	// WriteToken lets the agent accept changes. Without one, Serve is read-only and Start generates one.
	WriteToken string
	// Lifetime is the duration after which the shop and its load stop.
	Lifetime time.Duration
	// Executable is a program whose "demo --serve" calls Serve. It is this one by default.
	Executable string
}

// applyDefaults fills in the defaults and checks the rest.
func (o Options) applyDefaults() (Options, error) {
	o.Scenario = cmp.Or(o.Scenario, DefaultScenario)
	scenario, err := findScenario(o.Scenario)
	if err != nil {
		return o, err
	}
	minReplicas := max(1, scenario.minReplicas)
	o.Replicas, o.FaultyCount, o.Lifetime = cmp.Or(o.Replicas, minReplicas), cmp.Or(o.FaultyCount, 1),
		cmp.Or(o.Lifetime, DefaultLifetime)
	if o.Replicas < minReplicas || o.Replicas > maxReplicas {
		return o, fmt.Errorf("%s runs on %d to %d replicas, not %d", o.Scenario, minReplicas, maxReplicas, o.Replicas)
	}
	if o.FaultyCount < 1 || o.FaultyCount > o.Replicas {
		return o, fmt.Errorf("--sick must be from 1 to the replica count %d, not %d", o.Replicas, o.FaultyCount)
	}
	if o.Lifetime < 0 {
		return o, fmt.Errorf("demo duration must be positive, not %s", o.Lifetime)
	}
	host, port, err := net.SplitHostPort(cmp.Or(o.Listen, ":0"))
	if err != nil {
		return o, fmt.Errorf("the demo needs a host:port to listen on, such as :6060: %w", err)
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return o, fmt.Errorf("the demo listens on loopback only, not on %q; try :%s", host, port)
	}
	o.Listen = net.JoinHostPort(host, port)
	if o.Executable == "" {
		o.Executable, err = os.Executable()
	}
	return o, err
}

// Serve runs the shop in this process until ctx or its lifetime ends. Once the fault is active it prints the
// shop's URL as the first line of stdout. It changes the process's runtime settings, so nothing else should share
// the process. Several replicas run as children, and it prints their URLs alone, one a line.
func Serve(ctx context.Context, options Options, stdout io.Writer) error {
	if role := role(os.Getenv(roleVariable)); role != "" {
		return runChild(ctx, role, stdout)
	}
	options, err := options.applyDefaults()
	if err != nil {
		return err
	}
	if options.Replicas > 1 {
		return serveFleet(ctx, options, stdout)
	}
	return runService(ctx, request{Options: options}, func(ready reply) error {
		_, err := fmt.Fprintf(stdout,
			"%s\nThe load's own throughput and p99: %s?for=5s\nThe demo stops by itself at %s.\n",
			ready.URL, ready.LoadURL, time.Now().Add(options.Lifetime).Format(time.TimeOnly))
		return err
	})
}

// Service is a shop running in a child process. Its load can be measured and changed.
type Service struct {
	URL string
	// WriteToken is the token that the agent requires for changes. It is empty for a stock shop.
	WriteToken string
	PID        int
	loadgen.Control

	process *child
}

// Load is what the load generator measured over an interval.
type Load = loadgen.Measurement

// Start runs the shop as a child process and returns once the fault is active. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Service, error) {
	options, err := options.applyDefaults()
	if err != nil {
		return nil, err
	}
	options.WriteToken = cmp.Or(options.WriteToken, rand.Text())
	return startService(ctx, request{Options: options})
}

func startService(ctx context.Context, startRequest request) (*Service, error) {
	if startRequest.Stock {
		startRequest.WriteToken = ""
	}
	process, ready, err := spawnChild(ctx, serviceRole, startRequest)
	if err != nil {
		return nil, err
	}
	return &Service{
		URL: ready.URL, WriteToken: startRequest.WriteToken, PID: process.cmd.Process.Pid,
		LoadURL: ready.LoadURL, process: process,
	}, nil
}

// Stop ends the shop and its load, and waits for them. It may be called more than once.
func (p *Service) Stop() { p.process.stop() }
