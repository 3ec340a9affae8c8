package history

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/event"
)

// simulatedProcess completes one GC cycle a second.
type simulatedProcess struct {
	id        int
	startTime float64
}

// sampleProcess returns a capture of the process at a number of seconds after epoch.
func sampleProcess(p simulatedProcess, probe event.Probe, at float64) Decoded {
	uptime, unixStart := at-p.startTime, float64(epoch.Unix())+p.startTime
	var body string
	switch probe {
	case event.Metrics:
		body = fmt.Sprintf("process_start_time_seconds %f\ngo_memstats_alloc_bytes_total %f\n", unixStart, uptime*100)
	case event.Agent:
		body = fmt.Sprintf(`{"protocol": 1, "instance": "%d", "uptime": %f,
			"runtime": {"metrics": {"/gc/heap/allocs:bytes": %f}}}`, p.id, uptime, uptime*100)
	default:
		pauses := make([]string, 256)
		for i := range pauses {
			pauses[i] = fmt.Sprint(1000*p.id + i + 1)
		}
		body = fmt.Sprintf(`{"memstats": {"Sys": 1, "TotalAlloc": %f, "NumGC": %d, "LastGC": %f, "PauseNs": [%s]}}`,
			uptime*100, int(uptime)+1, getTimeAt(at).Sub(getTimeAt(-1e6)).Seconds()*1e9, strings.Join(pauses, ","))
	}
	return newCapture(at, event.Capture{Probe: probe, Body: []byte(body)})
}

var identityProbes = []event.Probe{event.Metrics, event.Agent, event.Expvar}

func TestLoadBalancerGivesNoRestartsOrRates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, probe := range identityProbes {
		for range 20 {
			processes := make([]simulatedProcess, 3)
			for id := range processes {
				processes[id] = simulatedProcess{id, -10 - 1000*random.Float64()}
			}
			h := New()
			for at := range 30 {
				h.Add(sampleProcess(processes[at%3], probe, float64(at)))
			}
			s := h.Snapshot(targetName, getTimeAt(30))
			if !s.IsLoadBalanced() || len(s.Restarts()) > 0 || len(s.Series(AllocRate).Points) > 0 {
				t.Fatalf("%s of %v: load balanced %t, restarts %v, rates %v",
					probe, processes, s.IsLoadBalanced(), s.Restarts(), s.Series(AllocRate).Points)
			}
			for at := 30; at < 100; at++ {
				h.Add(sampleProcess(processes[0], probe, float64(at)))
			}
			s = h.Snapshot(targetName, getTimeAt(99))
			if s.IsLoadBalanced() || len(s.Series(AllocRate).Points) == 0 {
				t.Fatalf("%s: rates did not resume with one process left", probe)
			}
		}
	}
}

func TestCrashLoopWithoutOutageGivesRestarts(t *testing.T) {
	for _, probe := range identityProbes {
		h := New()
		for at := range 30 {
			run := min(at/3, 8)
			h.Add(sampleProcess(simulatedProcess{run, float64(3*run) - 0.5}, probe, float64(at)))
		}
		s := h.Snapshot(targetName, getTimeAt(30))
		if s.IsLoadBalanced() || len(s.Restarts()) != 8 {
			t.Errorf("%s: load balanced %t, restarts %v", probe, s.IsLoadBalanced(), s.Restarts())
		}
	}
}
