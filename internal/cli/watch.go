package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/internal/watch"
	"github.com/workbench/workbench/probes/discovery"
)

type watchFlags struct {
	*targetFlags
	directory, maxDisk, service   string
	webhook, alertmanager, listen string
}

func newWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch TARGET... --dir DIRECTORY",
		Short: "Run unattended: alert on findings, and save each incident",
		Long: `Observe targets until a signal arrives. When a finding fires or a process dies, save a recording and
an HTML report that start two minutes earlier, and print the event as one line of JSON.

A webhook URL is a secret. Pass it as WORKBENCH_WEBHOOK, which other users cannot list.`,
		Example: `  workbench watch :6060 --dir incidents
  workbench watch k8s://shop/deploy/checkout:6060 --dir /data --alertmanager http://alertmanager:9093
  workbench watch --targets replicas.txt --dir incidents --listen :9464`,
	}
	f := watchFlags{targetFlags: addTargetFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.directory, "dir", "", "`directory` for recordings, reports and the state of alerts")
	flags.StringVar(&f.maxDisk, "max-disk", "1GiB", "`bytes` of incidents to keep; the oldest are deleted first")
	flags.StringVar(&f.service, "service", "", "`name` of the service in alerts (default: the first TARGET)")
	flags.StringVar(&f.webhook, "webhook", "", "`URL` to post events to, such as a Slack incoming webhook")
	flags.StringVar(&f.alertmanager, "alertmanager", "", "base `URL` of an Alertmanager")
	flags.StringVar(&f.listen, "listen", "", "`address` on which to serve /metrics, such as :9464")
	cmd.RunE = f.run
	return cmd
}

// departedRetention is how long a replica that has left is kept in memory.
const departedRetention = 5 * time.Minute

func (f *watchFlags) run(cmd *cobra.Command, args []string) error {
	targets, err := f.resolveTargets(cmd, args)
	if err != nil {
		return err
	}
	options, err := f.parseOptions(cmd, targets)
	if err != nil {
		return newUsageError(cmd, err)
	}
	watcher, err := watch.Open(options)
	if err != nil {
		return fmt.Errorf("--dir: %w", err)
	}
	defer watcher.Close()
	m, _, err := f.startDiscovery(cmd, targets, monitor.Options{Sink: watcher.AddEvent})
	if err != nil {
		return err
	}
	if err := f.serveMetrics(cmd, watcher, options.Log); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	options.Log("watching " + options.Service + "; incidents are saved in " + f.directory)

	ctx, cancel := context.WithCancel(cmd.Context())
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	defer cancel()
	goroutines.Go(func() { m.Run(ctx) })
	goroutines.Go(func() { pauseWhileSuspended(ctx, m) })
	return watcher.Run(ctx, func() *incident.Incident {
		m.ForgetDepartedTargets(departedRetention)
		return m.Now()
	})
}

func (f *watchFlags) parseOptions(cmd *cobra.Command, targets []string) (options watch.Options, err error) {
	const minDiskBytes = 16 << 20
	if f.directory == "" {
		return options, errors.New("missing flag: specify where to save incidents with --dir")
	}
	maxDiskBytes, err := units.Bytes.Parse(f.maxDisk)
	if err != nil || maxDiskBytes < minDiskBytes {
		return options, fmt.Errorf("--max-disk must be a size of at least 16MiB, such as 2GiB, not %q", f.maxDisk)
	}
	var logMutex sync.Mutex
	options = watch.Options{
		Directory: f.directory, MaxDiskBytes: int64(min(maxDiskBytes, 1<<60)), Service: strings.TrimSpace(f.service),
		Output: cmd.OutOrStdout(),
		Log: func(message string) {
			logMutex.Lock()
			defer logMutex.Unlock()
			printLine(cmd.ErrOrStderr(), "workbench: %s", message)
		},
	}
	for _, flag := range []struct {
		name, address string
		newReceiver   func(string) (watch.Receiver, error)
	}{{"webhook", f.webhook, watch.NewWebhook}, {"alertmanager", f.alertmanager, watch.NewAlertmanager}} {
		if flag.address == "" {
			continue
		}
		receiver, err := flag.newReceiver(flag.address)
		if err != nil {
			return options, fmt.Errorf("--%s: %w", flag.name, err)
		}
		options.Receivers = append(options.Receivers, receiver)
	}
	if options.Service == "" {
		options.Service, err = discovery.ParseTargetName(targets[0])
	}
	return options, err
}

// serveMetrics serves the watcher's metrics until the command returns, if --listen is set.
func (f *watchFlags) serveMetrics(cmd *cobra.Command, watcher *watch.Watcher, log func(string)) error {
	if f.listen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", watcher.ServeMetrics)
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second,
		IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // It returns only when it is closed.
	registerCleanup(cmd, func() { _ = server.Close() })
	log("serving http://" + listener.Addr().String() + "/metrics")
	return nil
}
