package watch

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/profiles"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func newTestProblem(target string, kind diagnosis.Kind, severity diagnosis.Severity, culprit string) problem {
	return problem{Finding: report.Finding{
		Target: target, Kind: kind, Severity: severity, Summary: "summary", Culprit: profiles.Frame{Function: culprit},
	}}
}

// interval is a problem that is present in the seconds [start, end).
type interval struct {
	start, end int
	problem    problem
}

// listChanges returns "SECOND STATUS KIND SEVERITY TARGETS" for each change in ten minutes.
func listChanges(restoredAlerts []*alert, intervals ...interval) (changes []string) {
	alerts := newTracker(restoredAlerts, epoch)
	for second := range 600 {
		var problems []problem
		for _, i := range intervals {
			if i.start <= second && second < i.end {
				problems = append(problems, i.problem)
			}
		}
		for _, a := range alerts.updateAlerts(problems, epoch.Add(time.Duration(second)*time.Second+1)) {
			status := map[bool]Status{true: Firing, false: Resolved}[a.isFiring()]
			changes = append(changes,
				fmt.Sprint(second, " ", status, " ", a.Finding.Kind, " ", a.Finding.Severity, " ", a.listTargets()))
		}
	}
	return changes
}

func TestAlertsFireOnceForEachFault(t *testing.T) {
	warning := newTestProblem("a", "lock-contention", diagnosis.Warn, "main.reload")
	failure := newTestProblem("a", "deadlock", diagnosis.Fail, "main.reload")
	outage := newTestProblem("a", TargetDown, diagnosis.Fail, "")
	outage.delay = outageDelay
	symptom := newTestProblem("a", "response-time", diagnosis.Warn, "")
	symptom.delay, symptom.isSymptom = symptomDelay, true
	for name, c := range map[string]struct {
		intervals []interval
		expected  []string
	}{
		"a suspicion":    {[]interval{{10, 300, newTestProblem("a", "heap-leak", diagnosis.Info, "main.add")}}, nil},
		"a short outage": {[]interval{{10, 14, outage}, {20, 24, outage}}, nil},
		"a long outage": {[]interval{{10, 20, outage}},
			[]string{"15 firing target-down fail [a]", "79 resolved target-down fail [a]"}},
		"a symptom alone": {[]interval{{10, 50, symptom}},
			[]string{"40 firing response-time warn [a]", "109 resolved response-time warn [a]"}},
		"a symptom of a finding": {[]interval{{10, 50, warning}, {5, 70, symptom}},
			[]string{"10 firing lock-contention warn [a]", "109 resolved lock-contention warn [a]"}},
		"a brief reclassification": {[]interval{{10, 12, warning}, {12, 25, failure}},
			[]string{"10 firing lock-contention warn [a]", "84 resolved lock-contention warn [a]"}},
		"a lasting escalation": {[]interval{{10, 12, warning}, {12, 100, failure}},
			[]string{"10 firing lock-contention warn [a]", "42 firing deadlock fail [a]",
				"159 resolved deadlock fail [a]"}},
		"a second replica": {[]interval{{10, 20, warning},
			{30, 40, newTestProblem("b", "lock-contention", diagnosis.Warn, "main.reload")}},
			[]string{"10 firing lock-contention warn [a]", "99 resolved lock-contention warn [a b]"}},
		"two faults of one kind": {[]interval{{10, 600, warning},
			{30, 600, newTestProblem("a", "lock-contention", diagnosis.Warn, "main.flush")}},
			[]string{"10 firing lock-contention warn [a]", "30 firing lock-contention warn [a]"}},
	} {
		if actual := listChanges(nil, c.intervals...); !slices.Equal(actual, c.expected) {
			t.Errorf("%s gives %q, expected %q", name, actual, c.expected)
		}
	}
}

func TestIntermittentFaultDoesNotFlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var intervals []interval
		for start := random.IntN(20); start < 450; start += 1 + random.IntN(55) {
			intervals = append(intervals,
				interval{start, start + 1, newTestProblem("a", "deadlock", diagnosis.Fail, "main.f")})
		}
		if actual := listChanges(nil, intervals...); len(actual) != 2 {
			t.Fatalf("%d episodes give %q, expected one firing and one resolution", len(intervals), actual)
		}
	}
}

func TestRestoredLeakStaysFiringWhileItIsReconfirmed(t *testing.T) {
	confirmedProblem := newTestProblem("a", "heap-leak", diagnosis.Warn, "main.add")
	restoredAlerts := []*alert{{Finding: confirmedProblem.Finding, FiredAt: epoch.Add(-time.Hour)}}
	suspectedProblem := newTestProblem("a", "heap-leak", diagnosis.Info, "main.add")
	if actual := listChanges(restoredAlerts, interval{10, 130, suspectedProblem},
		interval{130, 600, confirmedProblem}); actual != nil {
		t.Errorf("the restored alert changed: %q", actual)
	}
}
