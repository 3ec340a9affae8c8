package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/operator"
	"github.com/workbench/workbench/internal/sanitize"
)

func newTuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune",
		Short: "Change a service's settings, evaluate the change, and persist it",
		Long: `Live changes go through the service's agent and need its token in WORKBENCH_WRITE_TOKEN. Each is a
trial that the service itself reverts when its TTL expires, unless it is kept.
On several replicas, a change goes to one canary first, and is compared with the others.
patch needs no agent.`,
		Example: `  workbench tune try :6060                 try and evaluate the first suggestion
  workbench tune set :6060 gogc=400        change a knob for five minutes
  workbench tune keep :6060                keep it until the process ends
  workbench tune patch .env gogc=400       persist it across restarts`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return newUsageError(cmd, errors.New("missing subcommand: specify list, set, keep, undo, try or patch"))
		},
	}
	cmd.AddCommand(newTuneListCommand(), newTuneSetCommand(), newTuneKeepCommand(), newTuneUndoCommand(),
		newTuneTryCommand(), newTunePatchCommand())
	return cmd
}

// addWriteFlags declares the flags that control write access. The token has no flag, because ps would show it.
func addWriteFlags(cmd *cobra.Command) *operator.Access {
	access := &operator.Access{Token: os.Getenv("WORKBENCH_WRITE_TOKEN")}
	cmd.Flags().BoolVar(&access.ReadOnly, "read-only", false, "make no change to a target or a config file")
	cmd.Flags().StringVar(&access.Name, "operator", "", "operator `name` recorded with each change (default user@host)")
	cmd.Flags().BoolVar(&access.AllowPlaintext, "allow-plaintext-write", false,
		"send the write token to another host without TLS")
	return access
}

// tuneFlags holds the flags of every tune command that connects to an agent.
type tuneFlags struct {
	target *targetFlags
	access *operator.Access
	format string
}

func addTuneFlags(cmd *cobra.Command) *tuneFlags {
	flags := &tuneFlags{target: addTargetFlags(cmd), access: addWriteFlags(cmd)}
	cmd.Flags().StringVar(&flags.format, "format", "text", "text or json")
	return flags
}

// tuneSession holds a tune command's targets and its connections to them.
type tuneSession struct {
	// Operator changes target: the only target or, once selected, a fleet's canary.
	*operator.Operator
	target  string
	fleet   operator.Fleet
	cmd     *cobra.Command
	monitor *monitor.Monitor
	useJSON bool
}

func (f *tuneFlags) openSession(cmd *cobra.Command, targets []string) (*tuneSession, error) {
	if f.format != "text" && f.format != "json" {
		return nil, newUsageError(cmd, fmt.Errorf("--format must be text or json, not %q", f.format))
	}
	m, err := f.target.createMonitor(cmd, targets, monitor.Options{})
	if err != nil {
		return nil, err
	}
	s := &tuneSession{cmd: cmd, monitor: m, useJSON: f.format == "json",
		fleet: operator.Fleet{Monitor: m, Access: *f.access, Targets: m.Targets()}}
	if len(s.fleet.Targets) == 0 {
		return nil, newUsageError(cmd, errors.New("missing argument: specify a TARGET"))
	}
	return s, s.selectTarget(s.fleet.Targets[0])
}

func (f *tuneFlags) openWriteSession(cmd *cobra.Command, targets []string) (*tuneSession, error) {
	session, err := f.openSession(cmd, targets)
	if err != nil {
		return nil, err
	}
	return session, session.CheckWritable()
}

func (s *tuneSession) selectTarget(target string) (err error) {
	s.target = target
	s.Operator, err = operator.New(s.monitor, target, s.fleet.Access)
	return err
}

func (s *tuneSession) hasMultipleTargets() bool { return len(s.fleet.Targets) > 1 }

// splitTargets separates the TARGET arguments from the knob arguments. A target may contain "=", as
// prom://host?job=shop does, but only after a colon or a slash. The first argument is a target unless it is an
// assignment or --targets is set, so that a malformed target gets a target error.
func splitTargets(cmd *cobra.Command, args []string) (targets, rest []string) {
	isListed := cmd.Flags().Changed("targets")
	for i, arg := range args {
		head, _, isAssignment := strings.Cut(arg, "=")
		_, portErr := strconv.ParseUint(arg, 10, 16)
		if strings.ContainsAny(head, ":/") || portErr == nil || i == 0 && !isAssignment && !isListed {
			targets = append(targets, arg)
		} else {
			rest = append(rest, arg)
		}
	}
	return targets, rest
}

// newArgumentCountError returns the usage error for too few or too many arguments.
func newArgumentCountError(cmd *cobra.Command) error {
	return newUsageError(cmd, errors.New("usage: "+cmd.UseLine()))
}

// errDeclined is returned when a change was not confirmed, so that a script gets a nonzero exit code.
var errDeclined = errors.New("the action was not confirmed and nothing was changed")

func newNoTerminalError(flag string) error {
	return fmt.Errorf("cannot prompt without a terminal: %w; pass --%s to confirm", errDeclined, flag)
}

// requireConfirmation returns nil if flag is set or the user confirms question at the terminal.
func requireConfirmation(cmd *cobra.Command, question, flag string) error {
	if isSet, _ := cmd.Flags().GetBool(flag); isSet {
		return nil
	}
	if !canPrompt(cmd) {
		return newNoTerminalError(flag)
	}
	if !promptYesNo(cmd, question) {
		return errDeclined
	}
	return nil
}

func canPrompt(cmd *cobra.Command) bool {
	in, ok := cmd.InOrStdin().(*os.File)
	return ok && isTerminal(in) && isTerminal(cmd.ErrOrStderr())
}

// promptYesNo prints question and reports whether the user confirms. A signal counts as no.
func promptYesNo(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question+" [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
	case <-cmd.Context().Done():
		fmt.Fprintln(cmd.ErrOrStderr())
		return false
	}
}

// printLine prints one sanitized line, so args may contain text from a target.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, sanitize.Line(fmt.Sprintf(format, args...)))
}

func printColumns(w io.Writer, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, sanitize.Line(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func printJSON[T knobsJSON | fleetKnobsJSON | changeJSON](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
