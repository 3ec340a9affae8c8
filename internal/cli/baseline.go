package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/monitor"
)

// comparisonDuration replaces the default of --for with --base. A 10% change needs about this long to show.
const comparisonDuration = time.Minute

// compareWithBase collects the evidence of args and of --base, and returns the monitor of args with the comparison. A
// live baseline is observed at the same time, so that both see the same traffic and the same neighbours.
func (f *checkFlags) compareWithBase(cmd *cobra.Command, args []string) (*monitor.Monitor, error) {
	if !cmd.Flag("for").Changed {
		f.duration = comparisonDuration
	}
	base, err := f.openBase(cmd)
	if err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	var observer sync.WaitGroup
	defer observer.Wait()
	defer cancel()
	observer.Go(func() { base.Run(ctx) })
	startTime := time.Now()
	m, err := f.collectEvidence(cmd, args)
	if err != nil {
		return nil, err
	}
	if base.IsLive() {
		// This waits only if args are files.
		select {
		case <-time.After(f.duration - time.Since(startTime)):
		case <-ctx.Done():
		}
		if err := checkTargetsReached(base.Now(), hasNoFindings); err != nil {
			return nil, fmt.Errorf("--base: %w", err)
		}
	}
	m.SetBaseline(base.Now())
	return m, nil
}

// openBase loads a file, or returns a monitor of a live target that is ready to run.
func (f *checkFlags) openBase(cmd *cobra.Command) (*monitor.Monitor, error) {
	if isFile(f.base) {
		return loadFiles(cmd, []string{f.base}, f.accessFlags, nil)
	}
	m, follower, err := f.startDiscovery(cmd, []string{f.base}, monitor.Options{})
	if err != nil {
		return nil, err
	}
	return m, awaitReplicas(cmd, m, follower)
}
