package views

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
)

// findSubmatch returns the first group of pattern in screen, and fails if there is no match.
func (d *driver) findSubmatch(screen, pattern string) string {
	d.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(screen)
	if match == nil {
		d.Fatalf("the screen does not match %q:\n%s", pattern, screen)
	}
	return match[1]
}

// The queue grows each second, and diagnosis runs less often than that.
func TestFindingAndChartsShowSameValues(t *testing.T) {
	for second := faultStartSecond + 8; second < faultStartSecond+12; second++ {
		d := newDriver(t, keepDiagnosis)
		for i, e := range (fakeService{name: checkout.name, durationSeconds: second}).buildEvents(t) {
			e.Time = e.Time.Add(time.Duration(i) * time.Microsecond) // live events have distinct times
			d.log.Add(history.Decode(e))
		}
		d.restart(Config{IsAttached: true})
		overview := d.resize(160, 45)
		waiterCount := d.findSubmatch(overview, `(\d+) requests wait`)
		p99 := d.findSubmatch(overview, `request p99 is (\d+ ms)`)
		d.assertContains(overview, "Pool and lock waiters  "+waiterCount+" ", "Request p99  "+p99)
		d.assertContains(d.pressKeys("enter"), "Waiters of orders  "+waiterCount+" ")
		d.assertContains(d.pressKeys("4"), waiterCount+" requests wait", "Waiting  "+waiterCount+" ")
	}
}

func TestGoroutineChartCountsSameSampleAsTable(t *testing.T) {
	// The agent's count omits the extra stacks.
	d := newDriver(t, keepDiagnosis, fakeService{name: checkout.name, durationSeconds: 5, extraStackCount: 4})
	d.resize(160, 45)
	screen := d.pressKeys("3")
	d.assertContains(screen, "Goroutines now  "+d.findSubmatch(screen, `(\d+) goroutines in`)+" ")
}

func TestEvictionNoticeTakesOneRow(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.resize(80, 24)
	screen := d.sendMessage(Update{Incident: d.viewContext.NewestIncident, Recording: Recording{EvictedCount: 12}})
	d.assertContains(screen, "Recording cache full: deleted 12 old recordings. Names are printed on exit")
}

func TestTargetMenuOmitsNotes(t *testing.T) {
	d := newFleetDriver(t, 2, 1)
	d.assertContains(d.pressKeys("@"), "live, pool-exhausted")
	d.viewContext.Incident.Targets[0].Findings[0].Severity = diagnosis.Info
	d.assertNotContains(d.pressKeys("esc @"), "live, pool-exhausted")
}

func TestNarrowFleetTableKeepsLatencyOutlier(t *testing.T) {
	d := newFleetDriver(t, 5, 1)
	d.assertContains(d.resize(80, 24), "410 ms↑")
}

func TestNarrowTitlesDoNotTruncateDifference(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.resize(80, 24)
	screen := d.pressKeys("[ b space 5")
	if truncatedText := regexp.MustCompile(`[▲▼][^─╮]*…`).FindString(screen); truncatedText != "" {
		t.Errorf("a title shows %q:\n%s", truncatedText, screen)
	}
	d.assertContains(screen, "vs 09:30")
}

func TestSteadyLatencyHasNoAlertMark(t *testing.T) {
	withResponseTimeWarning := func(original *incident.Incident) *incident.Incident {
		modifiedIncident, target := *original, original.Targets[0]
		target.Checklist = []checklist.Item{{ID: "response-time", Status: checklist.Warn, Measured: true}}
		modifiedIncident.Targets = []incident.Target{target}
		return &modifiedIncident
	}
	d := newDriver(t, withResponseTimeWarning, fakeService{name: checkout.name, durationSeconds: 30, isHealthy: true})
	d.assertContains(d.resize(160, 45), "Request p99  21 ms ─")
	d = newDriver(t, withResponseTimeWarning, checkout)
	d.assertContains(d.resize(160, 45), "Request p99  410 ms !")
}

func TestImbalanceDoesNotMarkCPUChart(t *testing.T) {
	d := newDriver(t, func(original *incident.Incident) *incident.Incident {
		modifiedIncident, target := *original, original.Targets[0]
		target.Findings = []diagnosis.Finding{{Kind: diagnosis.ReplicaImbalance, Severity: diagnosis.Warn}}
		target.Checklist = []checklist.Item{{ID: "cpu-headroom", Status: checklist.Warn, Measured: true}}
		modifiedIncident.Targets = []incident.Target{target}
		return &modifiedIncident
	}, checkout)
	d.assertContains(d.resize(160, 45), "of 4 cores ─")
}

func TestIdleServiceChartsNoRequests(t *testing.T) {
	service := fakeService{name: checkout.name, durationSeconds: 30, isHealthy: true, isIdle: true}
	d := newDriver(t, keepDiagnosis, service)
	screen := d.resize(80, 24)
	d.assertContains(screen, "No requests", "0/s served")
	d.assertNotContains(screen, "Measuring")
	screen = d.pressKeys("i")
	d.assertContains(screen, "expvar    not needed")
	d.assertNotContains(screen, "Measuring")
}

func TestNarrowTablesKeepFunctionAndLine(t *testing.T) {
	service := fakeService{name: checkout.name, durationSeconds: 30, suffix: "WithRetriesAndBackoff"}
	d := newDriver(t, keepDiagnosis, service)
	d.resize(80, 24)
	row := findCursorRow(d.pressKeys("3"))
	d.assertContains(row, "saveOrderWithRetries", ":45", "on pool")
	d.assertNotContains(strings.SplitAfter(row, ":45")[1], "…")
}

func TestAllocationSitesInOneLineDiffer(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.resize(80, 24)
	d.assertContains(d.pressKeys("5"), "via main:19", "via preload:22")
}

func TestPoolChartKeepsHistoryBeforeAgentResponds(t *testing.T) {
	d := newDriver(t, keepDiagnosis, fakeService{name: checkout.name, durationSeconds: 59, agentStartSecond: 50})
	d.resize(160, 45)
	_, usageChart, _ := strings.Cut(d.pressKeys("4"), "In use  2 of 2")
	bars := d.findSubmatch(usageChart, `0┤(.*)│`)
	if gapWidth := strings.Count(bars, " "); gapWidth > 5 {
		t.Errorf("the In use chart has %d empty columns, expected at most 5:\n%s", gapWidth, usageChart)
	}
}

func TestMemoryTitleIsSumOfParts(t *testing.T) {
	for residentMiB, expectedTitle := range map[uint64]string{40: "Resident memory  40 MiB", 22: "Go memory  30 MiB"} {
		d := newDriver(t, keepDiagnosis,
			fakeService{name: checkout.name, durationSeconds: 5, nonResidentMiB: 40 - residentMiB})
		d.assertContains(d.pressKeys("5"), expectedTitle, fmt.Sprint(residentMiB, " MiB"))
	}
}
