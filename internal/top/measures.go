// Package top selects one measure from files and recordings, and writes its most expensive functions.
package top

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/files"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
)

// Measure is one column of a profile, under the name that --sample gives it.
type Measure struct {
	Name    string
	Profile *profiles.Profile
	Column  int
	// headingNote follows the heading of the text format.
	headingNote string
	// sources lists the processes of a bundle that the measure sums.
	sources []source
}

// Type returns the measure's sample type.
func (m Measure) Type() profiles.SampleType { return m.Profile.Types[m.Column] }

// Load sums the named measure over the files. With no name, it takes the first file's default.
func Load(ctx context.Context, names []string, sample string, o files.Options) (Measure, error) {
	var parts []Measure
	for _, name := range names {
		m, err := loadFile(ctx, name, sample, o)
		if err != nil {
			return Measure{}, err
		}
		sample, parts = m.Name, append(parts, m)
	}
	return sumMeasures(parts)
}

func loadFile(ctx context.Context, name, sample string, o files.Options) (Measure, error) {
	var availableMeasures []Measure
	o.Recording = func(r io.Reader) (err error) {
		availableMeasures, err = listRecordingMeasures(r, sample, func(warning string) {
			o.EmitWarnings(name, warning)
		})
		return err
	}
	f, err := files.Load(ctx, name, o)
	switch {
	case err != nil:
		return Measure{}, err
	case f.Processes != nil:
		availableMeasures, err = listBundleMeasures(f.Processes, sample)
	case f.Probe != "":
		availableMeasures = listFileMeasures(f)
	}
	if err != nil {
		return Measure{}, fmt.Errorf("%s: %w", files.FormatTitle(name), err)
	}
	i := slices.IndexFunc(availableMeasures, func(m Measure) bool {
		return m.Profile != nil && (m.Name == sample || sample == "")
	})
	if i >= 0 {
		return availableMeasures[i], nil
	}
	names := make([]string, len(availableMeasures))
	for i, m := range availableMeasures {
		names[i] = m.Name
	}
	return Measure{}, fmt.Errorf("%s has no %q samples; --sample can be %s", files.FormatTitle(name),
		cmp.Or(sample, "cpu"), strings.Join(names, ", "))
}

func listFileMeasures(f *files.File) []Measure {
	if f.Trace != nil {
		return listTraceMeasures(f.Trace)
	}
	return listColumns(f.Profile)
}

// listColumns returns a profile's measures, the default first.
func listColumns(p *profiles.Profile) []Measure {
	measures := []Measure{{Name: p.Types[p.Default].Name, Profile: p, Column: p.Default}}
	for i, t := range p.Types {
		if i != p.Default {
			measures = append(measures, Measure{Name: t.Name, Profile: p, Column: i})
		}
	}
	return measures
}

func listTraceMeasures(t *exectrace.Summary) []Measure {
	newMeasure := func(name string, p *profiles.Profile) Measure {
		return Measure{Name: name, Profile: p, Column: p.Default}
	}
	delay := newMeasure("delay", t.ToolSchedDelay)
	delay.headingNote = "As go tool trace counts it. --sample service-delay adds new goroutines' waits."
	return []Measure{
		delay, newMeasure("service-delay", t.SchedDelay), newMeasure("sync", t.SyncWait), newMeasure("net", t.NetWait),
		newMeasure("syscall", t.SyscallWait), newMeasure("timer", t.TimerWait), newMeasure("created", t.Created),
	}
}

func sumMeasures(parts []Measure) (Measure, error) {
	first := parts[0]
	if len(parts) == 1 {
		return first, nil
	}
	inputs := make([]*profiles.Profile, len(parts))
	first.sources = nil
	for i, m := range parts {
		first.sources = append(first.sources, m.sources...)
		if err := first.checkSameUnit(m); err != nil {
			return Measure{}, err
		}
		inputs[i] = m.Profile
	}
	mergedProfile, err := profiles.Merge(inputs...)
	if err != nil {
		return Measure{}, err
	}
	return first.withProfile(mergedProfile), nil
}

func (m Measure) checkSameUnit(other Measure) error {
	if m.Type() != other.Type() {
		return fmt.Errorf("sample type %q has unit %s in one file and %s in another", m.Name, m.Type().Unit,
			other.Type().Unit)
	}
	return nil
}

// withProfile returns the same measure in p, which is derived from m.Profile.
func (m Measure) withProfile(p *profiles.Profile) Measure {
	m.Profile, m.Column = p, slices.Index(p.Types, m.Type())
	return m
}
