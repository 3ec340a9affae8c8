package cli

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/internal/top"
)

// defaultTextRowCount fits a terminal of 24 lines, with the heading and the prompt.
const defaultTextRowCount = 18

type topFlags struct {
	format, base, sample string
	maxRowCount          int
	isCumulative         bool
}

func newTopCommand() *cobra.Command {
	var flags topFlags
	cmd := &cobra.Command{
		Use:   "top FILE...",
		Short: "List the top functions of a profile, dump, trace or recording",
		Long: `List the top functions of a profile, goroutine dump, execution trace, folded stacks or recording.
FILE is a path, a URL or - for standard input. Several files are summed. A directory, zip or tar
archive gives the sum over its processes of their CPU profiles and traces, or of their latest snapshots.

For a dump the values count goroutines. For a trace they are time spent waiting for a processor.
For an object graph or a heap dump, each row is a root with the bytes that it retains.`,
		Example: `  workbench top cpu.pprof
  workbench top heap.pprof --base heap-before.pprof --sample inuse_space
  kubectl logs checkout --previous | workbench top - --cum
  workbench top debug.zip --entries nodes/3/ --sample inuse_space
  workbench top cpu.pprof --format svg > cpu.svg`,
		Args: requireArguments("a file, a URL or - for standard input"),
	}
	cmd.Flags().StringVar(&flags.format, "format", "text", "`format` of the result: text, json, folded, svg or pprof")
	cmd.Flags().StringVar(&flags.base, "base", "", "`file` to subtract")
	cmd.Flags().StringVar(&flags.sample, "sample", "",
		"sample `type` to rank by, such as alloc_space (default: the file's own)")
	cmd.Flags().IntVarP(&flags.maxRowCount, "rows", "n", 0,
		fmt.Sprintf("`number` of functions to list, or 0 for all (default: %d as text, all as JSON)",
			defaultTextRowCount))
	cmd.Flags().BoolVar(&flags.isCumulative, "cum", false, "rank by cumulative cost, not flat")
	addFileFlags(cmd)
	access := addAccessFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		// Nearly all allocations stay live until exit, so early GC cycles free nothing.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
		return flags.run(cmd, names, access)
	}
	return cmd
}

func (f topFlags) run(cmd *cobra.Command, names []string, access *accessFlags) (err error) {
	write := top.Formats[f.format]
	switch {
	case write == nil:
		return newUsageError(cmd, fmt.Errorf("--format %q is not text, json, folded, svg or pprof", f.format))
	case f.maxRowCount < 0:
		return newUsageError(cmd, fmt.Errorf("-n cannot be negative, got %d", f.maxRowCount))
	case f.format == "text" && !cmd.Flags().Changed("rows"):
		f.maxRowCount = defaultTextRowCount
	}
	if err := files.CheckNames(append(slices.Clip(names), f.base)); err != nil {
		return newUsageError(cmd, err)
	}
	titles := make([]string, len(names))
	for i, name := range names {
		titles[i] = files.FormatTitle(name)
	}
	ranking := top.Ranking{Title: strings.Join(titles, " + "), MaxRowCount: f.maxRowCount, IsCumulative: f.isCumulative}
	o := newFileOptions(cmd, access, &ranking.Warnings)
	ranking.Measure, err = top.Load(cmd.Context(), names, f.sample, o)
	if err != nil {
		return err
	}
	if f.base != "" {
		base, err := top.Load(cmd.Context(), []string{f.base}, ranking.Measure.Name, o)
		if err != nil {
			return err
		}
		ranking.Base = &base
	}
	return write(ranking, cmd.OutOrStdout())
}
