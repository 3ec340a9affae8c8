package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/workbench/workbench/internal/event"
)

// Summary describes one Go process. Its JSON form is an element of 'workbench ps --format json'.
type Summary struct {
	// PID is the process ID.
	PID int `json:"pid"`
	// Name is the program's name.
	Name string `json:"name"`
	// GoVersion is the Go release that built the executable.
	GoVersion string `json:"go_version"`
	// Module is the path of the main module.
	Module string `json:"module,omitempty"`
	// Version is the version of the main module.
	Version string `json:"version,omitempty"`
	// ResidentBytes is the resident memory.
	ResidentBytes uint64 `json:"resident_bytes"`
	// Pprof is the address of pprof, as the process sees it.
	Pprof string `json:"pprof,omitempty"`
	// PprofError says why there is no pprof address.
	PprofError string `json:"pprof_error,omitempty"`
	// InOtherNetworkNamespace is true if the process is in another network namespace than workbench.
	InOtherNetworkNamespace bool `json:"other_network_namespace,omitempty"`
}

// Listing is the result of List.
type Listing struct {
	// Processes lists the Go processes in order of PID.
	Processes []Summary `json:"processes"`
	// DeniedCount counts the processes that this user may not inspect, whether or not they are Go programs.
	DeniedCount int `json:"denied_count"`
}

// maxConcurrentSearches bounds the memory for function tables, each of which may have tens of megabytes.
const maxConcurrentSearches = 4

// List describes the processes with these PIDs, each of which must be a Go program. Without PIDs, it describes every
// Go process but this one.
func List(ctx context.Context, pids []int) (Listing, error) {
	if runtime.GOOS != "linux" {
		return Listing{}, ErrUnsupported
	}
	processes, deniedCount, err := openProcesses(pids)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Processes: make([]Summary, len(processes)), DeniedCount: deniedCount}
	var searches errgroup.Group
	searches.SetLimit(maxConcurrentSearches)
	for i, p := range processes {
		searches.Go(func() error {
			listing.Processes[i] = p.buildSummary(ctx)
			return ctx.Err()
		})
	}
	return listing, searches.Wait()
}

func openProcesses(pids []int) (processes []*Process, deniedCount int, err error) {
	isExplicit := len(pids) > 0
	if !isExplicit {
		all, err := procfs.AllProcs()
		if err != nil {
			return nil, 0, fmt.Errorf("list processes: %w", err)
		}
		for _, proc := range all {
			if proc.PID != os.Getpid() {
				pids = append(pids, proc.PID)
			}
		}
	}
	var errs []error
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(pids))) {
		p, failure := Open(pid)
		switch {
		case failure == nil:
			processes = append(processes, p)
		case isExplicit:
			errs = append(errs, failure)
		case failure.Kind == event.Denied:
			deniedCount++
		}
	}
	return processes, deniedCount, errors.Join(errs...)
}

func (p *Process) buildSummary(ctx context.Context) Summary {
	build := p.Build()
	stat, _ := p.readStat() // If the process has just exited, the search says so.
	summary := Summary{
		PID: p.PID, Name: p.Name, GoVersion: build.GoVersion, Module: build.Module, Version: build.FormatVersion(),
		ResidentBytes: uint64(stat.ResidentMemory()), InOtherNetworkNamespace: !p.SharesNetworkNamespace(),
	}
	endpoint, failure := p.NewSearch().FindPprof(ctx)
	switch {
	case failure != nil:
		summary.PprofError = strings.TrimPrefix(failure.Message, p.String()+" ")
	case endpoint.SocketPath != "" && endpoint.Prefix != "":
		summary.Pprof = endpoint.String() + ":" + endpoint.Prefix
	default:
		summary.Pprof = endpoint.String() + endpoint.Prefix
	}
	return summary
}
