package incident_test

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/recording"
)

// fixture is a recording of one test service, with the findings that testdata/expected.tsv lists for it.
type fixture struct {
	// expected is empty for a healthy service.
	expected []expectedFinding
	events   []event.Event
}

// expectedFinding accepts any one of culprits, which are function names without their package.
type expectedFinding struct {
	kind     diagnosis.Kind
	culprits []string
	isNote   bool
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadEvents(t testing.TB, name string) []event.Event {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+recording.Extension))
	requireNoError(t, err)
	reader, err := recording.NewReader(bytes.NewReader(data))
	requireNoError(t, err)
	events := slices.Collect(reader.Events())
	if notices := reader.Notices(); len(events) == 0 || len(notices) > 0 {
		t.Fatalf("read %s: %d events, notices %q", name, len(events), notices)
	}
	return events
}

func loadExpectations(t testing.TB) map[string][]expectedFinding {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "expected.tsv"))
	requireNoError(t, err)
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.Comment = '\t', '#'
	rows, err := reader.ReadAll()
	requireNoError(t, err)
	expectations := map[string][]expectedFinding{}
	for _, row := range rows {
		name, kind, culprits := row[0], row[1], row[2]
		if kind == "-" {
			expectations[name] = nil
			continue
		}
		kind, isNote := strings.CutPrefix(kind, "info:")
		expectations[name] = append(expectations[name],
			expectedFinding{diagnosis.Kind(kind), strings.Fields(culprits), isNote})
	}
	return expectations
}

func forEachFixture(t *testing.T, test func(*testing.T, fixture)) {
	for name, expected := range loadExpectations(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, fixture{expected, loadEvents(t, name)})
		})
	}
}
