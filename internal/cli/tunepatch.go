package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/operator"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/configfile"
)

type patchOptions struct {
	selector         configfile.Selector
	dryRun, readOnly bool
}

func newTunePatchCommand() *cobra.Command {
	o := &patchOptions{}
	cmd := &cobra.Command{
		Use: "patch [FILE] KNOB=VALUE...", Short: "Write a change into the service's config file",
		Args: requireArguments("a change, such as gogc=400"),
		Long: `Set gogc, gomemlimit, gomaxprocs or a VARIABLE of the service's own in a .env file, a Kubernetes
workload or ConfigMap, Helm values, a kustomization, a Compose file, or a systemd unit or drop-in.
It prints a diff first, and preserves all other content. If it cannot edit the file safely, it prints
a snippet to paste. Without a file, it prints the kubectl command and its reverse, or the Go statement.`,
		Example: `  workbench tune patch .env gogc=400 gomemlimit=900MiB
  workbench tune patch deploy.yaml --container app DB_MAX_OPEN=16
  workbench tune patch values.yaml --values-path server.extraEnv gogc=400
  workbench tune patch compose.yaml --workload shop gogc=400
  workbench tune patch /etc/systemd/system/shop.service gomemlimit=900MiB
  workbench tune patch --workload deployment/shop gogc=400`,
		RunE: o.run,
	}
	cmd.Flags().StringVar(&o.selector.Name, "workload", "",
		"the workload, ConfigMap or Compose service to change, as `kind/name` or name")
	cmd.Flags().StringVar(&o.selector.Container, "container", "", "the `name` of the container to change")
	cmd.Flags().StringVar(&o.selector.Namespace, "namespace", "", "the `name` of the workload's namespace")
	cmd.Flags().StringVar(&o.selector.ValuesPath, "values-path", "",
		"the `path` of the Helm value to change, as for helm --set")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "print the diff and write nothing")
	cmd.Flags().BoolVar(&o.readOnly, "read-only", false, "make no change to a target or a config file")
	cmd.Flags().BoolP("yes", "y", false, "do not prompt for confirmation")
	return cmd
}

func (o *patchOptions) run(cmd *cobra.Command, args []string) error {
	path := ""
	if name, _, isAssignment := strings.Cut(args[0], "="); !isAssignment || strings.ContainsAny(name, `/\`) {
		path, args = args[0], args[1:]
	}
	settings, err := tuning.ParseSettings(args)
	if err == nil && len(settings) == 0 {
		err = fmt.Errorf("missing argument: specify a value to set in %s, such as gogc=400", path)
	}
	if err != nil {
		return newUsageError(cmd, err)
	}
	if path == "" {
		return printPersistenceInstructions(cmd.OutOrStdout(), settings, o.selector.Workload)
	}
	edit, err := configfile.PlanEdit(path, settings, o.selector)
	if err != nil {
		return err
	}
	return o.confirmAndWrite(cmd, edit)
}

func (o *patchOptions) confirmAndWrite(cmd *cobra.Command, edit *configfile.Edit) error {
	stderr := cmd.ErrOrStderr()
	if len(edit.Variables) == 0 {
		printLine(stderr, "%s already has those values.", edit.Path)
		return nil
	}
	printLine(stderr, "%s", edit.Summary())
	fmt.Fprint(cmd.OutOrStdout(), edit.Diff())
	for _, note := range edit.Notes {
		printLine(stderr, "%s", note)
	}
	switch {
	case o.dryRun:
		return nil
	case o.readOnly:
		return operator.ErrReadOnly
	}
	if err := requireConfirmation(cmd, "Write the file?", "yes"); err != nil {
		return err
	}
	if err := edit.Write(); err != nil {
		return err
	}
	printLine(stderr, "Wrote %s. It takes effect when the service next starts from it.", edit.Path)
	return nil
}

// printPersistenceInstructions prints the kubectl command and Go statements. The reverse command is commented out,
// so that pasting the whole output does not undo the change.
func printPersistenceInstructions(w io.Writer, settings []diagnosis.Setting, workload tuning.Workload) error {
	for i, s := range settings {
		if knob, ok := tuning.LookupRuntimeKnob(s.Knob); ok {
			var err error
			settings[i].To, err = configfile.FormatRuntimeValue(knob, s.To)
			if err != nil {
				return err
			}
		}
	}
	instructions := tuning.FormatPersistence(settings, workload)
	if instructions.Kubectl != "" {
		printLine(w, "# In the service's environment: %s", strings.Join(instructions.Env, " "))
		printLine(w, "# On Kubernetes. %s", tuning.KubectlWarning)
		printLine(w, "%s", instructions.Kubectl)
		printLine(w, "# The reverse, if they were not set before:")
		printLine(w, "#   %s", instructions.KubectlRevert)
	}
	for _, line := range instructions.Go {
		printLine(w, "%s", line)
	}
	return nil
}
