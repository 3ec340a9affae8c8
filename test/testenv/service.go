package testenv

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Service names one scenario of a program under test/services, whose README lists them.
type Service struct {
	Program  string // "plain" when empty; "clients" has the real database and gRPC clients
	Scenario string
	Args     []string
	Go       Release
	Listen   string // a free loopback port when empty
	Postgres string // URL of a PostgreSQL server, for the scenarios that use one
	Redis    string // likewise
	// Background is the value of SERVICE_BACKGROUND, such as "stacks=1000". Empty means no background.
	Background string
	Env        []string // more variables, such as GOMAXPROCS=2
}

// StartService starts the test service under its load, and returns once its fault is active.
func StartService(t TB, service Service) *Process {
	t.Helper()
	binary := BuildService(t, cmp.Or(service.Program, "plain"), service.Go)
	cmd := exec.Command(binary, append([]string{service.Scenario}, service.Args...)...)
	cmd.Dir = createTempDir(t)
	cmd.Env = append(os.Environ(), "SERVICE_ATTACHED=1", "SERVICE_LISTEN="+service.Listen,
		"SERVICE_POSTGRES="+service.Postgres, "SERVICE_REDIS="+service.Redis, "SERVICE_BACKGROUND="+service.Background)
	cmd.Env = append(cmd.Env, service.Env...)
	stdin, err := cmd.StdinPipe()
	failOnError(t, "open the test service's stdin", err)
	stdout, err := cmd.StdoutPipe()
	failOnError(t, "open the test service's stdout", err)

	process := startProcess(t, cmd, stdin.Close)
	startTimer := time.AfterFunc(startTimeout, process.Stop)
	defer startTimer.Stop()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("test service %s printed no URL: %v\n%s", service.Scenario, err, process.Log())
	}
	process.URL = strings.TrimSpace(line)
	return process
}

// RuntimeStats holds a test service's own runtime metrics. Reading them never stops the world.
type RuntimeStats struct {
	GoVersion   string
	Goroutines  int
	HeapObjects uint64 // bytes in live and unswept objects: MemStats.HeapAlloc
	HeapGoal    uint64
	Allocated   uint64 // bytes since the start
	Mapped      uint64 // bytes that count towards the memory limit
	PeakMapped  uint64 // the most seen; only near-limit watches between readings
	MemoryLimit int64
	Collections uint64
	Jobs        uint64        // work done; only saturated counts it
	CPU         time.Duration // user and system time since the start; 0 on Windows

	SchedulerLatency Histogram
	GCPauses         Histogram
	OtherPauses      Histogram // stop-the-world pauses that are not the GC's; empty before Go 1.22
}

// FetchRuntimeStats fetches a test service's own runtime metrics.
func (p *Process) FetchRuntimeStats(t TB) RuntimeStats {
	t.Helper()
	body, err := request{http.MethodGet, p.URL + "/runtime-stats", ""}.fetch(context.Background())
	failOnError(t, "fetch runtime statistics", err)
	var stats RuntimeStats
	failOnError(t, "decode runtime statistics", json.Unmarshal(body, &stats))
	return stats
}

// Histogram holds the non-empty buckets of a runtime histogram, shortest first.
type Histogram []Bucket

// Bucket counts the durations up to a bound.
type Bucket struct {
	Below time.Duration
	Count uint64
}

// Since returns what was added after an earlier reading.
func (h Histogram) Since(earlier Histogram) Histogram {
	before := map[time.Duration]uint64{}
	for _, bucket := range earlier {
		before[bucket.Below] = bucket.Count
	}
	var addedHistogram Histogram
	for _, bucket := range h {
		bucket.Count -= before[bucket.Below]
		if bucket.Count > 0 {
			addedHistogram = append(addedHistogram, bucket)
		}
	}
	return addedHistogram
}

// Quantile returns the upper bound of the bucket that holds quantile q; 1 gives the longest. It is 0 when empty.
func (h Histogram) Quantile(q float64) time.Duration {
	var total, cumulativeCount uint64
	for _, bucket := range h {
		total += bucket.Count
	}
	for _, bucket := range h {
		cumulativeCount += bucket.Count
		if float64(cumulativeCount) >= q*float64(total) {
			return bucket.Below
		}
	}
	return 0
}
