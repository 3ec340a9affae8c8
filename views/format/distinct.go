package format

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// BuildUniqueSuffixes returns a suffix for each row, such that rows with equal labels differ. The suffix is the frame
// nearest the owner at which the row's stack differs from the others, or else an ordinal. It is empty for a unique
// label. An entry of rowStacks may be nil.
func BuildUniqueSuffixes(labels []string, rowStacks []*stacks.Stack) []string {
	suffixes := make([]string, len(labels))
	for _, rows := range groupDuplicates(labels) {
		counts := map[profiles.Frame]int{}
		for _, row := range rows {
			for _, frame := range listFramesFromOwner(rowStacks[row]) {
				counts[frame]++
			}
		}
		for _, row := range rows {
			if frames := listFramesFromOwner(rowStacks[row]); len(frames) > 0 {
				rarestFrame := slices.MinFunc(frames, func(a, b profiles.Frame) int { return counts[a] - counts[b] })
				if counts[rarestFrame] < len(rows) {
					suffixes[row] = "via " + AbbreviateFrame(rarestFrame)
				}
			}
		}
	}
	suffixedLabels := make([]string, len(labels))
	for row, label := range labels {
		suffixedLabels[row] = label + suffixes[row]
	}
	for _, rows := range groupDuplicates(suffixedLabels) {
		for ordinal, row := range rows {
			suffixes[row] = strings.TrimSpace("#" + strconv.Itoa(ordinal+1) + " " + suffixes[row])
		}
	}
	return suffixes
}

// groupDuplicates returns the indexes of each label that occurs more than once.
func groupDuplicates(labels []string) map[string][]int {
	groups := map[string][]int{}
	for index, label := range labels {
		groups[label] = append(groups[label], index)
	}
	maps.DeleteFunc(groups, func(_ string, rows []int) bool { return len(rows) < 2 })
	return groups
}

// listFramesFromOwner returns the owner's frame, then its callers, then its callees.
func listFramesFromOwner(stack *stacks.Stack) []profiles.Frame {
	if stack == nil {
		return nil
	}
	owner := max(0, slices.Index(stack.Frames, stack.Owner()))
	callees := slices.Clone(stack.Frames[:owner])
	slices.Reverse(callees)
	return slices.Concat(stack.Frames[owner:], callees)
}
