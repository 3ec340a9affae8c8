// Command accuracy runs the real workbench binary against every test service, and prints as Markdown how often it
// names the right fault. It needs what `.ci/install --accuracy` provides. Run it from the top of the checkout:
//
//	go run ./test/accuracy [flags] [PATTERN]
//
// PATTERN is a regular expression that selects cases by "suite.scenario", by expected kind, or by "healthy". The exit
// status is 1 if any diagnosis was incorrect.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/workbench/workbench/test/testenv"
)

const defaultBackground = "stacks=1000"

var errIncorrect = errors.New("some diagnoses were incorrect")

func main() {
	r := &runner{progress: os.Stderr}
	flag.Float64Var(&r.cores, "cores", 1.3, "CPU that concurrent runs may use together")
	flag.StringVar(&r.background, "background", defaultBackground,
		"SERVICE_BACKGROUND `options` of each service; empty for none")
	flag.StringVar(&r.recordDirectory, "record", "", "record each run in this `directory`, and score the recording")
	flag.BoolVar(&r.isReplay, "replay", false, "score the recordings in the -record directory, and start no service")
	flag.BoolVar(&r.useTraces, "trace", false, "run with --trace on")
	skip := flag.String("skip", "^$", "omit the cases that match this `pattern`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runInScope(func(t testenv.TB) error { return r.printAccuracy(ctx, t, flag.Arg(0), *skip) })
	stop()
	if errors.Is(err, errIncorrect) {
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(2)
	}
}

func (r *runner) printAccuracy(ctx context.Context, t testenv.TB, pattern, skip string) error {
	switch {
	case flag.NArg() > 1:
		return fmt.Errorf("expected flags and then one pattern, got %d arguments", flag.NArg())
	case r.isReplay && r.recordDirectory == "":
		return errors.New("-replay requires -record DIRECTORY")
	case r.recordDirectory != "":
		if err := os.MkdirAll(r.recordDirectory, 0o755); err != nil {
			return err
		}
	}
	cases, err := selectCases(".", pattern, skip)
	if err != nil {
		return err
	}
	runs := r.runCases(ctx, t, cases)
	printTables(os.Stdout, runs)
	if slices.ContainsFunc(runs, func(r *run) bool { return !r.computeScore().isCorrect }) {
		return errIncorrect
	}
	return nil
}

func selectCases(root, pattern, skip string) ([]testCase, error) {
	include, includeErr := regexp.Compile(pattern)
	exclude, excludeErr := regexp.Compile(skip)
	cases, loadErr := loadCases(root)
	if err := errors.Join(includeErr, excludeErr, loadErr); err != nil {
		return nil, err
	}
	cases = slices.DeleteFunc(cases, func(c testCase) bool {
		labels := []string{c.getName(), formatExpectations(c.expected)}
		return !slices.ContainsFunc(labels, include.MatchString) || slices.ContainsFunc(labels, exclude.MatchString)
	})
	if len(cases) == 0 {
		return nil, fmt.Errorf("no case matches the pattern %q", pattern)
	}
	return cases, nil
}
