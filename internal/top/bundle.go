package top

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// source is one process's part of a bundle's measure.
type source struct {
	// Process is the process's name, from the paths of its files.
	Process string `json:"process,omitempty"`
	// Total is the process's part of the total.
	Total int64 `json:"total"`
	// Files lists the files that were read.
	Files []string `json:"files"`
}

// listBundleMeasures lists a bundle's measures under the names that a recording's have, followed by the columns of
// any other profiles. Only the requested measure, or without one the first, gets a profile.
func listBundleMeasures(processes []files.Process, sample string) ([]Measure, error) {
	var availableMeasures []Measure
	for _, r := range append(slices.Clip(recordedMeasures), listOtherMeasures(processes)...) {
		entriesByProcess := selectEntries(processes, r)
		isListed := slices.ContainsFunc(availableMeasures, func(m Measure) bool { return m.Name == r.name })
		if len(entriesByProcess) == 0 || isListed {
			continue
		}
		m := Measure{Name: r.name}
		if r.name == sample || sample == "" && availableMeasures == nil {
			var err error
			m, err = sumProcesses(entriesByProcess, r)
			if err != nil {
				return nil, err
			}
		}
		availableMeasures = append(availableMeasures, m)
	}
	return availableMeasures, nil
}

// listOtherMeasures returns the columns of folded stacks, differences and custom profiles. Whether they are additive
// is unknown, so each process's latest is used.
func listOtherMeasures(processes []files.Process) []recordedMeasure {
	var measures []recordedMeasure
	for _, process := range processes {
		for _, entry := range process.Entries {
			if entry.Probe != event.Stacks {
				continue
			}
			for _, m := range listColumns(entry.Profile) {
				measure := recordedMeasure{name: m.Name, probe: event.Stacks}
				if !slices.Contains(measures, measure) {
					measures = append(measures, measure)
				}
			}
		}
	}
	return measures
}

func findMeasure(entry files.Entry, r recordedMeasure) (m Measure, found bool) {
	if cmp.Or(equivalentProbes[entry.Probe], entry.Probe) != r.probe {
		return Measure{}, false
	}
	for _, m := range listFileMeasures(entry.File) {
		if m.Name == cmp.Or(r.column, r.name) {
			return Measure{Name: r.name, Profile: m.Profile, Column: m.Column}, true
		}
	}
	return Measure{}, false
}

// selectEntries returns the processes that have the measure, with all its entries if it is additive, or else the
// latest. Partial dumps are used only if there is no complete one.
func selectEntries(processes []files.Process, r recordedMeasure) []files.Process {
	for _, allowsPartialDumps := range []bool{false, true} {
		var selectedProcesses []files.Process
		for _, process := range processes {
			entries := slices.DeleteFunc(slices.Clone(process.Entries), func(entry files.Entry) bool {
				_, found := findMeasure(entry, r)
				return !found || entry.IsPartialDump && !allowsPartialDumps
			})
			if len(entries) > 1 && !r.isAdditive {
				entries = entries[len(entries)-1:]
			}
			if len(entries) > 0 {
				selectedProcesses = append(selectedProcesses, files.Process{Name: process.Name, Entries: entries})
			}
		}
		if selectedProcesses != nil {
			return selectedProcesses
		}
	}
	return nil
}

func sumProcesses(processes []files.Process, r recordedMeasure) (Measure, error) {
	var parts []Measure
	var sources []source
	for _, process := range processes {
		processSource := source{Process: process.Name}
		for _, entry := range process.Entries {
			m, _ := findMeasure(entry, r)
			parts = append(parts, m)
			processSource.Total += m.getTotal()
			processSource.Files = append(processSource.Files, entry.Path)
		}
		sources = append(sources, processSource)
	}
	sum, err := sumMeasures(parts)
	sum.sources = sources
	return sum, err
}

// maxListedSources bounds the processes in the heading of the text format.
const maxListedSources = 8

// writeSources lists the files behind a bundle's total, with the largest process first.
func writeSources(output io.Writer, sources []source, unit units.Unit) {
	describeFiles := func(s source) string {
		if len(s.Files) > 1 {
			return units.FormatCount(len(s.Files), "file")
		}
		return sanitize.Line(s.Files[0])
	}
	switch len(sources) {
	case 0:
		return
	case 1:
		fmt.Fprint(output, "\nFrom ", describeFiles(sources[0]))
		return
	}
	fmt.Fprintf(output, "\nThe sum of %d processes; --entries REGEXP selects files by path:", len(sources))
	largestSources := slices.SortedStableFunc(slices.Values(sources), func(a, b source) int {
		return cmp.Compare(b.Total, a.Total)
	})[:min(len(sources), maxListedSources)]
	nameWidth := 0
	for _, s := range largestSources {
		nameWidth = max(nameWidth, len(sanitize.Line(s.Process)))
	}
	for _, s := range largestSources {
		fmt.Fprintf(output, "\n%10s  %-*s  %s", unit.Format(float64(s.Total)), nameWidth, sanitize.Line(s.Process),
			describeFiles(s))
	}
	if len(sources) > len(largestSources) {
		fmt.Fprintf(output, "\n%10s  and %d more", "", len(sources)-len(largestSources))
	}
}
