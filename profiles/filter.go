package profiles

// FilterSamples returns a profile of the samples that satisfy predicate. It shares its frames and stacks with p.
func (p *Profile) FilterSamples(predicate func(Sample) bool) *Profile {
	filteredProfile := *p
	filteredProfile.Samples = nil
	for _, s := range p.Samples {
		if predicate(s) {
			filteredProfile.Samples = append(filteredProfile.Samples, s)
		}
	}
	return &filteredProfile
}
