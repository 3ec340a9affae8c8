package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/workbench/workbench/test/testenv"
)

const (
	// baseCores is what an idle service, its background, its load and workbench use together.
	baseCores = 0.06
	// startInterval spreads out the services' start-ups, and the first and most expensive seconds of observing them.
	startInterval = 700 * time.Millisecond
)

// run is one observation of a case.
type run struct {
	testCase
	report report
	err    error
}

// runner holds the settings of one table.
type runner struct {
	// cores is the CPU that concurrent runs may use together.
	cores float64
	// background is the SERVICE_BACKGROUND of each service.
	background string
	// recordDirectory, if set, receives a recording of each run. With isReplay, the recordings there are scored
	// instead.
	recordDirectory string
	isReplay        bool
	useTraces       bool
	progress        io.Writer

	binary, postgresURL, redisURL string
}

// runCases observes every case, and returns the runs in the order of cases.
func (r *runner) runCases(ctx context.Context, t testenv.TB, cases []testCase) []*run {
	r.binary = testenv.BuildWorkbench(t)
	var runs []*run
	for _, c := range cases {
		runs = append(runs, &run{testCase: c})
		// No compiler or database may start beside a run.
		if !r.isReplay {
			r.prepareCase(t, c)
		}
	}
	capacity := toMillicores(r.cores)
	budget := semaphore.NewWeighted(capacity)
	var running sync.WaitGroup
	var outputMutex sync.Mutex
	for _, next := range slices.SortedStableFunc(slices.Values(runs), r.compareStartOrder) {
		weight := min(toMillicores(next.cores+baseCores), capacity)
		if r.isReplay {
			weight = capacity / 2
		}
		next.err = budget.Acquire(ctx, weight)
		if next.err != nil {
			continue
		}
		if !r.isReplay {
			time.Sleep(startInterval)
		}
		running.Go(func() {
			defer budget.Release(weight)
			next.err = runInScope(func(t testenv.TB) error { return r.observeCase(ctx, t, next) })
			outputMutex.Lock()
			defer outputMutex.Unlock()
			fmt.Fprintf(r.progress, "%s: %s\n", next.getName(), next.computeScore().text)
		})
	}
	running.Wait()
	return runs
}

func toMillicores(cores float64) int64 { return int64(cores * 1000) }

// compareStartOrder starts the long runs first, lightest first. Those that need the whole machine come last.
func (r *runner) compareStartOrder(a, b *run) int {
	if max(a.cores, b.cores) >= r.cores/2 {
		return cmp.Compare(a.cores, b.cores)
	}
	return cmp.Or(cmp.Compare(b.duration, a.duration), cmp.Compare(a.cores, b.cores))
}

func (r *runner) observeCase(ctx context.Context, t testenv.TB, current *run) error {
	recording := filepath.Join(r.recordDirectory, current.getName()+".tar.gz")
	sourceArguments := []string{recording}
	if !r.isReplay {
		sourceArguments = append(r.launchCase(t, current.testCase), "--for", current.duration.String())
		if r.useTraces {
			sourceArguments = append(sourceArguments, "--trace", "on")
		}
	}
	if r.recordDirectory != "" && !r.isReplay {
		if err := os.Remove(recording); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if _, err := r.runWorkbench(ctx, append([]string{"record", "-o", recording}, sourceArguments...)); err != nil {
			return err
		}
		sourceArguments = []string{recording}
	}
	output, err := r.runWorkbench(ctx, append([]string{"check", "--format", "json"}, sourceArguments...))
	// check exits 1 for a finding, and 2 with a report when it is inconclusive.
	if decodeErr := json.Unmarshal(output, &current.report); decodeErr != nil {
		return cmp.Or(err, decodeErr)
	}
	return nil
}

func (r *runner) runWorkbench(ctx context.Context, args []string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, r.binary, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("workbench %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return output, err
}
