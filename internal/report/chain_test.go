package report

import (
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles"
)

func TestChainIsInEveryFormatAndIsRedacted(t *testing.T) {
	inc := benignInput.buildIncident(t)
	frame := profiles.Frame{Function: "corp.example/secret/store.Refresh", File: "/home/secret/store.go", Line: 7}
	inc.Findings[0].Subject = diagnosis.Subject{Type: resources.Pool, Name: "secret.corp.internal:5432"}
	inc.Findings[0].Chain = []resources.Link{
		{Frame: frame, Goroutines: 30, WaitsFor: resources.Mutex},
		{Frame: frame, Goroutines: 1, WaitsFor: resources.Peer},
	}
	for name, expected := range map[string]string{"text": "held by 1 goroutine", "md": "held by 1 goroutine",
		"html": "held by 1 goroutine", "json": "waits_for"} {
		format, err := ParseFormat(name)
		if err != nil {
			t.Fatal(err)
		}
		text := renderReport(t, inc, Options{Format: format, Redact: true})
		assertContains(t, format, text, expected, "store.Refresh")
		if strings.Contains(text, "secret") {
			t.Errorf("%s report is not redacted:\n%s", name, text)
		}
	}
}
