package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/operator"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/top"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/retention"
)

// heapSummaryRows fits a terminal of 24 lines, with the estimate and a path under each row.
const heapSummaryRows = 6

type heapFlags struct {
	target *targetFlags
	access *operator.Access
	output string
	binary *string
}

func newHeapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "heap TARGET",
		Short: "Capture a service's object graph, and list what retains its memory",
		Long: `Capture the object graph through the service's agent, and list the variables and goroutines
that keep memory reachable. The capture pauses the service, so it shows the predicted pause and asks
first. It needs the write token in WORKBENCH_WRITE_TOKEN. No object contents leave the process.`,
		Example: `  workbench heap :6060 -o before.graph
  workbench heap :6060 -o after.graph --yes
  workbench top after.graph --base before.graph --binary ./checkout
  workbench open after.graph`,
	}
	f := heapFlags{target: addTargetFlags(cmd), access: addWriteFlags(cmd), binary: addBinaryFlag(cmd)}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the graph to this new `file` (default heap-TIME.graph)")
	cmd.Flags().Bool("yes", false, "do not ask before pausing the service")
	cmd.RunE = f.run
	return cmd
}

func addBinaryFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("binary", "", "`executable` that names the fields in an object graph or heap dump")
}

func (f *heapFlags) run(cmd *cobra.Command, targets []string) error {
	executable, err := files.ReadExecutable(*f.binary)
	if err != nil {
		return err
	}
	o, err := f.openOperator(cmd, targets)
	if err != nil {
		return err
	}
	estimate, err := o.EstimateHeapCapture(cmd.Context())
	if err != nil {
		return err
	}
	for _, sentence := range retention.DescribeEstimate(estimate) {
		printLine(cmd.ErrOrStderr(), "%s", sentence)
	}
	if err := requireConfirmation(cmd, "Pause the service?", "yes"); err != nil {
		return err
	}
	path, snapshot, err := f.saveCapture(cmd, o, estimate)
	if err != nil {
		return err
	}
	printLine(cmd.ErrOrStderr(), "Paused for %s. Wrote %s", units.FormatDuration(snapshot.Pause), path)
	profile, err := snapshot.Analyze(executable)
	if err != nil {
		return err
	}
	for _, warning := range profile.Warnings {
		printWarning(cmd, warning)
	}
	measure := top.Measure{Name: retention.SpaceType, Profile: profile, Column: profile.Default}
	return top.Formats["text"](top.Ranking{
		Title: path, Measure: measure, MaxRowCount: heapSummaryRows, AllRowsHint: "'workbench top -n 0 FILE'",
	}, cmd.OutOrStdout())
}

func (f *heapFlags) openOperator(cmd *cobra.Command, targets []string) (*operator.Operator, error) {
	m, err := f.target.createMonitor(cmd, targets, monitor.Options{})
	if err != nil {
		return nil, err
	}
	names := m.Targets()
	if len(names) != 1 {
		return nil, newUsageError(cmd,
			fmt.Errorf("specify one TARGET, not %d: a capture pauses one process", len(names)))
	}
	return operator.New(m, names[0], *f.access)
}

// saveCapture creates the output file first, so that a bad path does not cost a pause.
func (f *heapFlags) saveCapture(
	cmd *cobra.Command, o *operator.Operator, estimate agent.HeapEstimate,
) (path string, snapshot *retention.Snapshot, err error) {
	path = f.output
	if path == "" {
		path = "heap-" + time.Now().Format(outfile.TimeLayout) + ".graph"
	}
	file, err := outfile.CreateUnique(strings.TrimSuffix(path, filepath.Ext(path)), filepath.Ext(path))
	if err != nil {
		return "", nil, err
	}
	graph, snapshot, err := o.CaptureHeap(cmd.Context(), estimate)
	if err == nil {
		_, err = file.Write(graph)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return "", nil, errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), snapshot, nil
}
