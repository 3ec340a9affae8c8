package agent

import (
	"fmt"
	"go/version"
	"math"
	"runtime"
	"strings"
	"time"
)

func newRuntimeControls() []*control {
	return []*control{newGOGCControl(), newMemoryLimitControl(), newMaxProcsControl(), newMutexProfileControl()}
}

func newMaxProcsControl() *control {
	return &control{
		Knob: Knob{Name: GOMAXPROCS, Type: Integer,
			Help: "threads that may run Go code at once; a change stops the world briefly"},
		get: wrapGetter(func() float64 { return float64(runtime.GOMAXPROCS(0)) }),
		set: wrapSetter(func(v float64) { runtime.GOMAXPROCS(int(v)) }),
		bounds: func(now *Report, original float64) (float64, float64) {
			return 1, max(float64(now.Runtime.NumCPU), original)
		},
		check: checkMaxProcs,
		save: func() func() error {
			before := runtime.GOMAXPROCS(0)
			resume := saveAutomaticMaxProcs()
			return func() error {
				if resume != nil {
					resume()
				} else {
					runtime.GOMAXPROCS(before)
				}
				return nil
			}
		},
	}
}

// checkMaxProcs allows up to twice the quota, which suits a bursty service.
func checkMaxProcs(to float64, proposedContext checkContext) error {
	c, cgroup := proposedContext.controls[GOMAXPROCS], proposedContext.report.Cgroup
	if cgroup != nil && cgroup.CPUQuota > 0 && to > max(2*math.Ceil(cgroup.CPUQuota), c.value, c.original) {
		return fmt.Errorf("would be throttled: the CPU quota is %.3g cores", cgroup.CPUQuota)
	}
	return nil
}

func newMutexProfileControl() *control {
	return &control{
		Knob: Knob{
			Name: MutexProfile, Type: Integer, AllowsOff: true, Help: "record one mutex contention in this many",
			Risk: describeProfilingRisk(MutexProfile, runtime.Version(), runtime.GOOS),
		},
		get:    wrapGetter(func() float64 { return fromLimit(runtime.SetMutexProfileFraction(-1)) }),
		set:    wrapSetter(func(v float64) { runtime.SetMutexProfileFraction(toLimit(v)) }),
		bounds: newFixedBounds(1, 1e6),
	}
}

// AddBlockProfile offers the block-profile knob. Go cannot read that setting back, so the service declares
// it: rate is what it last gave runtime.SetBlockProfileRate, or 0 if it never calls it.
func (a *Agent) AddBlockProfile(rate int) {
	current := fromLimit(rate) / 1e9
	a.addControls(&control{
		Knob: Knob{
			Name: BlockProfile, Type: Duration, AllowsOff: true,
			Help: "record one wait for this much time spent blocked",
			Risk: describeProfilingRisk(BlockProfile, runtime.Version(), runtime.GOOS),
		},
		get: wrapGetter(func() float64 { return current }),
		set: wrapSetter(func(v float64) {
			runtime.SetBlockProfileRate(toLimit(math.Round(v * 1e9)))
			current = v
		}),
		// Below a microsecond nearly every channel operation takes a stack trace.
		bounds: newFixedBounds(time.Microsecond.Seconds(), 1),
	})
}

// describeProfilingRisk describes the known ways in which a contention profile can crash or hang this release.
func describeProfilingRisk(knob, release, goos string) string {
	var risks []string
	// A release may be followed by its experiments: "go1.26.8 X:name" or "go1.26.8-X:name".
	release, _, _ = strings.Cut(release, " ")
	firstFixed := "go1.27.3"
	switch version.Lang(release) {
	case "go1.25":
		firstFixed = "go1.25.13"
	case "go1.26":
		firstFixed = "go1.26.6"
	}
	if version.Compare(release, firstFixed) < 0 {
		risks = append(risks, "this Go release may crash when it profiles contention around a recovered panic "+
			"(go.dev/issue/73664, fixed in 1.25.13, 1.26.6 and 1.27.3)")
	}
	if knob == MutexProfile && goos == "windows" {
		risks = append(risks, "mutex profiling has deadlocked on Windows (go.dev/issue/80982)")
	}
	return strings.Join(risks, "; ")
}
