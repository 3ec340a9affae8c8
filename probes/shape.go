package probes

import (
	"cmp"
	"math"
	"time"

	"github.com/workbench/workbench/profiles"
)

// profileShape holds the counts that determine what a goroutine profile or a trace costs the target.
type profileShape struct {
	goroutines int
	// frameCount is summed over goroutines, and sampleFrames over samples, which are the distinct stacks and label
	// sets.
	frameCount, sampleFrameCount int
	labelledSampleCount          int
}

// measureShape returns the zero value for an empty profile.
func measureShape(profile *profiles.Profile) (shape profileShape) {
	for _, sample := range profile.Samples {
		if len(sample.Values) == 0 || sample.Values[0] <= 0 {
			continue
		}
		count := int(min(sample.Values[0], math.MaxInt32))
		shape.goroutines += count
		shape.frameCount += count * len(sample.Stack)
		shape.sampleFrameCount += len(sample.Stack)
		shape.labelledSampleCount += min(1, len(sample.Labels))
	}
	return shape
}

// scaleShape returns the last profile's shape with the current goroutine count. Before the first profile, it assumes
// shallow, identical stacks.
func (s targetState) scaleShape() profileShape {
	const assumedDepth = 12
	shape := cmp.Or(s.shape, profileShape{goroutines: 1, frameCount: assumedDepth})
	count := cmp.Or(s.goroutineCount(), shape.goroutines)
	shape.frameCount = int(float64(shape.frameCount) * float64(count) / float64(shape.goroutines))
	shape.goroutines = count
	return shape
}

// meanStackDepth is that of the target's goroutines, which also predicts the depth of its allocation stacks.
func (s targetState) meanStackDepth() int {
	shape := s.scaleShape()
	return shape.frameCount / shape.goroutines
}

// estimateProfile returns the cost of a goroutine profile, GC included, as measured on Go 1.27 on linux/amd64.
func (p profileShape) estimateProfile() Estimate {
	walk := multiplyDuration(p.goroutines, 2*time.Microsecond) + multiplyDuration(p.frameCount, 150*time.Nanosecond)
	encode := multiplyDuration(p.sampleFrameCount, 600*time.Nanosecond) +
		multiplyDuration(p.labelledSampleCount, 6*time.Microsecond)
	return Estimate{
		CPU:    profileCPU + walk + encode,
		Pause:  briefPause,
		Memory: profileMemory + float64(900*p.goroutines+35*p.sampleFrameCount+400*p.labelledSampleCount),
	}
}

// estimateTraceGeneration returns the CPU time of restating every goroutine in a trace. From Go 1.23, that includes
// each goroutine's stack, and the runtime symbolizes each distinct stack again in every generation.
func (p profileShape) estimateTraceGeneration(hasStacks bool) time.Duration {
	if !hasStacks {
		return multiplyDuration(p.goroutines, time.Microsecond)
	}
	return multiplyDuration(p.goroutines, 400*time.Nanosecond) + multiplyDuration(p.frameCount, 45*time.Nanosecond) +
		multiplyDuration(p.sampleFrameCount, 550*time.Nanosecond)
}
