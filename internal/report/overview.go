package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/compare"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
)

// Episode is the course of the most severe fault. Its times are those of the evidence.
type Episode struct {
	// Kind is the kind of the fault's finding.
	Kind diagnosis.Kind `json:"kind"`
	// Start is when the evidence of the fault began.
	Start time.Time `json:"start"`
	// End is when that evidence ended, unless the fault was active at the end of the observation.
	End time.Time `json:"end,omitzero"`
	// IsStartUnknown is true if the fault began before the observation did.
	IsStartUnknown bool `json:"began_earlier,omitempty"`
	// PeakWaiters is the largest number of goroutines that waited for the resource.
	PeakWaiters int `json:"peak_waiters,omitempty"`
	// PeakAt is the time of that peak.
	PeakAt time.Time `json:"peak_at,omitzero"`

	// Finding is exported so that it is redacted.
	Finding Finding `json:"-"`
	waiters []history.Point
}

// newEpisode returns nil if nothing warned over a period, as with loose files.
func newEpisode(inc *incident.Incident) *Episode {
	episode, found := inc.FindEpisode(func(f diagnosis.Finding) bool {
		reportedFinding := newFinding(f)
		reportedFinding.Cleared = f.LastSeen
		return f.Kind != compare.Regression && !isWaived(inc, reportedFinding)
	})
	if !found || inc.Targets[0].FromFiles() {
		return nil
	}
	e := &Episode{
		Kind: episode.Finding.Kind, Start: episode.Start.UTC(), End: episode.End.UTC(),
		IsStartUnknown: episode.IsStartUnknown,
		Finding:        newFinding(episode.Finding), waiters: episode.Waiters,
	}
	if episode.Peak > 0 {
		e.PeakWaiters, e.PeakAt = episode.Peak, episode.PeakAt.UTC()
	}
	return e
}

// Fact is one line of the overview.
type Fact struct{ Label, Text string }

// Overview returns what happened, for the top of a report. It is empty if there is no episode and no outage.
func (r *Report) Overview() []Fact { return append(r.listEpisodeFacts(), r.listOutageFacts()...) }

func (r *Report) listEpisodeFacts() []Fact {
	e := r.Episode
	if e == nil {
		return nil
	}
	facts := []Fact{
		{"When", r.describeEpisodePeriod()},
		{"Peak", r.describePeak()},
		{"Affected", joinNonEmpty("; ", e.Finding.FormatEndpoints(), e.Finding.Impact)},
		{"Root cause", joinNonEmpty(" in ", string(e.Kind),
			joinNonEmpty(" at ", e.Finding.Culprit.ShortName(), e.Finding.Culprit.Location()))},
	}
	for _, c := range r.GroupedChanges() {
		text := c.FormatSettings() + " at " + r.FormatTime(c.Applied)
		if c.Outcome != nil {
			text += fmt.Sprintf(", result %s: %s", c.Outcome.Judgement, c.Outcome.Reason)
		}
		facts = append(facts, Fact{"Change", text})
	}
	facts = append(facts, Fact{"At the end", r.describeFinalState()})
	return filterSlice(facts, func(f Fact) bool { return f.Text != "" })
}

func (r *Report) describeEpisodePeriod() string {
	e := r.Episode
	start, end, bound := r.FormatTime(e.Start), e.End, "about "
	if e.IsStartUnknown {
		start, bound = "before "+start, "at least "
	}
	if end.IsZero() {
		return fmt.Sprintf("From %s UTC, for at least %s", start,
			units.FormatDuration(r.End.Sub(e.Start).Round(time.Second)))
	}
	duration := max(time.Second, end.Sub(e.Start).Round(time.Second))
	return fmt.Sprintf("From %s to %s UTC, %s%s", start, r.FormatTime(end), bound, units.FormatDuration(duration))
}

func (r *Report) describePeak() string {
	if r.Episode.PeakWaiters == 0 {
		return ""
	}
	return fmt.Sprintf("%s blocked at %s", units.FormatCount(r.Episode.PeakWaiters, "goroutine"),
		r.FormatTime(r.Episode.PeakAt))
}

func (r *Report) describeFinalState() string {
	var active []string
	for _, f := range filterSlice(r.Findings, Finding.AffectsVerdict) {
		if !slices.Contains(active, string(f.Kind)) {
			active = append(active, string(f.Kind))
		}
	}
	switch {
	case len(active) > 0:
		return "Still active: " + strings.Join(active, ", ")
	case slices.ContainsFunc(r.Targets, func(t Target) bool { return t.State == history.Disconnected }):
		return "A target was not responding"
	}
	return "No finding was active"
}

// buildEpisodeChart returns the chart of the goroutines that the episode's fault blocked.
func (r *Report) buildEpisodeChart(inc *incident.Incident) chart {
	points := r.Episode.waiters
	formatPoint := func(p *history.Point) string {
		if p == nil {
			return ""
		}
		return units.FormatNumber(p.Value)
	}
	samples := downsampleSeries(points, inc.Start, inc.At)
	axisMax, subject := roundUpAxisMax(samples.findPeak().Value, units.Count), r.Episode.Finding.Subject
	c := chart{
		Title: joinNonEmpty(" ", "Blocked:", string(subject.Type), subject.Name), Color: "fail",
		Source: "goroutine profiles",
		Last:   formatPoint(&points[len(points)-1]), Peak: formatPoint(samples.findPeak()),
		Ticks:    [3]string{units.FormatNumber(axisMax), units.FormatNumber(axisMax / 2), "0"},
		Tooltips: strings.Join(mapSlice(samples, formatPoint), "|"),
	}
	c.Line, c.Area = samples.buildPaths(axisMax)
	return c
}
