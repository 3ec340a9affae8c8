package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/test/testenv"
)

// testCase is a service to attach to, with the findings that it should get.
type testCase struct {
	// suite is the directory of its program under test/services, or demoSuite or pairSuite.
	suite, program, scenario string
	release                  testenv.Release
	// expected is empty for a healthy service. Of several faults, any may come first and all must be named.
	expected []expectation
	duration time.Duration
	// cores is roughly the CPU that it uses, with its load and peers.
	cores float64
}

// expectation is one fault. Its labels are model-labelled, from the service's source.
type expectation struct {
	kinds []string
	// culprits is empty if no function is responsible.
	culprits []string
}

const (
	demoSuite = "demo"
	pairSuite = "pairs"
	// notePrefix marks a kind that is expected with the severity info.
	notePrefix = "info:"
)

func (c testCase) getName() string { return c.suite + "." + c.scenario }

func (c testCase) isHealthy() bool { return len(c.expected) == 0 }

// loadCases reads every expected.tsv below root, the top of the checkout, and adds the pairs.
func loadCases(root string) ([]testCase, error) {
	paths, err := filepath.Glob(filepath.Join(root, "test", "services", "*", "expected.tsv"))
	if err != nil {
		return nil, err
	}
	cases, err := readCases(filepath.Join(root, "test", "accuracy", "expected.tsv"), demoSuite)
	for _, path := range paths {
		suite, suiteErr := readCases(path, filepath.Base(filepath.Dir(path)))
		cases, err = append(cases, suite...), errors.Join(err, suiteErr)
	}
	return append(cases, listPairs(cases)...), err
}

// readCases reads rows of scenario, kinds, culprits, seconds, cores and optionally a Go version. A scenario with
// several faults has a row for each.
func readCases(path, suite string) ([]testCase, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.Comment, reader.FieldsPerRecord = '\t', '#', -1
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	var cases []testCase
	for _, row := range rows {
		row = append(row, "", "", "", "", "")
		seconds, secondsErr := strconv.Atoi(row[3])
		cores, coresErr := strconv.ParseFloat(row[4], 64)
		if err := errors.Join(secondsErr, coresErr); err != nil {
			return nil, fmt.Errorf("read %s: scenario %s: %w", path, row[0], err)
		}
		if len(cases) == 0 || cases[len(cases)-1].scenario != row[0] {
			cases = append(cases, testCase{suite: suite, program: suite, scenario: row[0],
				release: testenv.Release(row[5])})
		}
		c := &cases[len(cases)-1]
		c.duration, c.cores = max(c.duration, time.Duration(seconds)*time.Second), max(c.cores, cores)
		if row[1] != "-" {
			c.expected = append(c.expected, expectation{strings.Fields(row[1]), strings.Fields(row[2])})
		}
	}
	return cases, nil
}

// pairedPrograms lists the programs whose scenarios can share a process.
var pairedPrograms = []string{"plain", "clients", "assorted"}

// maxPairedCores keeps scenarios that need the machine to themselves out of the pairs.
const maxPairedCores = 0.1

// listPairs combines each light fault with the next one of its program, and with every other of its kind.
func listPairs(cases []testCase) (pairs []testCase) {
	for _, program := range pairedPrograms {
		faults := slices.DeleteFunc(slices.Clone(cases), func(c testCase) bool {
			return c.program != program || len(c.expected) != 1 || c.cores > maxPairedCores ||
				len(c.expected[0].culprits) == 0 || strings.HasPrefix(c.expected[0].kinds[0], notePrefix)
		})
		for i, first := range faults {
			for j, second := range faults[i+1:] {
				if j > 0 && first.expected[0].kinds[0] != second.expected[0].kinds[0] {
					continue
				}
				pairs = append(pairs, testCase{
					suite: pairSuite, program: program, scenario: first.scenario + "+" + second.scenario,
					expected: slices.Concat(first.expected, second.expected),
					duration: max(first.duration, second.duration), cores: first.cores + second.cores,
				})
			}
		}
	}
	return pairs
}
