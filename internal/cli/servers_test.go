//go:build integration

package cli

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

// scrapeMetrics parses the unlabelled series at url, independently of the parser under test.
func scrapeMetrics(t *testing.T, url string) map[string]float64 {
	response, err := http.Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	values := map[string]float64{}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		values[name], _ = strconv.ParseFloat(value, 64)
	}
	return values
}

func TestCheckPassesHealthyServersWithAccurateMetrics(t *testing.T) {
	for name, start := range map[string]func(testenv.TB) *testenv.Server{"etcd": testenv.StartEtcd,
		"prometheus": testenv.StartPrometheus, "caddy": testenv.StartCaddy} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t).StartLoad(t)
			// A host stall causes real findings and bursts of load, so retry. An incorrect metric fails every
			// attempt.
			for range 4 {
				err := checkHealthy(t, server.URL)
				if err == nil {
					return
				}
				t.Log(err)
			}
			t.Fail()
		})
	}
}

func checkHealthy(t *testing.T, url string) (err error) {
	before := scrapeMetrics(t, url)
	actual := runCommand(t, "check", url, "--format", "json")
	if actual.code != exitOK {
		return fmt.Errorf("exit code %d: %s%.2000s", actual.code, actual.stderr, actual.stdout)
	}
	after, metrics := scrapeMetrics(t, url), actual.parseReport(t).Targets[0].Metrics
	checkRange := func(metric string, minimum, maximum float64) {
		if value, ok := metrics[metric]; !ok || value.Value < minimum || value.Value > maximum {
			err = errors.Join(err, fmt.Errorf("%s is %+v, and should be from %v to %v", metric, value, minimum,
				maximum))
		}
	}
	checkRange("goroutines", min(before["go_goroutines"], after["go_goroutines"])-15,
		max(before["go_goroutines"], after["go_goroutines"])+15)
	checkRange("gc_cycles", before["go_gc_duration_seconds_count"], after["go_gc_duration_seconds_count"])
	checkRange("heap_alloc_bytes", 1<<20, after["go_memstats_sys_bytes"])
	checkRange("threads", before["go_threads"], after["go_threads"])
	// The load is at most 20 requests per second. Double counting, or including the probes, would exceed 23.
	checkRange("requests_per_second", 1, 23)
	checkRange("errors_per_second", 0, 0)
	checkRange("request_p99_seconds", 0, math.Inf(1))
	return err
}
