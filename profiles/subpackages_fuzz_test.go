package profiles_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/internal/logtest"
)

func readFixture(f *testing.F, path string) []byte {
	body, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	return body
}

func FuzzParseDump(f *testing.F) {
	text := string(readFixture(f, "goroutinedump/testdata/dump.txt"))
	for _, wrapText := range logtest.Wrappers {
		f.Add([]byte(wrapText(text)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		dump, err := goroutinedump.Parse(body)
		if err == nil {
			profiles.CheckOperations(t, dump.Profile())
		}
	})
}

func FuzzSummarizeTrace(f *testing.F) {
	f.Add(readFixture(f, "exectrace/testdata/blocking.trace"))
	f.Fuzz(func(t *testing.T, body []byte) {
		summary, err := exectrace.Summarize(bytes.NewReader(body))
		if err == nil {
			profiles.CheckOperations(t, summary.SchedDelay)
		}
	})
}
