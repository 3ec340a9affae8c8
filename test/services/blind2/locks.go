//go:build linux

package main

import (
	"context"
	"sync"
	"syscall"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
)

var (
	outerMutex, innerMutex sync.Mutex
	stateMutex             sync.RWMutex
)

// Lock order inversion: codahale/metrics 16.
func startMetricsRegistry() {
	platform.Route("/record", recordLatency)
	platform.RunPeriodically(6*time.Second, snapshotMetrics)
}

func recordLatency(context.Context, int) error {
	outerMutex.Lock()
	defer outerMutex.Unlock()
	innerMutex.Lock()
	defer innerMutex.Unlock()
	return nil
}

func snapshotMetrics(ctx context.Context, _ int) error {
	innerMutex.Lock()
	defer innerMutex.Unlock()
	err := callPeer(ctx, 300*time.Millisecond)
	outerMutex.Lock()
	defer outerMutex.Unlock()
	return err
}

// Recursive read lock with a pending writer: buraksezer/consistent 23.
func startHashRing() {
	platform.Route("/locate", findReplicas)
	platform.RunPeriodically(5*time.Second, addMember)
}

func findReplicas(ctx context.Context, id int) error {
	stateMutex.RLock()
	defer stateMutex.RUnlock()
	_ = callPeer(ctx, 100*time.Millisecond)
	return findOwner(ctx, id)
}

func findOwner(context.Context, int) error {
	stateMutex.RLock()
	defer stateMutex.RUnlock()
	return nil
}

func addMember(context.Context, int) error {
	stateMutex.Lock()
	defer stateMutex.Unlock()
	return nil
}

// A watch loop and a handler lock in opposite order, through accessors: moby/libnetwork 858.
func startNetworkController() {
	platform.Route("/join", joinSandbox)
	platform.RunPeriodically(time.Second, updateRecords)
}

func joinSandbox(ctx context.Context, id int) error {
	innerMutex.Lock()
	defer innerMutex.Unlock()
	_ = callPeer(ctx, 60*time.Millisecond)
	return findOwner(ctx, id)
}

func updateRecords(ctx context.Context, _ int) error {
	stateMutex.Lock()
	defer stateMutex.Unlock()
	_ = callPeer(ctx, 250*time.Millisecond)
	return readEndpointName()
}

func readEndpointName() error {
	innerMutex.Lock()
	defer innerMutex.Unlock()
	return nil
}

// A client-wide mutex: actions/scaleset 104. Unbounded gauge keys: algorand/go-algorand 3040.
func startRunnerScaler() {
	platform.Route("/acquire", acquireJobs)
	platform.Route("/report", reportRunner)
}

func acquireJobs(ctx context.Context, _ int) error {
	outerMutex.Lock()
	defer outerMutex.Unlock()
	return callPeer(ctx, 130*time.Millisecond)
}

var runnerGauges sync.Map

func reportRunner(_ context.Context, id int) error {
	runnerGauges.Store(id, make([]float64, 2048))
	return nil
}

// Requests wait for a registry lock, here held by its cleaner: syncthing/syncthing 7268.
func startFileSync() {
	platform.Route("/status", findOwner)
	platform.RunPeriodically(3*time.Second, cleanCaches)
}

func cleanCaches(ctx context.Context, _ int) error {
	stateMutex.Lock()
	defer stateMutex.Unlock()
	for range 27 {
		_ = callPeer(ctx, 100*time.Millisecond)
	}
	return nil
}

// The log mutex is held during a slow sync: golang/glog 68.
func startAuditLog() {
	platform.Route("/audit", recordLatency)
	platform.RunPeriodically(2*time.Second, flushAuditLog)
}

func flushAuditLog(context.Context, int) error {
	outerMutex.Lock()
	defer outerMutex.Unlock()
	return syncVolume()
}

func syncVolume() error {
	duration := syscall.NsecToTimeval(int64(1800 * time.Millisecond))
	_, err := syscall.Select(0, nil, nil, nil, &duration)
	return err
}

// A mutex is held during a blocking system call: traetox/goaio 1.
func startBlockDevice() {
	descriptors := make([]int, 2)
	harness.ExitOnError(syscall.Pipe(descriptors))
	platform.Route("/read", func(context.Context, int) error { return waitForCompletion(descriptors[0]) })
}

func waitForCompletion(descriptor int) error {
	outerMutex.Lock()
	defer outerMutex.Unlock()
	_, err := syscall.Read(descriptor, make([]byte, 8))
	return err
}
