package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/process"
)

func newPSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ps [PID...]",
		Short: "List local Go processes with their Go version and pprof address",
		Long: `List the Go processes on this Linux machine, or only those with the given PIDs. Attach to one
with 'workbench pid://PID'.

To find pprof, it connects to the listeners of each process that links net/http/pprof. A listener
gets one line feed, and a request only if it responds as an HTTP server.`,
		Example: `  workbench ps
  workbench ps 1234 --format json`,
	}
	format := cmd.Flags().String("format", "text", "output `format`: text or json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return runPS(cmd, args, *format) }
	return cmd
}

type processListJSON struct {
	// Schema is 1.
	Schema int `json:"schema"`
	process.Listing
}

func runPS(cmd *cobra.Command, args []string, format string) error {
	if format != "text" && format != "json" {
		return newUsageError(cmd, fmt.Errorf("--format must be text or json, not %q", format))
	}
	var pids []int
	for _, arg := range args {
		pid, err := process.ParsePID(arg)
		if err != nil {
			return newUsageError(cmd, fmt.Errorf("%w, not %q", err, probes.StripCredentials(arg)))
		}
		pids = append(pids, pid)
	}
	listing, err := process.List(cmd.Context(), pids)
	if err != nil {
		return err
	}
	if format == "json" {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(processListJSON{Schema: 1, Listing: listing})
	}
	if len(listing.Processes) == 0 {
		printLine(cmd.ErrOrStderr(), "No Go process was found.")
	} else if err := writeProcessTable(cmd.OutOrStdout(), listing.Processes); err != nil {
		return err
	}
	if listing.DeniedCount > 0 {
		printLine(cmd.ErrOrStderr(), "Processes that only root or their own user can inspect: %d", listing.DeniedCount)
	}
	return nil
}

func writeProcessTable(w io.Writer, processes []process.Summary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PID\tNAME\tGO\tVERSION\tRESIDENT\tPPROF")
	for _, p := range processes {
		pprof := cmp.Or(p.Pprof, "- "+p.PprofError)
		if p.Pprof != "" && p.InOtherNetworkNamespace {
			pprof += " (in its network namespace)"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", p.PID, p.Name, sanitize.Line(p.GoVersion),
			sanitize.Line(cmp.Or(p.Version, "-")), units.Bytes.Format(float64(p.ResidentBytes)), sanitize.Line(pprof))
	}
	return table.Flush()
}
