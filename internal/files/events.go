package files

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
)

// Read returns the events of the named files, in time order. Each process of a bundle is a target, and the other files
// together are one. It passes recordings to Options.Recording.
func Read(ctx context.Context, names []string, o Options) ([]event.Event, error) {
	if err := CheckNames(names); err != nil {
		return nil, err
	}
	looseFiles := Process{}
	var processes []Process
	for _, name := range names {
		f, err := o.loadFile(ctx, name, true)
		if err != nil {
			return nil, err
		}
		if f.Probe != "" {
			looseFiles.Entries = append(looseFiles.Entries, Entry{FormatTitle(name), f})
		}
		for _, process := range f.Processes {
			if len(names) > 1 {
				process.Name = path.Join(FormatTitle(name), process.Name)
			}
			process.Name = cmp.Or(process.Name, formatBaseName(FormatTitle(name)))
			processes = append(processes, process)
		}
	}
	looseFiles.Name = units.FormatCount(len(looseFiles.Entries), "file")
	if len(looseFiles.Entries) == 1 {
		looseFiles.Name = formatBaseName(looseFiles.Entries[0].Path)
	}
	return buildEvents(append(processes, looseFiles))
}

func buildEvents(processes []Process) ([]event.Event, error) {
	var events []event.Event
	for _, process := range processes {
		for _, entry := range process.Entries {
			captures, err := entry.buildCaptures()
			if err != nil {
				return nil, err
			}
			for _, c := range captures {
				c.File = entry.Path
				events = append(events, event.Event{Time: entry.Time, Target: process.Name, Capture: c})
			}
		}
	}
	slices.SortStableFunc(events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}

func (f *File) buildCaptures() ([]*event.Capture, error) {
	body := f.body
	if f.needsEncoding {
		var encodedData bytes.Buffer
		if err := f.Profile.WritePprof(&encodedData); err != nil {
			return nil, err
		}
		body = encodedData.Bytes()
	}
	captures := []*event.Capture{{Probe: f.Probe, Body: body}}
	if f.Probe != event.Heap {
		return captures, nil
	}
	start := bytes.Index(body, []byte(metrics.MemStatsHeading))
	if start >= 0 {
		if _, err := metrics.ParseMemStats(body[start:]); err == nil {
			captures = append(captures, &event.Capture{Probe: event.MemStats, Body: body[start:]})
		}
	}
	return captures, nil
}

func formatBaseName(title string) string { return path.Base(filepath.ToSlash(title)) }
