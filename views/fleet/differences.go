package fleet

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

type namedSetting struct{ name, value string }

// listSettings lists what is known of how a replica was built and configured.
func listSettings(t incident.Target) (settings []namedSetting) {
	addSetting := func(name, value string) {
		if value != "" && !slices.ContainsFunc(settings,
			func(s namedSetting) bool { return strings.EqualFold(s.name, name) }) {
			settings = append(settings, namedSetting{name, value})
		}
	}
	addSetting("Version", t.Version())
	addSetting("Go release", t.GoVersion())
	if report, hasAgent := t.Agent(); hasAgent {
		for _, knob := range report.Knobs {
			addSetting(knob.Name, knob.Value)
		}
	}
	for _, metric := range []history.Metric{history.GOMAXPROCS, history.GOGC, history.GOMEMLIMIT, history.CPUQuota,
		history.NumCPU, history.MemoryLimit, history.MaxFDs} {
		switch sample, isKnown := t.Last(metric); {
		case isKnown && (metric == history.GOGC && sample.Value < 0 || metric == history.GOMEMLIMIT &&
			sample.Value == 0):
			addSetting(metric.Label(), "off")
		case isKnown:
			addSetting(metric.Label(), sample.String())
		}
	}
	if args := t.Args(); len(args) > 0 {
		addSetting("Arguments", cmp.Or(strings.Join(args[1:], " "), "none"))
	}
	return settings
}

// weightsByKey holds a replica's weight under keys that mean the same in every replica, each with one of its stacks.
type weightsByKey map[string]stacks.Weighted

// An aggregator reports false where the replica has no recent profile.
type aggregator func(*history.Snapshot) (weightsByKey, bool)

// findOwner puts the runtime's own work under the function that it began in, such as the GC's worker.
func findOwner(stack *stacks.Stack) profiles.Frame {
	frame := stack.Owner()
	if frame.Package() == "runtime" && stack.Root().Function != "" {
		return stack.Root()
	}
	return frame
}

// addWeight goes by function, since lines move between versions.
func (a weightsByKey) addWeight(kind string, stack *stacks.Stack, value float64) {
	key := kind + " " + findOwner(stack).Function
	sum := a[key]
	a[key] = stacks.Weighted{Stack: cmp.Or(sum.Stack, stack), Value: sum.Value + value}
}

func countGoroutinesByFunction(t *history.Snapshot) (weightsByKey, bool) {
	sample, isKnown := t.Goroutines()
	groups := weightsByKey{}
	for _, group := range sample.Groups {
		groups.addWeight(string(group.Stack.State), group.Stack, float64(group.Count))
	}
	return groups, isKnown
}

func sumCPUByFunction(t *history.Snapshot) (weightsByKey, bool) {
	samples, seconds, cores := t.CPUSamples(profileWindow), 0.0, weightsByKey{}
	for _, sample := range samples {
		seconds += sample.Duration.Seconds()
	}
	for _, sample := range samples {
		for _, weightedStack := range sample.Stacks {
			cores.addWeight("", weightedStack.Stack, weightedStack.Value/seconds)
		}
	}
	return cores, seconds > 0
}

func sumHeapByFunction(t *history.Snapshot) (weightsByKey, bool) {
	sample, isKnown := t.Heap()
	inUseBytes := weightsByKey{}
	for _, site := range sample.Sites {
		inUseBytes.addWeight("", site.Stack, site.InUse)
	}
	return inUseBytes, isKnown
}

type difference struct {
	key                         string
	stack                       *stacks.Stack
	selectedValue, siblingValue float64
}

func (d difference) getMagnitude() float64 { return math.Abs(d.selectedValue - d.siblingValue) }

func listDifferences(selectedWeights, siblingWeights weightsByKey, minDifference float64) (differences []difference) {
	for key, weight := range selectedWeights {
		differences = append(differences, difference{key, weight.Stack, weight.Value, siblingWeights[key].Value})
	}
	for key, weight := range siblingWeights {
		if _, isInBoth := selectedWeights[key]; !isInBoth {
			differences = append(differences, difference{key, weight.Stack, 0, weight.Value})
		}
	}
	differences = slices.DeleteFunc(differences, func(d difference) bool { return d.getMagnitude() < minDifference })
	slices.SortFunc(differences, func(a, b difference) int {
		return cmp.Or(cmp.Compare(b.getMagnitude(), a.getMagnitude()), cmp.Compare(a.key, b.key))
	})
	return differences
}
