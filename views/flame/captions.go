package flame

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const separator = " · "

// formatTitle names the profile and gives its total.
func (f *Screen) formatTitle() ui.Line {
	v := f.view
	total := ui.Plain.S(v.formatValue(v.total))
	t := v.sampleType()
	if t.Unit != string(v.unit) && t.Unit != t.Name {
		total = ui.JoinWith(" ", total, ui.Plain.S(t.Unit))
	}
	if t.Name != v.kind.defaultSampleType && v.kind != goroutines {
		total = ui.JoinWith(" ", total, ui.Muted.S(t.Name))
	}
	parts := []ui.Line{ui.Join(ui.Strong.S(v.kind.title+" "), total)}
	if seconds := v.mergedProfile.Duration.Seconds(); seconds > 0 && v.kind.aggregation != aggregationInstant {
		switch rate := float64(v.total) / seconds; {
		case v.kind == cpu && v.unit == units.Nanoseconds:
			parts = append(parts, ui.Plain.S(units.Cores.Format(rate/1e9)))
		case v.unit == units.Nanoseconds && v.kind.probe != event.Stacks && rate >= 1e8:
			parts = append(parts, ui.Plain.F("%s goroutines on average", units.FormatNumber(rate/1e9)))
		case v.unit == units.Bytes:
			parts = append(parts, ui.Plain.S(units.BytesPerSecond.Format(rate)))
		}
		if len(v.current.targets) > 1 && len(parts) > 1 {
			parts[1] = ui.Join(parts[1], ui.Plain.S(" a target"))
		}
	}
	if v.settings != f.settings {
		parts = append(parts, ui.Accent.S("working…"))
	}
	return ui.JoinWith(separator, parts...)
}

// formatCoverage says what time the values are from.
func (f *Screen) formatCoverage(s *ui.ViewContext) ui.Line {
	v := f.view
	parts := []ui.Line{ui.Muted.S(v.current.describeSelection(v.kind, v.mergedProfile.Duration, s))}
	// Even an expensive probe runs more often than this while its screen is open.
	const maxProfileAge = 20 * time.Second
	if age := s.Target.At.Sub(v.current.endTime); age > maxProfileAge && !s.Target.FromFiles() {
		parts = append(parts, ui.Warn.F("%s old", units.FormatDuration(age)))
	}
	return ui.JoinWith(separator, parts...)
}

func (sel selection) describeSelection(k *kind, profiledDuration time.Duration, s *ui.ViewContext) string {
	switch {
	case s.Target.FromFiles():
		name := units.FormatCount(len(sel.targets[0].captures), "file")
		if sel.file != "" {
			name = filepath.Base(sel.file)
		}
		if profiledDuration > 0 {
			name += separator + units.FormatDuration(profiledDuration)
		}
		return name
	case k.aggregation == aggregationInstant:
		return "at " + format.Clock(sel.endTime)
	case sel.isSinceProcessStart:
		return "from process start to " + format.Clock(sel.endTime)
	case k.aggregation == aggregationSum:
		return fmt.Sprintf("%s profiled, %s–%s", units.FormatDuration(profiledDuration), format.Clock(sel.startTime),
			format.Clock(sel.endTime))
	}
	return format.Clock(sel.startTime) + "–" + format.Clock(sel.endTime)
}

// formatModes lists what makes the graph differ from the default one.
func (f *Screen) formatModes(s *ui.ViewContext) ui.Line {
	v := f.view
	parts := []ui.Line{f.formatSearchCaption()}
	if v.mergesFleet {
		fleetLabel := ui.Accent.F("%d of %s", len(v.current.targets),
			units.FormatCount(len(s.Incident.Targets), "target"))
		if v.mergedProfile.Duration > 0 {
			fleetLabel = ui.Join(fleetLabel, ui.Muted.S(", each scaled to the same time"))
		}
		parts = append(parts, fleetLabel)
	}
	for _, mode := range []struct {
		isEnabled bool
		text      string
	}{
		{v.isInverted && v.focus == "", "inverted"}, {v.isApplicationOnly, "own code"},
		{v.label.Key != "", "only " + v.label.Key + "=" + v.label.Value},
		{v.groupLabelKey != "" && v.focus == "", "by " + v.groupLabelKey}, {f.order == byName, "by name"},
		{v.idleTotal > 0, v.formatValue(v.idleTotal) + " idle hidden"},
	} {
		if mode.isEnabled {
			parts = append(parts, ui.Accent.S(mode.text))
		}
	}
	return ui.JoinWith(separator, parts...)
}

func (f *Screen) buildLegend(c ui.Canvas) ui.Line {
	formatEntry := func(color ui.Color, label string) ui.Line {
		return ui.Join(ui.Style{Fg: color}.S("■ "), ui.Muted.S(label))
	}
	switch isDiff := f.view.displayBaseProfile != nil; {
	case f.linesPage != nil, f.inTable():
		return nil
	case c.Theme().IsMonochrome && isDiff:
		return ui.Plain.S("+++ more  --- less")
	case c.Theme().IsMonochrome:
		return nil
	case isDiff:
		return ui.JoinWith("  ", formatEntry(increaseColors[2], "more"), formatEntry(decreaseColors[2], "less"),
			formatEntry(neutralColor, "same, or noise"))
	}
	return ui.JoinWith("  ", formatEntry(applicationColors[0], "own"), formatEntry(dependencyColors[0], "modules"),
		formatEntry(standardColors[0], "library"), formatEntry(runtimeColor, "runtime"))
}

// buildWarnings returns the caveats that affect how the graph must be read.
func (f *Screen) buildWarnings(s *ui.ViewContext) (lines []ui.Line) {
	v := f.view
	if v.isDiff && s.Base != nil {
		lines = append(lines, f.formatComparison(s))
	}
	if v.kind.isDisabled(s.Target.Snapshot) && getCombinedWeight(v.root) > 0 {
		lines = append(lines, ui.Warn.S("! This profile is off now. These samples are from when it was on."))
	}
	if sampleCount, isNoisy := v.countSamples(v.total, minProfileSamples); isNoisy && sampleCount > 0 &&
		sampleCount < minFrameSamples {
		lines = append(lines, ui.Warn.F("! Only %s, which is too few to say where the cost lies.",
			units.FormatCount(sampleCount, "sample")))
	} else if isNoisy && sampleCount > 0 {
		lines = append(lines, ui.Warn.F("! Only about %s, so all but the widest frames are noise.",
			units.FormatCount(sampleCount, "sample")))
	}
	if len(v.mergedProfile.Warnings) > 0 {
		lines = append(lines, ui.Warn.S("! Part of the file could not be read: "+v.mergedProfile.Warnings[0]))
	}
	return lines
}

// formatComparison names the baseline and says how it was made comparable.
func (f *Screen) formatComparison(s *ui.ViewContext) ui.Line {
	v := f.view
	if v.displayBaseProfile == nil {
		return ui.Warn.S("! The baseline has no profile of this kind to compare with.")
	}
	baselineDescription := v.base.describeSelection(v.kind, v.mergedBaseProfile.Duration, s)
	if s.Base.Target != v.target && !s.Base.FromFiles() {
		baselineDescription = s.Base.Target + ", " + baselineDescription
	}
	var scalingNote string
	switch {
	case v.isScaledToTotal:
		scalingNote = ", scaled to the same total"
	case v.hasDurations():
		scalingNote = ", scaled to the same time"
	case v.scale != 1:
		scalingNote = ", scaled to as many targets"
	case v.kind.aggregation != aggregationInstant:
		scalingNote = ", of unknown length: = compares shares"
	}
	return ui.Join(ui.Accent.S("Against "), ui.Plain.S(baselineDescription), ui.Muted.S(scalingNote))
}

// explainMissingProfile says why there is no profile, and what would bring one.
func (f *Screen) explainMissingProfile(s *ui.ViewContext) []ui.Line {
	k := f.kind
	switch {
	case len(f.inputs.current.targets) > 0 && f.view != nil && f.view.settings == f.settings:
		return []ui.Line{ui.Bad.S("✗ " + f.view.err.Error())}
	case len(f.inputs.current.targets) > 0:
		return []ui.Line{ui.Muted.S("Merging samples…")}
	case s.Target.FromFiles():
		return []ui.Line{ui.Plain.S("These files hold no stacks.")}
	case f.isDiff && len(k.listCaptures(s.Target.Snapshot)) > 0:
		return []ui.Line{ui.Plain.S("There is no profile newer than the baseline yet."), nil,
			ui.JoinWith("   ", f.formatAcquireHint(s), ui.FormatKeyHint("d", "leave the difference"))}
	case k.isDisabled(s.Target.Snapshot):
		return f.explainDisabledProfile(s)
	case k == wallClock && s.IsAttached && s.Target.Probe(k.probe).Failure == nil:
		return []ui.Line{
			ui.Plain.S("A wall-clock profile shows where goroutines spend their time, running or waiting."),
			ui.Muted.S("It pauses the service many times a second, so it is taken only on request."), nil,
			f.formatAcquireHint(s),
		}
	}
	return append(format.ExplainMissingData(s, k.probe), nil, f.formatAcquireHint(s))
}

func (f *Screen) explainDisabledProfile(s *ui.ViewContext) []ui.Line {
	lines := []ui.Line{ui.Strong.F("%s: off", f.kind.title), nil}
	if formatAcquireHint := f.formatAcquireHint(s); formatAcquireHint != nil {
		return append(lines, ui.Plain.S("The service does not record it. Its agent can turn it on for a while."), nil,
			formatAcquireHint)
	}
	return append(lines, format.ExplainMissingData(s, f.kind.probe)...)
}

// explainEmptyProfile is for a profile that has no samples.
func (f *Screen) explainEmptyProfile(s *ui.ViewContext) []ui.Line {
	v := f.view
	switch {
	case v.total > 0:
		return []ui.Line{ui.Plain.F("No samples of %s.", cmp.Or(v.focus, v.label.Key+"="+v.label.Value)), nil,
			ui.FormatKeyHint("r", "reset")}
	case v.idleTotal > 0:
		return []ui.Line{ui.Plain.S("Every sample is of a goroutine that waits for work."), nil,
			ui.FormatKeyHint("I", "show them")}
	case v.kind.isDisabled(s.Target.Snapshot) && v.kind == f.kind:
		return f.explainDisabledProfile(s)
	case v.kind.probe == event.Block:
		return []ui.Line{
			ui.Plain.S("No samples: either nothing blocked, or block profiling is off. Go does not say which."),
			nil, f.formatAcquireHint(s),
		}
	case v.kind == allocations && !s.Target.FromFiles():
		return []ui.Line{ui.Plain.S("No samples in this window. A heap profile advances only when a GC cycle ends."),
			nil, ui.FormatKeyHint("w", "window")}
	}
	return []ui.Line{ui.Plain.S("The profile has no samples.")}
}

func (f *Screen) formatAcquireHint(s *ui.ViewContext) ui.Line {
	for _, b := range f.bindAcquireKeys(s) {
		return ui.FormatKeyHint(b.Keys[0], b.Help)
	}
	return nil
}
