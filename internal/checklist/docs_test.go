package checklist

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/checklist.md")

const preamble = `# The checklist

<!-- Written by: go test ./internal/checklist -update -->

Screen 7 lists these items worst first, and every report lists them. [Findings](findings.md) count against them.
[The config file](config.md) sets thresholds and waivers.

| Status | Meaning |
|---|---|
| pass, warn, fail | Measured, or answered by you where nothing could be measured |
| unknown | The evidence is missing or too old, and the item says how to get it. It is never a pass |
| manual | It needs your answer |

An answer never overrules a measurement. A waiver, which needs a reason, keeps the item's status in the report and
takes it out of the verdict. A report gives each item the worst status that it had in the observed period.
`

func TestChecklistPageIsCurrent(t *testing.T) {
	page := bytes.NewBufferString(preamble)
	group := ""
	for _, q := range itemDefinitions {
		if q.Group != group {
			group = q.Group
			fmt.Fprintf(page, "\n## %s\n", group)
		}
		fmt.Fprintf(page, "\n### `%s`: %s\n\n%s\n\n**What to do.** %s\n", q.ID, q.Question, q.Why, q.Advice)
		var kinds []string
		for _, kind := range kindsByItem[q.ID] {
			kinds = append(kinds, "`"+string(kind)+"`")
		}
		if len(kinds) > 0 {
			fmt.Fprintf(page, "\nFindings: %s.\n", strings.Join(kinds, ", "))
		}
	}
	path := filepath.Join("..", "..", "docs", "checklist.md")
	if *update {
		if err := os.WriteFile(path, page.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if writtenData, err := os.ReadFile(path); err != nil || !bytes.Equal(writtenData, page.Bytes()) {
		t.Errorf("%s is out of date (%v): run go test ./internal/checklist -update", path, err)
	}
}
