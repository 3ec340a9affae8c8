package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/monitor"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
)

// samplingGracePeriod is how far a check may exceed --for to collect enough samples for a verdict.
const samplingGracePeriod = 10 * time.Second

type checkFlags struct {
	*targetFlags
	duration       time.Duration
	format, output string
	base           string
	shouldRedact   bool
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check TARGET... | FILE...",
		Short: "Observe targets or read files, and print the findings and the checklist",
		Long: `Observe live targets, or read a recording, profiles, dumps or traces, and print the findings
and the checklist. Ctrl-C ends the observation early and still prints them.

Exit codes: 0 no warning or failure, 1 warning or failure, 2 usage error or insufficient evidence.`,
		Example: `  workbench check :6060
  workbench check checkout:6060 --for 1m -o report.html
  workbench check k8s://shop/deploy/checkout:6060
  workbench check :6060 --format json | jq '.findings[0]'
  workbench check canary:6060 --base before.tar.gz -o results.xml
  workbench check goroutines.txt heap.pprof`,
	}
	f := checkFlags{targetFlags: addTargetFlags(cmd)}
	cmd.Flags().DurationVar(&f.duration, "for", 15*time.Second, "how long to observe")
	cmd.Flags().StringVar(&f.format, "format", "",
		"`format` of the result: text, json, md, html or junit (default: from the extension of -o, or text)")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the result to this `file`")
	cmd.Flags().BoolVar(&f.shouldRedact, "redact", false, "remove host names, paths and label values")
	addFileFlags(cmd)
	cmd.Flags().StringVar(&f.base, "base", "", "`file` or live target to compare with; --for then defaults to 1m")
	cmd.RunE = f.run
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) error {
	if len(args)+len(f.files) == 0 {
		return newUsageError(cmd, errors.New("missing argument: specify a target, such as :6060, or a file"))
	}
	options, err := f.parseReportOptions(cmd, args)
	if err != nil {
		return newUsageError(cmd, err)
	}
	collect := f.collectEvidence
	if f.base != "" {
		collect = f.compareWithBase
	}
	m, err := collect(cmd, args)
	if err != nil {
		return err
	}
	result := m.Now()
	if f.output == "" || f.output == "-" {
		err = report.Write(cmd.OutOrStdout(), result, options)
	} else {
		err = saveReport(cmd, f.output, result, options)
	}
	switch {
	case err != nil:
		return err
	case result.Verdict == incident.Inconclusive:
		return errors.New("insufficient evidence for a verdict; the report lists what is missing")
	case result.Verdict != incident.OK:
		return errFindings
	}
	return nil
}

// parseReportOptions validates the output flags before the observation starts.
func (f *checkFlags) parseReportOptions(cmd *cobra.Command, args []string) (options report.Options, err error) {
	options = report.Options{Format: report.Text, Redact: f.shouldRedact}
	toFile := f.output != "" && f.output != "-"
	if toFile {
		if err := checkOutput(cmd, f.output, args); err != nil {
			return options, err
		}
		if err := recording.CheckReplaceable(f.output); err != nil {
			return options, fmt.Errorf("-o: %w", err)
		}
	}
	extensionFormat, extensionErr := report.InferFormat(f.output)
	// The extension of -o takes precedence over a format from the environment or the config file.
	isExplicit := f.format != cmd.Flag("format").DefValue
	switch {
	case f.duration <= 0:
		err = fmt.Errorf("--for must be greater than 0, got %v", f.duration)
	case toFile && !isExplicit && (extensionErr == nil || f.format == ""):
		options.Format, err = extensionFormat, extensionErr
	case f.format != "":
		options.Format, err = report.ParseFormat(f.format)
	}
	return options, err
}

func (f *checkFlags) collectEvidence(cmd *cobra.Command, args []string) (*monitor.Monitor, error) {
	if !slices.ContainsFunc(args, isFile) {
		m, err := f.createMonitor(cmd, args, monitor.Options{})
		if err != nil {
			return nil, err
		}
		return m, observeTargets(cmd, m, f.duration, samplingGracePeriod)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return !isFile(arg) }) ||
		len(f.listTargetFiles(cmd, args)) > 0 {
		return nil, newUsageError(cmd, errors.New("arguments must be targets or files, not both"))
	}
	settings, err := f.parseLimitSettings()
	if err != nil {
		return nil, newUsageError(cmd, err)
	}
	return loadFiles(cmd, args, f.accessFlags, settings)
}

// isFile reports whether arg is a file path, existing or not, as opposed to a target.
func isFile(arg string) bool {
	if info, err := os.Stat(arg); err == nil {
		return info.Mode()&fs.ModeSocket == 0
	}
	_, portErr := strconv.ParseUint(arg, 10, 16)
	return portErr != nil && !strings.Contains(strings.TrimPrefix(arg, filepath.VolumeName(arg)), ":") &&
		!strings.Contains(arg, "/debug/pprof")
}
