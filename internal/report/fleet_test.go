package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
)

func TestLargeFleetIsSummarizedExceptInJSON(t *testing.T) {
	inc := benignInput.buildFleet(t, 199)
	outlier := &inc.Targets[120]
	outlier.Outliers = []diagnosis.Outlier{{Metric: history.Goroutines, Value: 62, Median: 14}}
	for _, target := range inc.Targets {
		inc.Timeline = append(inc.Timeline, incident.Entry{At: inc.At, Target: target.Target,
			Kind: incident.Disconnected, Text: "cannot reach " + target.Target})
	}
	for _, format := range []Format{Text, Markdown, HTML} {
		text := renderNormalized(t, inc, Options{Format: format})
		assertContains(t, format, text, ", on shop:6060", "1 fail, 199 ok", outlier.Target, "Goroutines 62↑, median 14",
			"195 more ok", "median")
		if n := strings.Count(text, "cannot reach 10."); n != 1 {
			t.Errorf("%s reports one outage %d times", format, n)
		}
		if isListed := strings.Contains(text, "10.0.0.150:6060"); isListed != (format == HTML) {
			t.Errorf("%s: an ordinary replica is listed: %v", format, isListed)
		}
	}
	var decodedReport Report
	if err := json.Unmarshal([]byte(renderReport(t, inc, Options{Format: JSON})), &decodedReport); err != nil {
		t.Fatal(err)
	}
	if len(decodedReport.Targets) != 200 || len(decodedReport.Timeline) < 200 ||
		len(decodedReport.Targets[120].Outliers) != 1 {
		t.Errorf("JSON has %d targets and %d entries", len(decodedReport.Targets), len(decodedReport.Timeline))
	}
	if text := renderReport(t, inc, Options{Format: Markdown, Redact: true}); strings.Contains(text, "10.0.0.") {
		t.Errorf("a redacted report names a replica:\n%s", text)
	}
}

func TestSharedEntriesAreGrouped(t *testing.T) {
	r := &Report{Targets: []Target{{Name: "a"}, {Name: "b"}, {Name: "c"}}}
	increasedSettings := []Setting{{Knob: "gogc", From: "100", To: "400"}}
	r.Changes = []Change{
		{Target: "a", State: event.Kept, Settings: increasedSettings, Active: true},
		{Target: "b", State: event.Kept, Settings: increasedSettings, Active: true},
		{Target: "c", State: event.Kept, Settings: increasedSettings, hasRestarted: true},
		{Target: "c", State: event.Kept, Settings: increasedSettings, hasRestarted: true},
	}
	descriptions := mapSlice(r.GroupedChanges(), r.DescribeChange)
	if len(descriptions) != 3 || !strings.HasPrefix(descriptions[0], "on a and 1 other") ||
		!strings.HasSuffix(descriptions[1], "lost in a restart") {
		t.Errorf("changes: %q", descriptions)
	}

	for i, target := range []string{"a", "b", "c", "a"} {
		r.Timeline = append(r.Timeline, Entry{At: end.Add(time.Duration(i) * time.Second), Target: target,
			Kind: incident.Restarted, Text: fmt.Sprint("run ", i)})
	}
	r.Timeline = append(r.Timeline, Entry{At: end.Add(time.Hour), Target: "b", Kind: incident.Restarted})
	if actual := mapSlice(r.GroupedTimeline(), func(h GroupedEntry) string { return h.Scope }); !slices.Equal(actual,
		[]string{"on all", "on a", "on b"}) {
		t.Errorf("restarts: %q", actual)
	}

	pastFindings := mergePastFindings([]Finding{
		{Target: "a", Kind: diagnosis.GCThrash, Since: end, Cleared: end.Add(time.Second)},
		{Target: "b", Kind: diagnosis.GCThrash, Since: end.Add(-time.Second), Cleared: end.Add(time.Minute)},
	})
	if len(pastFindings) != 1 || r.describeFindingScope(pastFindings[0]) != "on 2 of 3 targets" ||
		pastFindings[0].Cleared.Sub(pastFindings[0].Since) != 61*time.Second {
		t.Errorf("past findings: %+v", pastFindings)
	}
}
