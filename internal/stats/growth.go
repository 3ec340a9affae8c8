package stats

import "time"

// Point is one value of a time series.
type Point struct {
	At    time.Time
	Value float64
}

// Growth is a rise that has not levelled off.
type Growth struct {
	From, To Point
	// Plateau is how long the series was level before From.
	Plateau time.Duration
}

// Delta returns the size of the rise.
func (g Growth) Delta() float64 { return g.To.Value - g.From.Value }

// Duration returns how long the rise has lasted.
func (g Growth) Duration() time.Duration { return g.To.At.Sub(g.From.At) }

// Slope returns the rise per second.
func (g Growth) Slope() float64 {
	if g.Duration() <= 0 {
		return 0
	}
	return g.Delta() / g.Duration().Seconds()
}

const (
	// minTrendPoints gives two steps, the fewest that tell a trend from a single jump.
	minTrendPoints = 3
	// floorBucketCount is the number of intervals whose minimum represents a long series.
	floorBucketCount = 6
	// plateauTolerance is the fraction of the total rise within which values count as level.
	plateauTolerance = 0.04
	// maxDrop is the largest fall, as a fraction of the total rise, that a trend may contain.
	maxDrop = 0.1
	// A step counts as rising from minStepSlope of the mean slope. The last steps must reach minFinalSlope of it.
	minStepSlope  = 0.25
	minFinalSlope = 0.4
)

// DetectGrowth tests points, oldest first, for a sustained rise that continues to the end. The rise starts at the
// change point where the series leaves its initial level. It is measured on the minima, because a leak raises the
// floor of a series and load only raises its peaks.
func DetectGrowth(points []Point) (Growth, bool) {
	if len(points) < minTrendPoints {
		return Growth{}, false
	}
	start := findChangePoint(points)
	floors := reduceToFloors(points[start:])
	growth := Growth{From: floors[0], To: floors[len(floors)-1], Plateau: points[start].At.Sub(points[0].At)}
	return growth, len(floors) >= minTrendPoints && growth.Delta() > 0 && isRising(floors, growth)
}

// findChangePoint returns the index of the last point that is still at the level of the first.
func findChangePoint(points []Point) int {
	first, last := points[0].Value, points[len(points)-1].Value
	level := first + plateauTolerance*(last-first)
	start := 0
	for i, point := range points[:len(points)-1] {
		if point.Value <= level {
			start = i
		}
	}
	// A series that rises from its first point crosses the tolerance early, and has no plateau.
	elapsed, total := points[start].At.Sub(points[0].At), points[len(points)-1].At.Sub(points[0].At)
	if elapsed.Seconds() <= 2*plateauTolerance*total.Seconds() {
		return 0
	}
	return start
}

func reduceToFloors(points []Point) []Point {
	if len(points) < 2*floorBucketCount {
		return points
	}
	width := points[len(points)-1].At.Sub(points[0].At)/floorBucketCount + 1
	getBucket := func(p Point) time.Duration { return p.At.Sub(points[0].At) / width }
	floors := []Point{points[0]}
	for _, point := range points {
		minimum := &floors[len(floors)-1]
		if getBucket(point) != getBucket(*minimum) {
			floors = append(floors, point)
			continue
		}
		minimum.Value = min(minimum.Value, point.Value)
	}
	return floors
}

// isRising is a sign test: two thirds of the steps rise, none falls far, and the last ones have not slowed.
func isRising(points []Point, wholeGrowth Growth) bool {
	getSlope := func(from, to int) float64 { return Growth{From: points[from], To: points[to]}.Slope() }
	last, risingStepCount := len(points)-1, 0
	for i := 1; i <= last; i++ {
		if points[i].Value-points[i-1].Value < -maxDrop*wholeGrowth.Delta() {
			return false
		}
		if getSlope(i-1, i) >= minStepSlope*wholeGrowth.Slope() {
			risingStepCount++
		}
	}
	finalStart := last - 1
	for finalStart > 0 && wholeGrowth.To.At.Sub(points[finalStart].At) < wholeGrowth.Duration()/(floorBucketCount+1) {
		finalStart--
	}
	return 3*risingStepCount >= 2*last && getSlope(finalStart, last) >= minFinalSlope*wholeGrowth.Slope()
}
