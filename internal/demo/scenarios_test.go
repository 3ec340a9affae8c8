package demo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/workbench/workbench/probes/agent"
)

// profileExpectation is at least so many goroutines, or bytes, in stacks that have all of some functions.
type profileExpectation struct {
	profile   string
	minValue  int64
	functions []string
}

func newGoroutineSymptom(minValue int64, functions ...string) profileExpectation {
	return profileExpectation{"goroutine", minValue, functions}
}

func (s profileExpectation) isPresentIn(service *Service) bool {
	_, body := fetchURL(service.URL + "/debug/pprof/" + s.profile)
	parsedProfile, err := profile.Parse(bytes.NewReader(body))
	if err != nil {
		return false
	}
	column, _ := parsedProfile.SampleIndexByName("")
	var total int64
	for _, sample := range parsedProfile.Sample {
		var stack strings.Builder
		for _, location := range sample.Location {
			for _, line := range location.Line {
				stack.WriteString(line.Function.Name + "\n")
			}
		}
		if !slices.ContainsFunc(s.functions,
			func(name string) bool { return !strings.Contains(stack.String(), name+"\n") }) {
			total += sample.Value[column]
		}
	}
	return total >= s.minValue
}

func TestScenariosShowTheirSymptoms(t *testing.T) {
	t.Parallel()
	waitsForSQL := newGoroutineSymptom(20, "saveOrder", "sql.(*DB).conn")
	garbage := profileExpectation{"allocs", 20 << 20, []string{"renderCatalog"}}
	for scenario, symptoms := range map[string][]profileExpectation{
		DefaultScenario:    {waitsForSQL, garbage},
		"cpu-saturation":   {newGoroutineSymptom(4, "hashPassword")},
		"wasted-cpu":       {{"allocs", 1 << 20, []string{"matchesQuery", "regexp.MustCompile"}}},
		"timer-storm":      {newGoroutineSymptom(400, "watchPrice")},
		"gc-thrash":        {garbage},
		"memory-limit":     {{"heap", 50 << 20, []string{"loadImages"}}},
		"heap-leak":        {{"heap?gc=1", 1, []string{"rememberSession"}}},
		"large-allocation": {{"allocs", 8 << 20, []string{"salesReport", "io.ReadAll"}}},
		"goroutine-leak":   {newGoroutineSymptom(16, "askCarrier", "chansend1")},
		"unbounded-fanout": {newGoroutineSymptom(2000, "notifySubscriber")},
		"lock-contention":  {newGoroutineSymptom(20, "reserveStock", "Lock")},
		"deadlock":         {newGoroutineSymptom(12, "addToCart", "Lock"), newGoroutineSymptom(6, "emptyCart", "Lock")},
		"pool-exhausted":   {waitsForSQL},
		"pool-deadlock": {newGoroutineSymptom(30, "refund", "sql.(*DB).conn"),
			newGoroutineSymptom(4, "auditRefund")},
		"worker-backlog":   {newGoroutineSymptom(10, "enqueue", "chansend1")},
		"rate-limited":     {newGoroutineSymptom(15, "checkAddress", "WaitN")},
		"connection-churn": {newGoroutineSymptom(3, "paySeller", "(*persistConn).roundTrip")},
		"connection-leak":  {newGoroutineSymptom(21, "(*persistConn).readLoop")},
		"stalled-call":     {newGoroutineSymptom(40, "checkFraud", "(*persistConn).roundTrip")},
		"slow-dns":         {newGoroutineSymptom(20, "callWebhook", "lookupIPAddr")},
		"blocking-syscall": {newGoroutineSymptom(40, "readInvoice", "os.(*File).Read")},
		"slow-endpoint":    {newGoroutineSymptom(1, "listParcels", "fetchParcelStatus")},
		"chatty-io":        {newGoroutineSymptom(1, "exportStock", "Write")},
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			service := startShop(t, Options{Scenario: scenario, Stock: true})
			for _, s := range symptoms {
				waitUntil(t, fmt.Sprint("it shows ", s), func() bool { return s.isPresentIn(service) })
			}
		})
	}
}

func readReport(service *Service) (report agent.Report, ok bool) {
	_, body := fetchURL(service.URL + agent.Path)
	return report, json.Unmarshal(body, &report) == nil
}

func TestThrottlingIsRealAndLeavesNoCgroup(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*Service){"stopped": (*Service).Stop,
		"killed": func(p *Service) { killProcess(t, p.PID) }} {
		service, err := Start(t.Context(), Options{Scenario: "cpu-throttling"})
		if err != nil && strings.Contains(err.Error(), "needs a cgroup of its own") {
			t.Skip(err)
		} else if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(service.Stop)
		membership, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", service.PID))
		if err != nil {
			t.Fatal(err)
		}
		if report, _ := readReport(service); report.Cgroup == nil || report.Cgroup.CPUQuota != 0.4 ||
			report.Cgroup.Throttling == nil {
			t.Errorf("the agent reports the cgroup %+v, expected a quota of 0.4 cores", report.Cgroup)
		}
		end(service)
		dir, _ := findCPUCgroup(string(membership))
		waitUntil(t, dir+" has gone once the shop is "+name, func() bool { _, err := os.Stat(dir); return err != nil })
	}
}

func TestFindsTheCPUCgroupInBothVersions(t *testing.T) {
	for membership, expected := range map[string]string{
		"0::/user.slice/a:b\n":                         "/sys/fs/cgroup/user.slice/a:b cpu.max",
		"3:cpuset:/x\n2:cpu,cpuacct:/pod\n0::/other\n": "/sys/fs/cgroup/cpu/pod cpu.cfs_quota_us",
	} {
		if dir, file := findCPUCgroup(membership); strings.ReplaceAll(dir, `\`, "/")+" "+file != expected {
			t.Errorf("%q: got %s %s, expected %s", membership, dir, file, expected)
		}
	}
}
