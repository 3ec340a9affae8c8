package cli

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/discovery"
)

// targetFlags are shared by every command that observes a live target.
type targetFlags struct {
	*accessFlags
	metrics, budget, trace, cpus, memoryLimit string
	files, requestFamilies                    []string
}

func addTargetFlags(cmd *cobra.Command) *targetFlags {
	f := addProbeFlags(cmd)
	f.accessFlags = addAccessFlags(cmd)
	cmd.Flags().StringArrayVar(&f.files, "targets", nil,
		"`file` with a target on each line, or - for standard input (repeatable)")
	cmd.Flags().StringVar(&f.metrics, "metrics", "",
		"`URL`, :port or /path of the Prometheus metrics, if not on the pprof port")
	cmd.Flags().StringArrayVar(&f.requestFamilies, "request-metric", nil,
		"`name` of a /metrics family that counts inbound requests (repeatable)")
	return f
}

// addProbeFlags declares the budget, trace and limit flags, without the credential flags.
func addProbeFlags(cmd *cobra.Command) *targetFlags {
	f := &targetFlags{accessFlags: &accessFlags{}}
	flags := cmd.Flags()
	flags.StringVar(&f.budget, "budget", "1%", "`share` of the target's CPU capacity that probes may use")
	flags.StringVar(&f.trace, "trace", string(probes.TraceAuto),
		"`mode` of execution traces: on, off, or auto for Go versions with no known tracer crash")
	flags.StringVar(&f.cpus, "cpus", "",
		"the target's CPU limit in `cores`, such as 2 or 500m, if it does not report one")
	flags.StringVar(&f.memoryLimit, "memory-limit", "",
		"the target's container limit in `bytes`, such as 512MiB, if it does not report one")
	_ = cmd.RegisterFlagCompletionFunc("trace", cobra.FixedCompletions(traceModes, cobra.ShellCompDirectiveNoFileComp))
	return f
}

var traceModes = []string{string(probes.TraceAuto), string(probes.TraceOn), string(probes.TraceOff)}

// createMonitor returns a monitor that has the settings and at least one target, and is ready to run.
func (f *targetFlags) createMonitor(
	cmd *cobra.Command, args []string, options monitor.Options,
) (*monitor.Monitor, error) {
	targets, err := f.resolveTargets(cmd, args)
	if err != nil {
		return nil, err
	}
	m, follower, err := f.startDiscovery(cmd, targets, options)
	if err != nil {
		return nil, err
	}
	return m, awaitReplicas(cmd, m, follower)
}

// startDiscovery is like createMonitor, but does not wait for discovery, which runs until the command returns.
func (f *targetFlags) startDiscovery(
	cmd *cobra.Command, targets []string, options monitor.Options,
) (*monitor.Monitor, *monitor.Follower, error) {
	settings, err := f.parseLimitSettings()
	if err != nil {
		return nil, nil, newUsageError(cmd, err)
	}
	options.Probes, err = f.parseProbeOptions()
	if err != nil {
		return nil, nil, newUsageError(cmd, err)
	}
	addresses, sources, err := discovery.Parse(targets, options.Probes.Access)
	if err != nil {
		return nil, nil, err
	}
	if err := logInOnTerminal(cmd, sources); err != nil {
		return nil, nil, err
	}
	// History is most of our memory, which the default GOGC would double.
	debug.SetGCPercent(40)
	m := monitor.New(options)
	for _, address := range addresses {
		if _, err := m.AddTarget(address); err != nil {
			return nil, nil, err
		}
	}
	for _, e := range slices.Concat(getConfig(cmd).Events, settings) {
		m.SubmitEvent(e)
	}
	follower := m.FollowSources(sources)
	registerCleanup(cmd, follower.Close)
	return m, follower, nil
}

func (f *targetFlags) parseProbeOptions() (probes.Options, error) {
	if !slices.Contains(traceModes, f.trace) {
		return probes.Options{}, fmt.Errorf("--trace must be auto, on or off, not %q", f.trace)
	}
	budget, err := units.Ratio.Parse(f.budget)
	if err != nil || !(budget > 0 && budget <= 1) {
		return probes.Options{},
			fmt.Errorf("--budget must be a percentage above 0%% and up to 100%%, such as 0.5%%, not %q", f.budget)
	}
	access, err := f.loadAccess()
	return probes.Options{
		Access: access, Metrics: f.metrics, RequestFamilies: f.requestFamilies,
		Budget: budget, Trace: probes.TraceMode(f.trace),
	}, err
}

// parseLimitSettings returns a setting event for each of --cpus and --memory-limit that is set.
func (f *targetFlags) parseLimitSettings() ([]event.Event, error) {
	var events []event.Event
	for _, limit := range []struct {
		name    event.SettingName
		text    string
		unit    units.Unit
		minimum float64
	}{{event.CPUs, f.cpus, units.Cores, 0.001}, {event.MemoryLimit, f.memoryLimit, units.Bytes, 1 << 20}} {
		if limit.text == "" {
			continue
		}
		value, err := limit.unit.Parse(limit.text)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", limit.name, err)
		}
		if value < limit.minimum {
			return nil, fmt.Errorf("--%s: %s is below the minimum of %s", limit.name, limit.unit.Format(value),
				limit.unit.Format(limit.minimum))
		}
		events = append(events, event.Event{Setting: &event.Setting{Name: limit.name,
			Value: strconv.FormatFloat(value, 'f', -1, 64), Origin: "flag"}})
	}
	return events, nil
}
