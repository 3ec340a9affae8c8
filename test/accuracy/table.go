package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/stats"
)

// printTables writes the incorrect runs, and then a summary of each suite, as Markdown.
func printTables(w io.Writer, runs []*run) {
	printHeader(w, "Incorrect case", "Expected", "Actual")
	var suites []string
	for _, r := range runs {
		if result := r.computeScore(); !result.isCorrect {
			printRow(w, r.getName(), formatExpectations(r.expected), result.text)
		}
		if !slices.Contains(suites, r.suite) {
			suites = append(suites, r.suite)
		}
	}
	fmt.Fprintln(w)
	printHeader(w, "Suite", "Faulty: kind and culprit first", "Faulty with the verdict ok", "Healthy: no warning",
		"Median delay")
	for _, suite := range suites {
		printSuite(w, suite, slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.suite != suite }))
	}
}

func printSuite(w io.Writer, suite string, runs []*run) {
	var faulty, namedCount, missedCount, healthy, quietCount int
	var delays []float64
	for _, r := range runs {
		result := r.computeScore()
		switch {
		case r.isHealthy():
			healthy, quietCount = healthy+1, quietCount+countIf(result.isCorrect)
		case result.isCorrect:
			faulty, namedCount, delays = faulty+1, namedCount+1, append(delays, result.delay.Seconds())
		default:
			faulty, missedCount = faulty+1, missedCount+countIf(result.isOK)
		}
	}
	delay := "none"
	if len(delays) > 0 {
		delay = fmt.Sprintf("%.1f s", stats.Median(delays))
	}
	printRow(w, suite, formatRatio(namedCount, faulty), fmt.Sprint(missedCount), formatRatio(quietCount, healthy),
		delay)
}

func formatExpectations(expectations []expectation) string {
	var parts []string
	for _, e := range expectations {
		part := strings.Join(e.kinds, " or ") + " in " + strings.Join(e.culprits, " or ")
		parts = append(parts, strings.TrimSuffix(part, " in "))
	}
	return cmp.Or(strings.Join(parts, "; "), "healthy")
}

func countIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func formatRatio(correct, total int) string {
	if total == 0 {
		return "none"
	}
	return fmt.Sprintf("%d of %d (%d%%)", correct, total, 100*correct/total)
}

func printHeader(w io.Writer, titles ...string) {
	printRow(w, titles...)
	fmt.Fprintln(w, strings.Repeat("|---", len(titles))+"|")
}

func printRow(w io.Writer, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(w, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	fmt.Fprintln(w, "|")
}
