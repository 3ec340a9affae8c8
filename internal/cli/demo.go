package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/demo"
)

type demoFlags struct {
	liveAppFlags
	options             demo.Options
	isList, shouldServe bool
}

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [SCENARIO]",
		Short: "Start a built-in faulty service and attach to it",
		Long: `Start a demo service that has the scenario's fault, with a load generator, and attach to it. It
listens on loopback only, and exits with workbench. With --replicas it starts several processes,
one of them faulty, and --serve prints one URL per line.`,
		Example: `  workbench demo
  workbench demo --list
  workbench demo pool-exhausted --stock
  workbench demo lock-contention --replicas 20
  workbench demo gc-thrash --serve --listen :6060`,
		Args: cobra.MaximumNArgs(1),
	}
	for _, scenario := range demo.ListScenarios() {
		cmd.ValidArgs = append(cmd.ValidArgs, cobra.CompletionWithDesc(scenario.Name, scenario.Description))
	}
	f := demoFlags{liveAppFlags: addLiveAppFlags(cmd, addProbeFlags(cmd))}
	cmd.Flags().BoolVar(&f.isList, "list", false, "list the scenarios")
	cmd.Flags().BoolVar(&f.shouldServe, "serve", false, "run only the service, and print its URL")
	cmd.Flags().BoolVar(&f.options.Stock, "stock", false, "omit the agent and serve only net/http/pprof")
	cmd.Flags().IntVar(&f.options.Replicas, "replicas", 0,
		"run this `number` of processes (default: 1, or what the scenario needs)")
	cmd.Flags().IntVar(&f.options.FaultyCount, "sick", 1, "the `number` of replicas that have the fault")
	cmd.Flags().StringVar(&f.options.Listen, "listen", "",
		"loopback `address` to listen on; replicas take the ports after it (default: a free port)")
	cmd.Flags().DurationVar(&f.options.Lifetime, "for", demo.DefaultLifetime,
		"how long the service runs before it exits")
	cmd.RunE = f.run
	return cmd
}

func (f *demoFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		f.options.Scenario = args[0]
	}
	switch {
	case f.isList:
		return listScenarios(cmd.OutOrStdout())
	case f.shouldServe:
		f.options.WriteToken = f.writeAccess.Token
		return demo.Serve(cmd.Context(), f.options, cmd.OutOrStdout())
	}
	if err := requireTerminal(cmd,
		"Run 'workbench demo --serve', and 'workbench check URL' on the URL that it prints."); err != nil {
		return err
	}
	fleet, err := demo.StartFleet(cmd.Context(), f.options)
	if err != nil {
		return err
	}
	defer fleet.Stop()
	f.writeAccess.Token, f.app.Demo = fleet.WriteToken, true
	return f.runLiveApp(cmd, fleet.URLs())
}

func listScenarios(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, scenario := range demo.ListScenarios() {
		fmt.Fprintf(table, "%s\t%s\n", scenario.Name, scenario.Description)
	}
	return table.Flush()
}
