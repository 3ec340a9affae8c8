package resources

import "slices"

// Counts has one number of goroutines for each sample, oldest first.
type Counts []int

// Last returns the newest count, or 0 if there is none.
func (c Counts) Last() int {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1]
}

// Max returns the largest count, or 0 if there is none.
func (c Counts) Max() int {
	if len(c) == 0 {
		return 0
	}
	return slices.Max(c)
}

// Typical returns the count that more than half of the samples reach, or 0 if there is none.
func (c Counts) Typical() int {
	if len(c) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(c))[(len(c)-1)/2]
}

// ShareAtLeast returns the fraction of samples whose count is at least threshold, or 0 if there is none.
func (c Counts) ShareAtLeast(threshold int) float64 {
	return c.getShare(func(count int) bool { return count >= threshold })
}

func (c Counts) getShare(matches func(count int) bool) float64 {
	matchCount := 0
	for _, count := range c {
		if matches(count) {
			matchCount++
		}
	}
	return float64(matchCount) / float64(max(1, len(c)))
}

func (c Counts) getSum() (total int) {
	for _, count := range c {
		total += count
	}
	return total
}

// IsConstant reports whether all counts are equal.
func (c Counts) IsConstant() bool { return len(c) == 0 || slices.Min(c) == slices.Max(c) }

// NeverFalls reports whether no count is lower than the one before it.
func (c Counts) NeverFalls() bool { return slices.IsSorted(c) }

// IsClimbing reports whether the count rises in each half of the samples, has not slowed in the last third, and
// never falls by more than a twentieth.
func (c Counts) IsClimbing() bool {
	if len(c) < 3 {
		return false
	}
	for i := 1; i < len(c); i++ {
		if c[i] < c[i-1]-c[i-1]/20 {
			return false
		}
	}
	middle, finalRise := c[len(c)/2], c.Last()-c[len(c)*2/3-1]
	return c[0] < middle && middle < c.Last() && 6*finalRise >= c.Last()-c[0]
}

// getMaxDrawdown returns the largest fall from an earlier peak.
func (c Counts) getMaxDrawdown() (drawdown int) {
	peak := 0
	for _, count := range c {
		peak = max(peak, count)
		drawdown = max(drawdown, peak-count)
	}
	return drawdown
}

// isPinned reports whether the count mostly stays within a quarter of its maximum, as the holders of a full pool do.
func (c Counts) isPinned() bool {
	const minShare = 0.6
	maxCount := c.Max()
	return maxCount > 0 && c.ShareAtLeast(maxCount-maxCount/4) >= minShare
}

// isSteady reports whether three quarters of the samples have the same positive count.
func (c Counts) isSteady() bool {
	typicalCount := c.Typical()
	return typicalCount > 0 && c.getShare(func(count int) bool { return count == typicalCount }) >= 0.75
}

// selectByMask returns the counts of the samples that mask selects.
func (c Counts) selectByMask(mask []bool) Counts {
	selectedCounts := make(Counts, 0, len(c))
	for i, count := range c {
		if mask[i] {
			selectedCounts = append(selectedCounts, count)
		}
	}
	return selectedCounts
}

// selectUnqueued returns the counts of the samples in which queue has no waiters.
func (c Counts) selectUnqueued(queue Counts) Counts {
	var selectedCounts Counts
	for i, count := range c {
		if queue[i] == 0 {
			selectedCounts = append(selectedCounts, count)
		}
	}
	return selectedCounts
}

// getQueuedMask marks the samples in which the queue had at least a quarter of its peak length.
func (c Counts) getQueuedMask() []bool {
	threshold := max(1, c.Max()/4)
	mask := make([]bool, len(c))
	for i, count := range c {
		mask[i] = count >= threshold
	}
	return mask
}
