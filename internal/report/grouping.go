package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
)

// The text, Markdown and HTML formats list what replicas share once. JSON lists it for each target.

// groupBy groups the elements with equal keys, in order of first occurrence.
func groupBy[T any, K comparable](all []T, getKey func(T) K) (groups [][]T) {
	indexByKey := map[K]int{}
	for _, member := range all {
		k := getKey(member)
		if _, isKnown := indexByKey[k]; !isKnown {
			indexByKey[k], groups = len(groups), append(groups, nil)
		}
		groups[indexByKey[k]] = append(groups[indexByKey[k]], member)
	}
	return groups
}

// describeScope returns a phrase such as "on a and 2 others" for names. It is empty for a single-target report.
func (r *Report) describeScope(names []string) string {
	switch {
	case !r.IsFleet():
		return ""
	case len(names) == len(r.Targets):
		return "on all"
	case len(names) == 1:
		return "on " + names[0]
	}
	return "on " + names[0] + " and " + units.FormatCount(len(names)-1, "other")
}

// describeFindingScope returns a phrase such as "on 2 of 5 targets" for f. It is empty for a single-target report.
func (r *Report) describeFindingScope(f Finding) string {
	switch n := len(f.OtherTargets) + 1; {
	case !r.IsFleet():
		return ""
	case n == 1:
		return "on " + f.Target
	case n == len(r.Targets):
		return "on all " + r.Subject()
	default:
		return fmt.Sprintf("on %d of %s", n, r.Subject())
	}
}

// FormatOtherTargets names the first few of the other targets that have a finding.
func (f Finding) FormatOtherTargets() string {
	const maximum = 8
	if len(f.OtherTargets) <= maximum {
		return strings.Join(f.OtherTargets, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(f.OtherTargets[:maximum-1], ", "), len(f.OtherTargets)-maximum+1)
}

// normalizeMessage removes target and all numbers from message, so that replicas with the same failure compare
// equal.
func normalizeMessage(message, target string) string {
	return strings.Join(strings.FieldsFunc(strings.ReplaceAll(message, target, ""),
		func(r rune) bool { return !unicode.IsLetter(r) }), " ")
}

// GroupedEntry is a timeline entry, with the targets that had the same event at about the same time.
type GroupedEntry struct {
	Entry
	Scope string
}

// GroupedTimeline returns the timeline with matching entries of different targets merged.
func (r *Report) GroupedTimeline() []GroupedEntry {
	const groupingWindow = 30 * time.Second
	var entries []GroupedEntry
	var targets [][]string
	latest := map[Entry]int{}
	for _, e := range r.Timeline {
		key := Entry{Kind: e.Kind, Severity: e.Severity, Finding: e.Finding}
		switch e.Kind {
		case incident.Changed, incident.Noted:
			key.Text = e.Text
		case incident.Disconnected:
			key.Text = normalizeMessage(e.Text, e.Target)
		}
		if i, exists := latest[key]; exists && e.At.Sub(entries[i].At) <= groupingWindow &&
			!slices.Contains(targets[i], e.Target) {
			targets[i] = append(targets[i], e.Target)
			continue
		}
		latest[key], entries, targets = len(entries), append(entries, GroupedEntry{Entry: e}),
			append(targets, []string{e.Target})
	}
	for i := range entries {
		if entries[i].Target != "" {
			entries[i].Scope = r.describeScope(targets[i])
		}
	}
	return entries
}

// GroupedChanges returns the changes, merging those with the same settings and outcome on different targets.
func (r *Report) GroupedChanges() []Change {
	type groupKey struct {
		settings, state, judgement, file  string
		inForce, hasRestarted, isReplaced bool
		// attempt distinguishes repeated changes on one target.
		attempt int
		target  string
	}
	attempts := map[groupKey]int{}
	groups := groupBy(r.Changes, func(c Change) groupKey {
		f := groupKey{settings: c.FormatSettings(), state: string(c.State), file: c.File, inForce: c.Active,
			hasRestarted: c.hasRestarted, isReplaced: c.isReplaced, target: c.Target}
		if c.Outcome != nil {
			f.judgement = string(c.Outcome.Judgement)
		}
		attempts[f]++
		f.attempt, f.target = attempts[f], ""
		return f
	})
	return mapSlice(groups, func(group []Change) Change {
		first := group[0]
		first.otherTargets = mapSlice(group[1:], func(c Change) string { return c.Target })
		return first
	})
}

// mergePastFindings merges a resolved finding that several targets had, from its earliest start to its latest end.
func mergePastFindings(pastFindings []Finding) []Finding {
	groups := groupBy(pastFindings, func(f Finding) [2]string { return [2]string{string(f.Kind), f.Culprit.Function} })
	return mapSlice(groups, func(group []Finding) Finding {
		first := group[0]
		for _, f := range group[1:] {
			if f.Target != first.Target && !slices.Contains(first.OtherTargets, f.Target) {
				first.OtherTargets = append(first.OtherTargets, f.Target)
			}
			if f.Since.Before(first.Since) {
				first.Since = f.Since
			}
			if f.Cleared.After(first.Cleared) {
				first.Cleared = f.Cleared
			}
		}
		return first
	})
}
