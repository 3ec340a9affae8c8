package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPagesKeepTheHelpText(t *testing.T) {
	directory := t.TempDir()
	if err := writePages(directory); err != nil {
		t.Fatal(err)
	}
	for name, texts := range map[string][]string{
		"workbench.1":            {"WORKBENCH_TOKEN_FILE", "workbench-kubectl(1)"},
		"workbench-attach.1":     {`import _ "net/http/pprof"`, "\n  dns://NAME:PORT\n"},
		"workbench-tune-patch.1": {"[FILE] KNOB=VALUE...", "--values-path"},
	} {
		page, err := os.ReadFile(filepath.Join(directory, name))
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range texts {
			if !strings.Contains(string(page), text) {
				t.Errorf("%s does not contain %q:\n%s", name, text, page)
			}
		}
	}
}
