package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/probes/discovery"
)

// listTargetFiles returns the --targets files that apply. Targets in args override a file from the environment or
// the config file, so that a change meant for one process cannot reach a fleet.
func (f *targetFlags) listTargetFiles(cmd *cobra.Command, args []string) []string {
	if flag := cmd.Flag("targets"); flag == nil || len(args) > 0 && flag.Value.String() == flag.DefValue {
		return nil
	}
	return f.files
}

// resolveTargets returns args, followed by the targets in the --targets files.
func (f *targetFlags) resolveTargets(cmd *cobra.Command, args []string) ([]string, error) {
	targets := slices.Clone(args)
	for _, name := range f.listTargetFiles(cmd, args) {
		targetNames, err := readTargets(cmd, name)
		if err != nil {
			return nil, fmt.Errorf("--targets: %w", err)
		}
		targets = append(targets, targetNames...)
	}
	if len(targets) == 0 {
		return nil, newUsageError(cmd, errors.New("missing argument: specify a target, such as :6060"))
	}
	return targets, nil
}

func readTargets(cmd *cobra.Command, name string) ([]string, error) {
	if name == "-" {
		return discovery.ReadTargets("standard input", cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return discovery.ReadTargets(name, file)
}

// logInOnTerminal lets ssh prompt, if standard error is a terminal. It must precede the live view.
func logInOnTerminal(cmd *cobra.Command, sources []discovery.Source) error {
	terminal, isFile := cmd.ErrOrStderr().(*os.File)
	if !isFile || !isTerminal(terminal) {
		return nil
	}
	for _, source := range sources {
		registerCleanup(cmd, source.Close)
	}
	return discovery.LogIn(cmd.Context(), sources, terminal)
}

// awaitReplicas waits for the first response of every discovery source. It returns an error if no target was found,
// and otherwise prints a warning for each source that failed.
func awaitReplicas(cmd *cobra.Command, m *monitor.Monitor, follower *monitor.Follower) error {
	select {
	case <-follower.Listed:
	case <-cmd.Context().Done():
		return errors.New("interrupted during replica discovery")
	}
	now := m.Now()
	if err := checkTargetsDiscovered(now); err != nil {
		return err
	}
	for _, gap := range now.Gaps {
		printWarning(cmd, gap.Message+". "+gap.Hint)
	}
	return nil
}

// checkTargetsDiscovered returns the discovery errors if no target has ever been found.
func checkTargetsDiscovered(now *incident.Incident) error {
	if len(now.Targets) > 0 {
		return nil
	}
	var errs []error
	for _, gap := range now.Gaps {
		errs = append(errs, gap.Reason())
	}
	return errors.Join(errs...)
}
