package resources_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

func TestFaultsAreAttributedToTheirCause(t *testing.T) {
	lightLocks := series{}
	for i := range 50 {
		lightLocks[fmt.Sprintf("%smain.(*Counter%d).add:%d%s", onLock, i, i, inRequest)] = newCycle(1, 0, 1)
	}
	for _, c := range []struct {
		name     string
		stacks   series
		expected []string
	}{
		{"many lightly used locks", lightLocks, nil},
		{"a lock that is held across a query", series{
			onLock + "main.(*Cache).Get:10 main.serve:50" + inRequest: newConstantSeries(30),
			onQuery + "main.(*Cache).Reload:22 main.refresh:60":       newConstantSeries(1),
			onQuery + "main.listUsers:70" + inRequest:                 newCycle(1, 0, 2),
		}, []string{"saturated mutex main.(*Cache).Reload"}},
		{"two contended locks", series{
			onLock + "main.(*Cache).Get:10" + inRequest:  newCycle(30, 24),
			onSleep + "main.(*Cache).Get:12" + inRequest: newConstantSeries(1),
			onLock + "main.(*Log).Write:30" + inRequest:  newCycle(9, 14),
			onSleep + "main.(*Log).Write:33" + inRequest: newConstantSeries(1),
		}, []string{"saturated mutex main.(*Cache).Get", "saturated mutex main.(*Log).Write"}},
		{"a lock that a callback takes again", series{
			onLock + "main.(*Limiter).take:37 main.(*Limiter).admit:30" +
				inRequest: newConstantSeries(40),
			onLock + "main.(*Limiter).reject:50 main.(*Limiter).notify:46 main.(*Limiter).admit:31" +
				inRequest: newConstantSeries(1),
		}, []string{"stalled mutex main.(*Limiter).notify"}},
		{"a full pool beside a neighbour with a pool of its own", series{
			onSQLPool + "main.saveOrder:10" + inRequest: newCycle(30, 26, 33),
			onQuery + "main.saveOrder:10" + inRequest:   newConstantSeries(4),
			onQuery + "main.listUsers:70" + inRequest:   newCycle(1, 0, 2),
		}, []string{"saturated pool main.saveOrder"}},
		{"watches that fill the gRPC stream quota", series{
			onQuota + "main.locate:10" + inRequest: newCycle(37, 36, 39),
			onStream + "main.watch:20":             newConstantSeries(16),
		}, []string{"saturated pool main.watch"}},
		{"one stalled caller of a shared helper", series{
			onResponse + "main.fetch:5 main.fetchTax:20" + inRequest:   func(second int) int { return 10 * second },
			onResponse + "main.fetch:5 main.fetchPrice:30" + inRequest: newCycle(2, 1, 3),
		}, []string{"stalled peer main.fetchTax"}},
		{"a stalled call through a transport wrapper", series{
			onResponse + "main.(*tracer).RoundTrip:5 net/http.(*Client).Do main.probe:20" +
				inRequest: func(second int) int {
				return 10 * second
			},
		}, []string{"stalled peer main.probe"}},
		{"a steady flow of calls that rises by chance", series{
			onResponse + "main.predict:20" + inRequest: newCycle(27, 21, 26, 22, 27, 25, 21, 23, 24, 25, 26, 28),
		}, nil},
		{"requests that hold slots while their children call a slow peer", series{
			onSend + "main.query:10" + inRequest:                   newConstantSeries(38),
			onReceive + "main.fanOut:39 main.query:12" + inRequest: newConstantSeries(2),
			onGroup + "main.fanOut.func2:35":                       newConstantSeries(2),
			onResponse + "main.read:50 main.fanOut.func1:30":       applyStep(1, 1, 2),
		}, []string{"saturated channel main.fanOut"}},
		{"a dispatcher that is blocked on a subscriber", series{
			onSend + "main.(*Bus).submit:10" + inRequest: applyStep(1, 0, 25),
			onSend + "main.(*Bus).dispatch:20":           newConstantSeries(1),
		}, []string{"stalled channel main.(*Bus).dispatch"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			actual := listFaults(observeSamples(t, 12, c.stacks))
			if !slices.Equal(actual, c.expected) {
				t.Errorf("the faults are %q, expected %q", actual, c.expected)
			}
		})
	}
}

func TestLeakThroughManyPathsIsCountedWhole(t *testing.T) {
	stacks := series{}
	for path := range 100 {
		stacks[fmt.Sprintf("%smain.watch:10 main.path%d:20", onReceive, path)] = func(second int) int { return second }
	}
	graph := observeSamples(t, 11, stacks)
	if actual := listFaults(graph); !slices.Equal(actual, []string{"leaking goroutines main.watch"}) {
		t.Fatalf("the faults are %q, expected one leak in main.watch", actual)
	}
	if actual := graph.Resources[0].WaiterCounts.Last(); actual != 1000 {
		t.Errorf("%d goroutines have leaked, expected 1000", actual)
	}
}

func TestIntermittentQueueHasPeriodAndShare(t *testing.T) {
	graph := observeSamples(t, 36, series{
		onLock + "main.(*Cache).Get:10" + inRequest:  newCycle(0, 0, 0, 0, 0, 0, 0, 25, 40),
		onSleep + "main.(*Cache).Get:12" + inRequest: newCycle(0, 0, 0, 0, 0, 0, 0, 1, 1),
	})
	actual := graph.Resources[0].Recurrence
	if actual == nil || actual.Period != 9*time.Second || actual.Share < 0.22 || actual.Share > 0.23 {
		t.Errorf("the recurrence is %+v, expected 2 s in every 9 s", actual)
	}
}

func TestNewLoneBlockRequestsLeakProof(t *testing.T) {
	graph := observeSamples(t, 8, series{
		onReceive + "main.runPeriodically:10":               applyStep(2, 1, 0),
		onGroup + "main.compact:30 main.runPeriodically:11": applyStep(2, 0, 1),
	})
	if !slices.Contains(graph.Probes, event.GoroutineLeak) {
		t.Errorf("the requested probes are %q, expected %q", graph.Probes, event.GoroutineLeak)
	}
}

func TestIncompleteResponseIsAmbiguousUnlessItsCallerWasIdle(t *testing.T) {
	for start, expected := range map[int]bool{0: true, 2: false} {
		peer := observeSamples(t, 12, series{
			onReceive + "main.work:41":              applyStep(start, 3, 0),
			onBody + "main.deliver:58 main.work:42": applyStep(start, 0, 3),
		}).Resources[0]
		if peer.Name != "main.deliver" || peer.Ambiguous != expected {
			t.Errorf("blocked from %d s: %s has Ambiguous = %t, expected %t", start, peer.ID, peer.Ambiguous, expected)
		}
	}
}

func TestDumpNamesBlockedHolderAndNoCycle(t *testing.T) {
	dump, err := os.ReadFile("testdata/holder-blocked.txt")
	if err != nil {
		t.Fatal(err)
	}
	graph := buildGraph(t, &event.Capture{Probe: event.GoroutineDump, File: "dump.txt", Body: dump})
	if actual := listFaults(graph); !slices.Equal(actual, []string{"stalled mutex main.(*Store).Refresh"}) {
		t.Fatalf("the faults are %q, expected one lock that Refresh holds", actual)
	}
	if lock := graph.Resources[0]; lock.Cycle || len(lock.Chain) != 2 || lock.Chain[0].Goroutines != 30 {
		t.Errorf("the chain is %+v, expected 30 waiters and one holder", lock.Chain)
	}
}
