package profiles

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Merge sums profiles over the sample types that they all have. It starts with the earliest, and its duration
// is the sum of theirs. Stacks whose values cancel out are dropped.
func Merge(inputs ...*Profile) (*Profile, error) {
	if len(inputs) == 0 {
		return nil, errors.New("no profiles to merge")
	}
	b, err := newMergeBuilder(inputs)
	if err != nil {
		return nil, err
	}
	for _, p := range inputs {
		b.addProfile(p, 1)
	}
	mergedProfile := b.buildSum(inputs[0])
	for _, p := range inputs[1:] {
		if mergedProfile.Start.IsZero() || !p.Start.IsZero() && p.Start.Before(mergedProfile.Start) {
			mergedProfile.Start = p.Start
		}
		mergedProfile.Duration += p.Duration
	}
	return mergedProfile, nil
}

// Diff returns p minus base, over the sample types that both have, with p's start and duration.
func Diff(base, p *Profile) (*Profile, error) {
	b, err := newMergeBuilder([]*Profile{p, base})
	if err != nil {
		return nil, err
	}
	b.addProfile(p, 1)
	b.addProfile(base, -1)
	return b.buildSum(p), nil
}

func newMergeBuilder(inputs []*Profile) (*profileBuilder, error) {
	types := slices.Clone(inputs[0].Types)
	for _, p := range inputs[1:] {
		types = slices.DeleteFunc(types, func(t SampleType) bool { return !slices.Contains(p.Types, t) })
		if len(types) == 0 {
			return nil, fmt.Errorf("the profiles share no sample type: one has %s, another %s", inputs[0].TypeNames(),
				p.TypeNames())
		}
	}
	return newProfileBuilder(types...), nil
}

// TypeNames returns the sample type names, separated by commas.
func (p *Profile) TypeNames() string {
	names := make([]string, len(p.Types))
	for i, t := range p.Types {
		names[i] = t.Name
	}
	return strings.Join(names, ", ")
}

func (b *profileBuilder) addProfile(p *Profile, sign int64) {
	columns := make([]int, len(b.types))
	for i, t := range b.types {
		columns[i] = slices.Index(p.Types, t)
	}
	// ids holds each ID plus one, so 0 marks an unvisited frame. Unused frames are not copied.
	ids := make([]FrameID, len(p.Frames))
	var stack []FrameID
	values := make([]int64, len(columns))
	for _, s := range p.Samples {
		stack = stack[:0]
		for _, id := range s.Stack {
			if ids[id] == 0 {
				ids[id] = b.Intern(p.Frames[id]) + 1
			}
			stack = append(stack, ids[id]-1)
		}
		for i, column := range columns {
			values[i] = sign * s.Values[column]
		}
		b.addSample(stack, s.Labels, values...)
	}
}

// buildSum returns the sum, with template's time and default sample type.
func (b *profileBuilder) buildSum(template *Profile) *Profile {
	p := b.buildProfile()
	p.Start, p.Duration = template.Start, template.Duration
	if i := slices.Index(p.Types, template.Types[template.Default]); i >= 0 {
		p.Default = i
	}
	p.Samples = slices.DeleteFunc(p.Samples, func(s Sample) bool {
		return !slices.ContainsFunc(s.Values, func(v int64) bool { return v != 0 })
	})
	return p
}
