package endpoints

import (
	"cmp"
	"math"
	"slices"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Portion is a part of an endpoint's wall-clock time.
type Portion struct {
	// Share is its fraction of the endpoint's time, and InFlight the mean number of requests that are in it.
	Share, InFlight float64
	// SampleCount is the number of goroutine or CPU samples behind it.
	SampleCount int
}

// TimeShare is an endpoint's time in one category.
type TimeShare struct {
	Portion
	Category Category
	// Lines is ordered by share, largest first. It has at least one element.
	Lines []Line
}

// Line is an endpoint's time in one category at one line of application code.
type Line struct {
	Portion
	Category Category
	// Frame is the nearest application frame that other handlers do not share, or else the nearest one.
	Frame profiles.Frame
	// Stack is the most frequent stack through the line.
	Stack *stacks.Stack
}

// maxLines bounds the Lines of a TimeShare.
const maxLines = 8

type lineKey struct {
	category Category
	frame    profiles.Frame
}

// lineTotals sums a handler's time by line.
type lineTotals struct {
	lines   []lineTotal
	indexes map[lineKey]int
}

type lineTotal struct {
	Line
	samples, topInFlight float64
}

func (t *lineTotals) addSample(key lineKey, stack *stacks.Stack, inFlight, samples float64) {
	index, isListed := t.indexes[key]
	if !isListed {
		index, t.lines = len(t.lines), append(t.lines, lineTotal{Category: key.category, Frame: key.frame})
		t.indexes[key] = index
	}
	line := &t.lines[index]
	line.InFlight += inFlight
	line.samples += samples
	if inFlight > line.topInFlight || line.Stack == nil {
		line.Stack, line.topInFlight = stack, inFlight
	}
}

// divideTime sets the handler's Time. Waits come from goroutine profiles. CPU time comes from CPU profiles where there
// are any, since a goroutine profile is taken only when its own request gets a CPU, and so misses running goroutines.
func (b *builder) divideTime(h *handlerEvidence) {
	totals := lineTotals{indexes: map[lineKey]int{}}
	profileCount := float64(b.ProfileCount)
	var runningStates []history.RequestState
	var sampleCount float64
	for _, state := range h.states {
		count, category := h.counts[state], categorizeGoroutine(state.ActiveStack)
		sampleCount += count
		if category == CPU && state.ActiveStack == state.Request && b.cpuSeconds > 0 {
			runningStates = append(runningStates, state)
			continue
		}
		totals.addSample(lineKey{category, b.selectFrame(h, state.ActiveStack, category)}, state.ActiveStack,
			count/profileCount, count)
	}
	var cores float64
	for _, item := range h.cpu {
		if category, isComputation := categorizeCPUSample(item.Stack); isComputation {
			key := lineKey{category, b.selectFrame(h, item.Stack, category)}
			totals.addSample(key, item.Stack, item.Value/b.cpuSeconds, item.Value*resources.TicksPerSecond)
			cores += item.Value / b.cpuSeconds
		}
	}
	b.addSchedulerTime(&totals, h, runningStates, cores)
	h.SampleCount = int(math.Round(sampleCount))
	// CPU samples alone say nothing of the time spent waiting.
	if b.ProfileCount > 0 {
		h.Time, h.sampledInFlight = totals.groupByCategory()
	}
}

// addSchedulerTime adds the goroutines that were seen running or runnable, beyond the cores that they used.
func (b *builder) addSchedulerTime(
	totals *lineTotals, h *handlerEvidence, runningStates []history.RequestState, cores float64,
) {
	var count float64
	for _, state := range runningStates {
		count += h.counts[state]
	}
	profileCount := float64(b.ProfileCount)
	if minCount, _ := stats.CalculatePoissonInterval(count); minCount <= cores*profileCount {
		return
	}
	waitingShare := 1 - cores*profileCount/count
	for _, state := range runningStates {
		waitingCount := h.counts[state] * waitingShare
		key := lineKey{Scheduler, b.selectFrame(h, state.ActiveStack, Scheduler)}
		totals.addSample(key, state.ActiveStack, waitingCount/profileCount, waitingCount)
	}
}

// selectFrame returns the frame that an engineer would look at: for a call to another system, the caller of any helper
// that other handlers use too.
func (b *builder) selectFrame(h *handlerEvidence, s *stacks.Stack, category Category) profiles.Frame {
	if category != Database && category != Network && category != Pool {
		return s.Subject()
	}
	for depth := range s.Depth() {
		frame := s.ApplicationFrame(depth)
		if frame.Function == h.Handler.Function || !b.handlers.IsShared(frame) {
			return frame
		}
	}
	return s.Subject()
}

func (t *lineTotals) groupByCategory() (shares []TimeShare, inFlight float64) {
	for _, line := range t.lines {
		inFlight += line.InFlight
	}
	slices.SortStableFunc(t.lines, func(a, b lineTotal) int { return cmp.Compare(b.InFlight, a.InFlight) })
	samplesByCategory := map[Category]float64{}
	for _, line := range t.lines {
		index := slices.IndexFunc(shares, func(s TimeShare) bool { return s.Category == line.Category })
		if index < 0 {
			index, shares = len(shares), append(shares, TimeShare{Category: line.Category})
		}
		share := &shares[index]
		line.Share, line.SampleCount = line.InFlight/inFlight, int(math.Round(line.samples))
		samplesByCategory[line.Category] += line.samples
		share.Portion = Portion{
			share.Share + line.Share, share.InFlight + line.InFlight, int(math.Round(samplesByCategory[line.Category])),
		}
		if len(share.Lines) < maxLines {
			share.Lines = append(share.Lines, line.Line)
		}
	}
	slices.SortStableFunc(shares, func(a, b TimeShare) int { return cmp.Compare(b.Share, a.Share) })
	return shares, inFlight
}

// FindLargestIncrease returns the line whose requests in flight have grown most since earlier, which is the same
// endpoint at another time and may be nil. It reports false if no line has enough samples.
func (e *Endpoint) FindLargestIncrease(earlier *Endpoint) (largestLine Line, found bool) {
	const minLineSamples = 4
	earlierInFlight := map[lineKey]float64{}
	for _, share := range cmp.Or(earlier, &Endpoint{}).Time {
		for _, line := range share.Lines {
			earlierInFlight[lineKey{line.Category, line.Frame}] = line.InFlight
		}
	}
	var maxIncrease float64
	for _, share := range e.Time {
		for _, line := range share.Lines {
			increase := line.InFlight - earlierInFlight[lineKey{line.Category, line.Frame}]
			if increase > maxIncrease && line.SampleCount >= minLineSamples {
				largestLine, maxIncrease = line, increase
			}
		}
	}
	return largestLine, maxIncrease > 0
}
