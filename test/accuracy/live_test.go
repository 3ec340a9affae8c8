//go:build integration

package main

import (
	"io"
	"testing"
	"time"

	"github.com/workbench/workbench/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// These faults are queues that persist whatever else the machine is doing. They check each library's signatures
// against the running toolchain and the library's version in test/services/go.mod.
func TestSustainedFaultsAreNamedBesideBackground(t *testing.T) {
	cases, err := selectCases(checkoutRoot, `^(demo\.(pool-exhausted|deadlock|rate-limited)|`+
		`clients\.(sql-small-pool|pgx-nested-query|redis-blocking-pops|grpc-stream-quota|hung-mount)|`+
		`plain\.(recursive-read-lock|http-conns-per-host)|pairs\.slow-log-pipe\+reload-under-lock)$`, "^$")
	if err != nil {
		t.Fatal(err)
	}
	r := &runner{cores: 1, background: defaultBackground, progress: io.Discard}
	// A busy machine may yield too few samples, so an incorrect case is observed again for longer.
	var incorrect []*run
	for attempt := 0; attempt < 2 && len(cases) > 0; attempt++ {
		runs := r.runCases(t.Context(), t, cases)
		cases, incorrect = nil, nil
		for _, result := range runs {
			if !result.computeScore().isCorrect {
				result.duration = time.Minute
				cases, incorrect = append(cases, result.testCase), append(incorrect, result)
			}
		}
	}
	for _, result := range incorrect {
		t.Errorf("%s: expected %s, got %s", result.getName(), formatExpectations(result.expected),
			result.computeScore().text)
	}
}
