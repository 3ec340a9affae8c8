package profiles

import (
	"io"

	"github.com/google/pprof/profile"
)

// WritePprof writes the profile as gzipped protobuf. It has names, files and lines, but no addresses.
func (p *Profile) WritePprof(w io.Writer) error {
	// Without a mapping that declares symbols, pprof searches for a binary.
	mapping := &profile.Mapping{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true,
		HasInlineFrames: true}
	output := &profile.Profile{DefaultSampleType: p.Types[p.Default].Name, DurationNanos: int64(p.Duration),
		Mapping: []*profile.Mapping{mapping}}
	if !p.Start.IsZero() {
		output.TimeNanos = p.Start.UnixNano()
	}
	for _, t := range p.Types {
		output.SampleType = append(output.SampleType, &profile.ValueType{Type: t.Name, Unit: t.Unit})
	}
	functions := map[Frame]*profile.Function{}
	locations := make([]*profile.Location, len(p.Frames))
	addLocation := func(id FrameID) *profile.Location {
		f := p.Frames[id]
		key := Frame{Function: f.Function, File: f.File}
		if functions[key] == nil {
			functions[key] = &profile.Function{ID: uint64(len(output.Function) + 1), Name: f.Function, Filename: f.File}
			output.Function = append(output.Function, functions[key])
		}
		line := profile.Line{Function: functions[key], Line: int64(f.Line)}
		output.Location = append(output.Location,
			&profile.Location{ID: uint64(len(output.Location) + 1), Mapping: mapping, Line: []profile.Line{line}})
		return output.Location[len(output.Location)-1]
	}
	for _, s := range p.Samples {
		sample := &profile.Sample{Value: s.Values, Location: make([]*profile.Location, len(s.Stack)),
			Label: map[string][]string{}}
		for i, id := range s.Stack {
			if locations[id] == nil {
				locations[id] = addLocation(id)
			}
			sample.Location[i] = locations[id]
		}
		for _, l := range s.Labels {
			sample.Label[l.Key] = append(sample.Label[l.Key], l.Value)
		}
		output.Sample = append(output.Sample, sample)
	}
	return output.Write(w)
}
