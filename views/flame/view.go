package flame

import (
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
)

// shape is the settings that decide which paths of calls there are.
type shape struct {
	isApplicationOnly, isInverted, showsIdle bool
	// groupLabelKey is the label key to group by, and focus the function whose callers and callees are shown.
	groupLabelKey, focus string
}

// settings is everything that the user has chosen and that takes work to show.
type settings struct {
	scope
	shape
	target, sampleTypeName string
	label                  profiles.Label
	// isDiff compares with the baseline, and isScaledToTotal scales the baseline to the same total.
	isDiff, isScaledToTotal bool
}

// inputs is the captures to show, and those to compare them with.
type inputs struct{ current, base selection }

// view is all that is computed in the background for one frame. It is not changed once built.
type view struct {
	settings
	*inputs
	err error
	// mergedProfile and mergedBaseProfile are the inputs added up, which a view with other settings can use again.
	mergedProfile, mergedBaseProfile *profiles.Profile
	// filteredProfile is mergedProfile under the label filter, and displayProfile is that in its final shape.
	filteredProfile, displayProfile *profiles.Profile
	// displayBaseProfile is nil unless there is a difference to show. It has been multiplied by scale.
	displayBaseProfile *profiles.Profile
	scale              float64
	column             int
	unit               units.Unit
	// total is that of mergedProfile, and sampleWeight is about what one of its samples weighs, or 0 where values are
	// exact.
	total        int64
	sampleWeight float64
	labels       []profiles.LabelCost
	// idleTotal is the value of the hidden idle goroutines, which total excludes.
	idleTotal int64
	// callers is nil unless there is a focus.
	root, callers *profiles.Node
	rows          rows
}

// buildView merges, filters and shapes the profiles. previousView may be nil.
func buildView(viewSettings settings, viewInputs *inputs, previousView *view) *view {
	v := &view{settings: viewSettings, inputs: viewInputs}
	v.err = v.mergeInputs(previousView)
	if v.err != nil {
		return v
	}
	v.column = viewSettings.kind.findColumn(v.mergedProfile, viewSettings.sampleTypeName)
	activeProfile := v.filterIdle(v.mergedProfile)
	v.unit, v.total = getSampleUnit(v.sampleType()), activeProfile.Total(v.column)
	v.idleTotal = v.mergedProfile.Total(v.column) - v.total
	v.sampleWeight, v.labels = estimateSampleWeight(viewSettings.kind, v.mergedProfile, v.column),
		v.mergedProfile.ListLabelCosts(v.column)
	v.filteredProfile = v.filterByLabel(activeProfile)
	v.displayProfile = v.filterFrames(v.filteredProfile)
	if v.mergedBaseProfile != nil {
		v.err = v.scaleBase()
		if v.err != nil {
			return v
		}
	}
	v.rows = newRows(v)
	v.buildTrees()
	return v
}

func (v *view) sampleType() profiles.SampleType { return v.mergedProfile.Types[v.column] }

// getSampleUnit takes a unit that it does not know, such as "samples", for a count. The title names it.
func getSampleUnit(t profiles.SampleType) units.Unit {
	if unit := units.Unit(t.Unit); unit == units.Nanoseconds || unit == units.Seconds || unit == units.Bytes {
		return unit
	}
	return units.Count
}

func (v *view) mergeInputs(previousView *view) (err error) {
	if previousView != nil && previousView.err == nil && previousView.current.equal(v.current) {
		v.mergedProfile = previousView.mergedProfile
	} else if v.mergedProfile, err = v.current.mergeProfiles(); err != nil {
		return err
	}
	if previousView != nil && previousView.err == nil && previousView.base.equal(v.base) {
		v.mergedBaseProfile = previousView.mergedBaseProfile
	} else if len(v.base.targets) > 0 {
		v.mergedBaseProfile, err = v.base.mergeProfiles()
	}
	return err
}

func (v *view) filterIdle(p *profiles.Profile) *profiles.Profile {
	if !v.kind.hasIdle || v.showsIdle {
		return p
	}
	return removeIdleSamples(p, v.kind)
}

func (v *view) filterByLabel(p *profiles.Profile) *profiles.Profile {
	if v.label.Key == "" {
		return p
	}
	return p.FilterByLabel(v.label)
}

func (v *view) filterFrames(p *profiles.Profile) *profiles.Profile {
	if v.isApplicationOnly {
		return p.FilterApplicationFrames()
	}
	return p
}

// scaleBase normalizes the baseline to the same profiled duration, or the same number of targets.
func (v *view) scaleBase() error {
	column := slices.Index(v.mergedBaseProfile.Types, v.sampleType())
	if column < 0 {
		return fmt.Errorf("the baseline has no %s samples, only %s", v.sampleType().Name,
			v.mergedBaseProfile.TypeNames())
	}
	activeBaseProfile := v.filterIdle(retention.AlignRootNames(v.mergedBaseProfile, v.mergedProfile))
	switch baseTotal := activeBaseProfile.Total(column); {
	case v.isScaledToTotal && baseTotal > 0:
		v.scale = float64(v.total) / float64(baseTotal)
	case v.hasDurations():
		v.scale = float64(v.mergedProfile.Duration) / float64(v.mergedBaseProfile.Duration)
	default:
		v.scale = float64(len(v.current.targets)) / float64(len(v.base.targets))
	}
	v.displayBaseProfile = v.filterFrames(v.filterByLabel(activeBaseProfile)).ScaleValues(v.scale)
	return nil
}

// hasDurations reports whether both sides of a difference cover a known time.
func (v *view) hasDurations() bool {
	return v.kind.aggregation != aggregationInstant && v.mergedProfile.Duration > 0 && v.mergedBaseProfile.Duration > 0
}

// buildTrees gives the profiles their final shape and builds the trees.
func (v *view) buildTrees() {
	var callers, baseCallers *profiles.Profile
	v.displayProfile, callers = v.reshape(v.displayProfile)
	if v.displayBaseProfile != nil {
		v.displayBaseProfile, baseCallers = v.reshape(v.displayBaseProfile)
	}
	v.root = v.displayProfile.BuildCallTree(profiles.TreeOptions{Column: v.column, Base: v.displayBaseProfile})
	v.root.PrebuildNodes()
	if callers != nil {
		v.callers = callers.BuildCallTree(profiles.TreeOptions{Column: v.column, Base: baseCallers, Inverted: true})
		v.callers.PrebuildNodes()
	}
}

func (s shape) reshape(p *profiles.Profile) (displayProfile, callers *profiles.Profile) {
	if s.focus != "" {
		callers, displayProfile = p.SplitAtFunction(s.focus)
		return displayProfile, callers
	}
	if s.isInverted {
		p = p.InvertStacks()
	}
	if s.groupLabelKey != "" {
		p = p.GroupByLabel(s.groupLabelKey)
	}
	return p, nil
}

func (v *view) formatValue(value int64) string { return v.unit.Format(float64(value)) }

// getValueWidth is the space that a column of values needs, with a sign.
func (v *view) getValueWidth() int { return max(9, len(v.formatValue(v.total))+1) }

// formatShare formats a value's part of the whole profile, whatever is filtered or zoomed.
func (v *view) formatShare(value int64) string {
	return formatPercent(float64(value) / float64(max(1, v.total)))
}

func formatPercent(ratio float64) string {
	if ratio > 0 && ratio < 0.0001 {
		return "<0.01%"
	}
	return units.Ratio.Format(ratio)
}
