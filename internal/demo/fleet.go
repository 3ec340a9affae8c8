package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
)

const (
	// maxReplicas bounds the load on a laptop: each replica is two processes.
	maxReplicas = 50
	// fullLoadReplicas is the largest fleet in which each healthy replica gets the full load. Larger fleets divide
	// it.
	fullLoadReplicas = 6
)

// Fleet is several shops, each in its own process with its own customers.
type Fleet struct {
	// Replicas are in a fixed order, with the faulty ones in the middle.
	Replicas []*Service
	// Faulty are those that run the scenario.
	Faulty []*Service
	// WriteToken is the token that every replica's agent requires for changes. It is empty for stock shops.
	WriteToken string
}

// StartFleet is Start for options.Replicas shops.
func StartFleet(ctx context.Context, options Options) (*Fleet, error) {
	options.WriteToken = cmp.Or(options.WriteToken, rand.Text())
	return startFleet(ctx, options)
}

func startFleet(ctx context.Context, options Options) (*Fleet, error) {
	options, err := options.applyDefaults()
	if err != nil {
		return nil, err
	}
	fleet, failures := &Fleet{Replicas: make([]*Service, options.Replicas)}, make([]error, options.Replicas)
	firstFaulty := (options.Replicas - options.FaultyCount + 1) / 2
	// Faulty replicas start last, so that a fault that saturates the CPU does not delay the others.
	for _, isFaulty := range []bool{false, true} {
		var started sync.WaitGroup
		for i := range fleet.Replicas {
			if isFaulty == (i >= firstFaulty && i < firstFaulty+options.FaultyCount) {
				started.Go(func() {
					fleet.Replicas[i], failures[i] = startService(ctx, options.newReplicaRequest(i, isFaulty))
				})
			}
		}
		started.Wait()
		if err := cmp.Or(failures...); err != nil {
			fleet.Stop()
			return nil, err
		}
	}
	if options.Scenario != healthyScenario {
		fleet.Faulty = slices.Clone(fleet.Replicas[firstFaulty:][:options.FaultyCount])
	}
	fleet.WriteToken = fleet.Replicas[0].WriteToken
	return fleet, nil
}

// newReplicaRequest returns the start request for one replica. A chosen port is the first of a consecutive range.
func (o Options) newReplicaRequest(index int, isFaulty bool) request {
	startRequest := request{Options: o}
	if !isFaulty || o.Scenario == healthyScenario {
		startRequest.Scenario, startRequest.LoadFraction = healthyScenario, min(1, fullLoadReplicas/float64(o.Replicas))
	}
	host, port, _ := net.SplitHostPort(o.Listen) // resolve has checked it.
	if first, _ := strconv.Atoi(port); first > 0 {
		startRequest.Listen = net.JoinHostPort(host, strconv.Itoa(first+index))
	}
	return startRequest
}

// serveFleet prints nothing but URLs, so that its output is a list of targets.
func serveFleet(ctx context.Context, options Options, stdout io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, options.Lifetime)
	defer cancel()
	fleet, err := startFleet(ctx, options)
	if ctx.Err() != nil && err != nil {
		return nil // Being stopped is how the demo ends.
	} else if err != nil {
		return err
	}
	defer fleet.Stop()
	for _, url := range fleet.URLs() {
		if _, err := fmt.Fprintln(stdout, url); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// URLs lists the replicas' addresses.
func (f *Fleet) URLs() []string {
	urls := make([]string, len(f.Replicas))
	for i, replica := range f.Replicas {
		urls[i] = replica.URL
	}
	return urls
}

// Stop ends every replica, and waits for them. It may be called more than once.
func (f *Fleet) Stop() {
	var stopped sync.WaitGroup
	for _, replica := range f.Replicas {
		if replica != nil {
			stopped.Go(replica.Stop)
		}
	}
	stopped.Wait()
}
