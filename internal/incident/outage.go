package incident

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// Outage is what is known of a target that has stopped responding. Any text but Symptom may be empty.
type Outage struct {
	// Symptom says how requests fail.
	Symptom string `json:"symptom"`
	// Before has the key metrics at the last response, with their change over up to a minute before it.
	Before string `json:"before,omitempty"`
	// Findings has the warnings and failures that were active at the last response.
	Findings string `json:"findings,omitempty"`
	// Since has the metrics that are still measured, from /proc.
	Since string `json:"since,omitempty"`
	// NextStep says what to do.
	NextStep string `json:"next_step,omitempty"`
}

// Fact is one labelled line of an account.
type Fact struct{ Label, Text string }

// ListFacts returns the texts that are not empty, in reading order.
func (o Outage) ListFacts() []Fact {
	return slices.DeleteFunc([]Fact{
		{"Symptom", o.Symptom}, {"Findings", o.Findings}, {"Before", o.Before}, {"Since", o.Since},
		{"Next step", o.NextStep},
	}, func(f Fact) bool { return f.Text == "" })
}

// DescribeOutage reports false unless t has stopped responding while it is still a target.
func (i *Incident) DescribeOutage(t Target) (Outage, bool) {
	status := t.Status()
	if status.State != history.Disconnected || t.Departed() {
		return Outage{}, false
	}
	failure := cmp.Or(status.Failure, &event.Failure{Kind: event.TimedOut, Message: "no response yet"})
	before := t.Rewind(status.LastSeen)
	return Outage{
		Symptom: failure.Message, Before: describeLastMetrics(before), Since: describeCurrentMetrics(t.Snapshot),
		Findings: strings.Join(i.listActiveSummaries(t.Target, status.LastSeen), "; "),
		NextStep: chooseNextStep(t.Snapshot, before, failure),
	}, true
}

// listActiveSummaries reads the timeline, since a process that has exited has no findings left.
func (i *Incident) listActiveSummaries(target string, at time.Time) (summaries []string) {
	var activeFindings []*diagnosis.Finding
	for _, entry := range i.Timeline {
		if entry.Target != target || entry.Finding == nil || entry.At.After(at) {
			continue
		}
		activeFindings = slices.DeleteFunc(activeFindings, func(f *diagnosis.Finding) bool {
			return f.Key() == entry.Finding.Key()
		})
		if entry.Kind == Raised && entry.Finding.Severity != diagnosis.Info {
			activeFindings = append(activeFindings, entry.Finding)
		}
	}
	for _, f := range activeFindings {
		summaries = append(summaries, f.Summary)
	}
	return summaries
}

// outageMetrics are those whose exhaustion ends or hangs a process. A limit is shown after its metric.
var outageMetrics = []struct {
	metric, limit history.Metric
	// minChange is above the metric's noise in an idle process.
	minChange float64
}{
	{history.Goroutines, "", 10},
	{history.HeapAlloc, history.GOMEMLIMIT, 16 << 20},
	{history.Resident, history.MemoryLimit, 16 << 20},
	{history.CPU, history.CPUQuota, 0.25},
	{history.Threads, "", 10},
	{history.OpenFDs, history.MaxFDs, 10},
	{history.Throughput, "", 5},
}

const (
	outageWindow = time.Minute
	// notableRatio is the factor by which a metric must have changed for its first value to be shown.
	notableRatio = 1.5
	// nearLimitShare is the share of its limit from which memory is a likely cause.
	nearLimitShare = 0.9
)

func describeLastMetrics(s *history.Snapshot) string {
	var parts []string
	for _, m := range outageMetrics {
		last, isCurrent := s.Current(m.metric)
		if !isCurrent {
			continue
		}
		text := last.String()
		if points := s.RecentPoints(m.metric, outageWindow); len(points) > 0 {
			first := last
			first.Point = points[0]
			low, high := min(first.Value, last.Value), max(first.Value, last.Value)
			if high > notableRatio*low && high-low >= m.minChange {
				text = first.String() + " → " + text
			}
		}
		if limit, _ := s.Last(m.limit); limit.Value > 0 {
			text += " of " + limit.String()
		}
		parts = append(parts, m.metric.Label()+" "+text)
	}
	return strings.Join(parts, " · ")
}

func describeCurrentMetrics(s *history.Snapshot) string {
	var parts []string
	for _, m := range outageMetrics {
		if reading, isCurrent := s.Current(m.metric); isCurrent {
			parts = append(parts, m.metric.Label()+" "+reading.String())
		}
	}
	return strings.Join(parts, " · ")
}

const exitNextStep = "A crash leaves stacks there: save them, and run 'workbench open FILE'. If there are none, look " +
	"for an OOM kill in journalctl -k or kubectl describe pod."

func chooseNextStep(now, before *history.Snapshot, failure *event.Failure) string {
	if failure.Kind == event.TimedOut && failure.Hint == "" {
		return event.HangHint
	}
	if failure.Kind != event.Unreachable || failure.IsTunnelDown {
		return strings.ReplaceAll(failure.Hint, "\n", " ")
	}
	step := "If the process has exited, look at its standard error. " + exitNextStep
	if now.Probe(event.Process).Failure != nil {
		step = "Look at its standard error. " + exitNextStep
	}
	limit, _ := before.Last(history.MemoryLimit)
	resident, _ := before.Last(history.Resident)
	chargedReading, _ := before.Last(history.MemoryUsed)
	if limit.Value > 0 && max(resident.Value, chargedReading.Value) >= nearLimitShare*limit.Value {
		return "Its memory was near the limit of " + limit.String() + ", which suggests an OOM kill. " + step
	}
	return step
}
