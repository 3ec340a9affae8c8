package report

import (
	"encoding/json"
	"html"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
)

// renderNormalized renders a report, and removes its line wrapping and escaping.
func renderNormalized(t *testing.T, inc *incident.Incident, o Options) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(html.UnescapeString(renderReport(t, inc, o)), `\`, "")), " ")
}

func assertContains(t *testing.T, format Format, text string, expectedTexts ...string) {
	t.Helper()
	for _, expected := range expectedTexts {
		if !strings.Contains(text, expected) {
			t.Errorf("%s lacks %q", format, expected)
		}
	}
}

func TestColorRequiresTerminal(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "1")
	if text := renderReport(t, benignInput.buildIncident(t), Options{Format: Text}); strings.Contains(text, "\x1b") {
		t.Errorf("escape codes in %q", text)
	}
}

func TestWrappingSplitsNoFlagOrQuantity(t *testing.T) {
	for width := 30; width < 70; width++ {
		p := &textWriter{width: width}
		p.writeWrapped("  ", "The container's limit is unknown after 15 s, so give --memory-limit to check it")
		assertContains(t, Text, p.String(), "--memory-limit", "15 s")
	}
}

func TestEveryFormatHasAllSections(t *testing.T) {
	for _, format := range []Format{Text, Markdown, HTML} {
		text := renderNormalized(t, benignInput.buildIncident(t), Options{Format: format})
		assertContains(t, format, text,
			"shop:6060", "2026-03-01 12:00:00 UTC", "3 of 4 checklist items measured", "The recording was cut short.",
			"main.saveOrder", "orders.go:41", "request p99 is 410 ms", "db.max-open 2 → 16", "db.SetMaxOpenConns(16)",
			"Resolved findings", "12:00:05 to 12:00:20", "warn at 3 waiters", "Waived (otherwise warn): Rolled back",
			"Note: Rolled back",
			"gogc 100 → 400", "410 ms", "38 ms", "Still changed", "GOGC=400", "kubectl set env",
			"Not measured", "answered 403", "≥3 s", "stale, 12:00:30")
		if strings.Index(text, "30 goroutines wait") > strings.Index(text, "GC takes") {
			t.Errorf("%s does not put the root cause first", format)
		}
	}
	summary := FormatSummary(benignInput.buildIncident(t), Options{})
	assertContains(t, "the summary", summary, "FAIL", "Cause: 30 goroutines", "orders.go:41", "gogc 100 → 400: better",
		"3 of 4")
}

func TestJSONMatchesSchema(t *testing.T) {
	type object = map[string]json.RawMessage
	var actual struct {
		Schema   int
		Verdict  string
		Findings []object
		Targets  []struct {
			Name      string
			Metrics   map[string]Value
			Stale     map[string]Value `json:"stale_metrics"`
			Checklist []struct{ ID, Status, Detail string }
		}
	}
	text := renderReport(t, benignInput.buildIncident(t), Options{Format: JSON})
	if err := json.Unmarshal([]byte(text), &actual); err != nil || strings.Contains(text, "null") {
		t.Fatalf("%v:\n%s", err, text)
	}
	for field, expected := range map[string]string{
		"target": `"shop:6060"`, "kind": `"pool-exhausted"`, "severity": `"fail"`,
		"culprit": `{"function":"main.saveOrder","file":"/src/shop/orders.go","line":41}`,
	} {
		if value := strings.Join(strings.Fields(string(actual.Findings[0][field])), ""); value != expected {
			t.Errorf("%s is %s, expected %s", field, value, expected)
		}
	}
	target := actual.Targets[0]
	if first := target.Checklist[0]; actual.Schema != 1 || actual.Verdict != "fail" || first.ID != "connection-pools" ||
		first.Status != "fail" || first.Detail == "" {
		t.Errorf("got %+v", actual)
	}
	expected := Value{Value: 3, Source: "round-trip", Samples: 62, Certainty: "at-least", At: end, Text: "≥3 s"}
	if diff := cmp.Diff(expected, target.Metrics["round_trip_max_seconds"]); diff != "" {
		t.Error(diff)
	}
	if _, isCurrent := target.Metrics["open_fds"]; isCurrent || target.Stale["open_fds"].Value != 12 {
		t.Errorf("a value 30 s old is current, or lost: %+v", target)
	}
	if strings.Contains(text, "sched_latency") {
		t.Error("a metric that was never measured is in the JSON")
	}
}

func TestAnEmptyIncidentIsInconclusive(t *testing.T) {
	for _, format := range formats {
		assertContains(t, format, renderReport(t, incident.NewLog().Now(), Options{Format: format, Redact: true}),
			"Insufficient evidence")
	}
}

func TestClearedFindingIsPrimary(t *testing.T) {
	inc := benignInput.buildIncident(t)
	inc.Verdict, inc.Findings, inc.Timeline = incident.Warn, nil, inc.Timeline[:2]
	inc.Targets[0].Checklist = inc.Targets[0].Checklist[1:2]
	if actual, expected := buildReport(inc).Summary, "Resolved: GC takes 21% of CPU"; actual != expected {
		t.Errorf("the summary is %q, expected %q", actual, expected)
	}
	inc.At = getTimeAtSecond(10)
	if len(buildReport(inc).PastFindings) > 0 {
		t.Error("a report of an earlier time lists a finding that clears later")
	}
}

func TestUnreachableTargetIsReported(t *testing.T) {
	inc := benignInput.buildIncident(t,
		event.Event{Time: getTimeAtSecond(90), Target: benignInput.target, Capture: &event.Capture{
			Probe: event.Index, Failure: &event.Failure{Kind: event.Unreachable, Message: "connection refused"},
		}})
	inc.At, inc.Targets[0].At = getTimeAtSecond(90), getTimeAtSecond(90)
	for _, format := range formats {
		assertContains(t, format, renderNormalized(t, inc, Options{Format: format}),
			"shop:6060 stopped responding at 12:01:00", "connection refused")
	}
	if current := buildReport(inc).Targets[0].Metrics; len(current) > 0 {
		t.Errorf("stale metrics reported as current: %v", current)
	}
}

func TestWaivedFindingIsNotRootCause(t *testing.T) {
	inc := benignInput.buildIncident(t)
	inc.Timeline = nil
	inc.Targets[0].Checklist[0].Answer = &history.Answer{Reply: event.Waived}
	if r := buildReport(inc); r.RootCause() != nil || !r.Findings[0].Waived {
		t.Errorf("summary %q", r.Summary)
	}
}

func TestFleetReportNamesFaultyReplica(t *testing.T) {
	inc := benignInput.buildFleet(t, 3)
	for _, format := range []Format{Text, Markdown, HTML} {
		text := renderNormalized(t, inc, Options{Format: format})
		assertContains(t, format, text, "12 of 16 checklist items measured over 4 targets", "on shop:6060", "on all",
			"10.0.0.3:6060")
		if n := strings.Count(text, "of connection-pools"); n != 1 {
			t.Errorf("%s has the item %d times", format, n)
		}
	}
	if first := buildReport(inc).Replicas().Rows[0]; first.Cells[0].Text != "shop:6060" {
		t.Errorf("first row: %v", first)
	}
}

func TestActiveChanges(t *testing.T) {
	newChangeEvent := func(state event.ChangeState, from, to string, expires time.Time) event.Event {
		knobs := []event.KnobChange{{Name: "gogc", From: from, To: to}}
		outcome := &event.Outcome{Comparisons: []event.Comparison{{Before: math.NaN()}}}
		return event.Event{Time: end.Add(time.Millisecond), Target: benignInput.target,
			Change: &event.Change{ID: "c2", State: state, Knobs: knobs, Expires: expires, Outcome: outcome}}
	}
	for name, c := range map[string]struct {
		later    event.Event
		expected []string
	}{
		"undone":   {newChangeEvent(event.Undone, "400", "800", time.Time{}), []string{"c1"}},
		"on trial": {newChangeEvent(event.OnTrial, "400", "800", end.Add(time.Hour)), []string{"c1", "c2"}},
		"expired":  {newChangeEvent(event.OnTrial, "400", "800", start), []string{"c1"}},
		"replaced": {newChangeEvent(event.Kept, "400", "800", time.Time{}), []string{"c2"}},
		"restored": {newChangeEvent(event.Kept, "400", "100", time.Time{}), []string{}},
	} {
		inc := benignInput.buildIncident(t, c.later)
		inc.Targets[0].At = c.later.Time
		if diff := cmp.Diff(c.expected,
			mapSlice(buildReport(inc).ActiveChanges(), func(c Change) string { return c.ID })); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		renderReport(t, inc, Options{Format: JSON})
	}
}

func TestUntrustedTextIsEscaped(t *testing.T) {
	for _, inc := range []*incident.Incident{maliciousInput.buildIncident(t), maliciousInput.buildFleet(t, 1)} {
		reports := map[Format]string{"summary": FormatSummary(inc, Options{})}
		for _, format := range formats {
			reports[format] = renderReport(t, inc, Options{Format: format})
		}
		for format, text := range reports {
			assertContains(t, format, text, "window.owned=1")
			if i := strings.IndexFunc(text,
				func(r rune) bool { return r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Cf, r)) }); i >= 0 {
				t.Errorf("%s has a control character: %.40q", format, text[i:])
			}
		}
		var decodedReport Report
		if err := json.Unmarshal([]byte(reports[JSON]), &decodedReport); err != nil ||
			decodedReport.Timeline[2].Text != injectionPayload {
			t.Errorf("the note does not round-trip through JSON: %v", err)
		}
		if page := reports[HTML]; strings.Count(page, "<script") != 2 || strings.Contains(page, "<img") ||
			strings.Contains(page, "<!--") {
			t.Error("the page has markup from the target")
		}
		outsideCode := regexp.MustCompile("(?ms)^ *```.*?^ *```$").ReplaceAllString(reports[Markdown], "")
		if found := regexp.MustCompile(`<|[^\\]\[|[^\\]\*\*bold|[^\\]://|[^\x60]@all|(?m)^# Heading|[^\\]\|\\\[a`).FindString(outsideCode); found != "" {
			t.Errorf("Markdown has %q", found)
		}
	}
}

func TestEscapeAtTheStartOfALine(t *testing.T) {
	for text, expected := range map[string]string{
		"- item": `\- item`, "1. item": `1\. item`, "---": `\---`, "> quote": "&gt; quote", "    code": "code",
		"1.5 s": "1.5 s", "-4 ms": "-4 ms", "~9 MiB": `\~9 MiB`,
		"by ana@ops_1.": "by `ana@ops_1`.", "@org/team, *@b*": "`@org/team`, \\*`@b`\\*", "a @ b": "a @ b",
	} {
		if actual := escapeMarkdown(text); actual != expected {
			t.Errorf("escape(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestRedact(t *testing.T) {
	private := fixtureInput{
		target:   "payroll-7.prod.bigcorp.com:6060/backstage",
		function: "git.bigcorp.com/finance/payroll.Run[git.bigcorp.com/finance/x.T]",
		file:     "/home/builder/finance/run.go", label: "tenant-zebra",
		note: `tenant-zebra hit https://wiki.bigcorp.com/runbook?id=1, db9.bigcorp.de, cache3:6379, 10.42.7.9, [fd00::beef]:53, fe80::c0de, ` +
			`/var/lib/ledger/db, C:\Users\builder, root@bastion and "unix:///run/ledger.sock"`,
	}
	secrets := strings.Fields("payroll-7 bigcorp backstage finance builder zebra runbook db9 cache3 10.42 beef c0de ledger bastion oncall 10.0.0.")
	for _, inc := range []*incident.Incident{private.buildIncident(t), private.buildFleet(t, 2)} {
		before := renderReport(t, inc, Options{Format: JSON})
		reports := map[Format]string{"summary": FormatSummary(inc, Options{Redact: true})}
		for _, format := range formats {
			reports[format] = renderNormalized(t, inc, Options{Format: format, Redact: true})
		}
		for format, text := range reports {
			assertContains(t, format, text, "target-", "payroll.Run", "run.go", "410 ms", "gogc")
			for _, secret := range secrets {
				if i := strings.Index(text, secret); i >= 0 {
					t.Errorf("%s shows %q: %.80s", format, secret, text[max(0, i-30):])
				}
			}
		}
		if renderReport(t, inc, Options{Format: JSON}) != before {
			t.Error("redacting changed the incident")
		}
	}
}

func TestRedactPreservesGeneratedText(t *testing.T) {
	redaction := newRedactor(benignInput.buildIncident(t))
	for _, text := range []string{
		"shop.(*store).saveOrder (orders.go:20) allocates ~112 MiB/s over database/sql, and needs /metrics, or /debug/vars.",
		"at 12:00:05, go1.26.8 ran io.ReadAll and net.Dial; orders.max-open is 1.5 times too small",
	} {
		if actual := newRedactor(&incident.Incident{}).redactText(text); actual != text {
			t.Errorf("got %q", actual)
		}
	}
	if actual, expected := redaction.redactText("shop:6060/metrics is down for acme"),
		"target-1 is down for [label]"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestExportNeverOverwrites(t *testing.T) {
	directory, inc := t.TempDir(), maliciousInput.buildIncident(t)
	first, err := Export(directory, inc, Options{Format: Markdown})
	if err != nil || filepath.Dir(first) != directory {
		t.Fatalf("%s, %v", first, err)
	}
	if err := os.WriteFile(first, []byte("edited"), 0o600); err != nil {
		t.Fatal(err)
	}
	next, err := Export(directory, inc, Options{Format: Markdown})
	if retainedData, _ := os.ReadFile(first); err != nil || next == first || string(retainedData) != "edited" {
		t.Errorf("%s, then %s, %v", first, next, err)
	}
	if redacted, err := Export(directory, benignInput.buildIncident(t),
		Options{Format: Text, Redact: true}); err != nil || filepath.Base(redacted) != "workbench-20260301-120100.txt" {
		t.Errorf("%s, %v", redacted, err)
	}
}

func TestFormatOf(t *testing.T) {
	for path, expected := range map[string]Format{"a.MD": Markdown, "b.v1.json": JSON, "c.htm": HTML, "d.txt": Text,
		"e.pdf": "", "html": ""} {
		if actual, err := InferFormat(path); actual != expected || (err != nil) != (expected == "") {
			t.Errorf("%s: %q, %v", path, actual, err)
		}
	}
}

func TestChartsKeepPeaksAndGaps(t *testing.T) {
	var points []history.Point
	for n := 1; n <= 3600; n++ {
		if n <= 1200 || n > 2400 {
			points = append(points, history.Point{At: getTimeAtSecond(n), Span: time.Second,
				Value: map[bool]float64{true: 10, false: 5}[n == 601]})
		}
	}
	line, _ := downsampleSeries(points, start, getTimeAtSecond(3600)).buildPaths(10)
	if expected := "M0 50H39V0H40V50H80M159 50H240"; line != expected {
		t.Errorf("got %s, expected %s", line, expected)
	}
	for v := 1e-7; v < 1e12; v *= 1.37 {
		for _, unit := range []units.Unit{units.Seconds, units.Bytes} {
			if top := roundUpAxisMax(v, unit); top < v || top > 1.6*v {
				t.Errorf("%g %s is charted up to %g", v, unit, top)
			}
		}
	}
}
