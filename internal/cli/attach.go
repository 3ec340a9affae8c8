package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/app"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/operator"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/probes/discovery"
)

func newAttachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach TARGET...",
		Short: "Watch live services in the terminal (the default command)",
		Long: `Watch live services in the terminal. A TARGET is :6060, host:6060, a URL with any prefix, or
unix:///path. The service needs only import _ "net/http/pprof".

These reach one process:
  pid://PID                          on this Linux machine; 'workbench ps' lists them
  ssh://[USER@]HOST[:PORT]/HOST:PORT an address as seen from an SSH host

These discover all replicas of a service, and track them as they are added and removed:
  dns://NAME:PORT
  prom://HOST:9090?job=NAME          add &port=6060 if pprof and metrics use different ports
  k8s://NAMESPACE/deploy/NAME:PORT   or pod, sts, ds, rs, svc; or k8s://NAMESPACE/app=NAME:PORT`,
		Example: `  workbench attach :6060
  workbench attach https://checkout.internal/admin --token-file token
  workbench attach checkout:6060 --metrics :9090 --cpus 2 --memory-limit 1GiB
  workbench attach ssh://deploy@web-1/localhost:6060
  workbench attach k8s://shop/deploy/checkout:6060
  workbench attach --targets replicas.txt`,
	}
	configureAttach(cmd)
	return cmd
}

// configureAttach gives a command the flags and the action of attach.
func configureAttach(cmd *cobra.Command) {
	flags := addLiveAppFlags(cmd, addTargetFlags(cmd))
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		if len(targets)+len(flags.files) == 0 && !cmd.HasParent() {
			return cmd.Help()
		}
		if i := slices.IndexFunc(targets, isFile); i >= 0 {
			return newInvalidTargetError(cmd, targets[i])
		}
		targets, err := flags.resolveTargets(cmd, targets)
		if err != nil {
			return err
		}
		if err := requireTerminal(cmd,
			"Use 'workbench check TARGET' for a report, or 'workbench record TARGET -o FILE' to record the evidence."); err != nil {
			return err
		}
		return flags.runLiveApp(cmd, targets)
	}
}

// newInvalidTargetError returns the error for an arg that is a file, a mistyped command or a host without a port.
func newInvalidTargetError(cmd *cobra.Command, arg string) error {
	if _, err := os.Stat(arg); err == nil {
		return fmt.Errorf("%s is a file, not a target\nTry 'workbench open %[1]s', or --targets %[1]s if it lists targets", arg)
	}
	if arg == "version" {
		return newUsageError(cmd, errors.New("the version is printed by 'workbench --version'"))
	}
	if suggestions := cmd.SuggestionsFor(arg); len(suggestions) > 0 {
		return newUsageError(cmd,
			fmt.Errorf("unknown command %q; did you mean %s?", arg, strings.Join(suggestions, " or ")))
	}
	return newUsageError(cmd,
		fmt.Errorf("%q is neither a command nor a target such as :6060, host:6060, a URL or unix:///path", arg))
}

func requireTerminal(cmd *cobra.Command, alternative string) error {
	if !isTerminal(cmd.OutOrStdout()) || os.Getenv("TERM") == "dumb" {
		return errors.New("the live view needs a terminal\n" + alternative)
	}
	return nil
}

// liveAppFlags are shared by the commands that run the terminal app on live targets.
type liveAppFlags struct {
	*targetFlags
	writeAccess *operator.Access
	app         *app.Options
}

func addLiveAppFlags(cmd *cobra.Command, target *targetFlags) liveAppFlags {
	return liveAppFlags{target, addWriteFlags(cmd), addAppFlags(cmd)}
}

// addAppFlags declares the terminal app's flags, and returns the options that they set.
func addAppFlags(cmd *cobra.Command) *app.Options {
	options := &app.Options{}
	cmd.Flags().StringArrayVar(&options.SourceDirs, "source", nil,
		"`directory` of the service's source code (repeatable)")
	cmd.Flags().BoolVar(&options.ASCII, "ascii", false, "draw with ASCII characters only")
	return options
}

// runLiveApp runs the terminal app on live targets, and records them.
func (f liveAppFlags) runLiveApp(cmd *cobra.Command, targets []string) error {
	subject, err := discovery.ParseTargetName(targets[0])
	if err != nil {
		return err
	}
	recorder := recording.NewAutomatic(subject)
	m, _, err := f.startDiscovery(cmd, targets, monitor.Options{Sink: recorder.Add})
	if err != nil {
		return errors.Join(err, recorder.Close())
	}
	recorder.SetIncidentSource(m.Now)
	options := *f.app
	options.Monitor, options.Recorder, options.Access, options.Stderr = m, recorder, *f.writeAccess, cmd.ErrOrStderr()
	options.Targets = m.Targets()
	if len(options.Targets) == 0 {
		options.Targets = []string{subject}
	}
	err = app.Run(cmd.Context(), options)
	_ = recorder.Close() // Status reports the error.
	if status := recorder.Status().String(); status != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), sanitize.Text(status))
	}
	// Return connection errors so that their hints are printed after the screen closes, where they can be copied.
	return cmp.Or(err, checkTargetsDiscovered(m.Now()), checkTargetsReached(m.Now(), hasNoFindings))
}
