package top

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/files"
)

// corpusFile is a row of expected.tsv, in a directory of files from other projects' tests.
type corpusFile struct{ name, path, kind, sampleType, total string }

func listCorpusFiles(t *testing.T) []corpusFile {
	t.Helper()
	directory := os.Getenv("WORKBENCH_CORPUS")
	if directory == "" {
		t.Skip("WORKBENCH_CORPUS is not set")
	}
	table, err := os.ReadFile(filepath.Join(directory, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	var rows []corpusFile
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, "\t")
		rows = append(rows, corpusFile{fields[0], filepath.Join(directory, fields[0]), fields[1], fields[2], fields[3]})
	}
	return rows[1:]
}

func mustLoad(t *testing.T, path, sample string) Measure {
	t.Helper()
	m, err := Load(t.Context(), []string{path}, sample, files.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCorpusTotals(t *testing.T) {
	for _, f := range listCorpusFiles(t) {
		m := mustLoad(t, f.path, "")
		total := strconv.FormatInt(m.getTotal(), 10)
		if f.kind != "trace" && total != f.total {
			t.Errorf("%s: the total is %s, expected %s", f.name, total, f.total)
		}
		if f.kind != "dump" && m.Name != f.sampleType {
			t.Errorf("%s: the sample type is %q, expected %q", f.name, m.Name, f.sampleType)
		}
	}
}
