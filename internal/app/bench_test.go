//go:build linux

package app_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

// BenchmarkStart times the real binary from exec to its first frame, and to its first goroutine count.
func BenchmarkStart(b *testing.B) {
	binary, service, goroutineCountText := testenv.BuildWorkbench(b), startParkedService(b, ""),
		regexp.MustCompile(`Goroutines  \d+ ─`)
	var frameTime, values time.Duration
	for b.Loop() {
		term := terminal.Open(b, 160, 45, binary, service.URL)
		term.WaitForText("Overview")
		frameTime += time.Since(term.StartedAt)
		term.WaitUntil("a count", func() bool { return goroutineCountText.MatchString(term.Screen()) })
		values += time.Since(term.StartedAt)
		term.SendKeys("q")
		term.ExitCode()
	}
	b.ReportMetric(frameTime.Seconds()*1e3/float64(b.N), "ms/first-frame")
	b.ReportMetric(values.Seconds()*1e3/float64(b.N), "ms/first-metrics")
}

func attachToDemo(b *testing.B) *terminal.Terminal {
	service := testenv.StartDemo(b, demo.Options{Scenario: "pool-exhausted"})
	term := terminal.Open(b, 200, 50, testenv.BuildWorkbench(b), service.URL)
	term.WaitForText("database connections")
	return term
}

// BenchmarkKey times a key that redraws the whole screen, from the pty to the first bytes of its frame.
func BenchmarkKey(b *testing.B) {
	term := attachToDemo(b)
	b.ReportMetric(measureKeyLatency(term, 100, "2", "3", "4", "5", "1").Seconds()*1e3, "ms/key")
	b.ReportMetric(0, "ns/op")
}

// measureKeyLatency freezes the screen, so that only keys redraw it, and returns the mean of so many presses.
func measureKeyLatency(term *terminal.Terminal, pressCount int, keys ...string) time.Duration {
	term.SendKeys(" " + keys[len(keys)-1])
	term.WaitForText("frozen")
	var total time.Duration
	for i := range pressCount {
		// An uneven pause keeps the keys out of step with the renderer's clock.
		time.Sleep(100*time.Millisecond + time.Duration(i%17)*time.Millisecond)
		initialOutputLength, startTime := term.OutputLength(), time.Now()
		term.SendKeys(keys[i%len(keys)])
		term.WaitUntil("a frame", func() bool { return term.OutputLength() > initialOutputLength })
		total += term.ReadTime(initialOutputLength).Sub(startTime)
	}
	return total / time.Duration(pressCount)
}

// BenchmarkAttached measures what the app takes while it shows the overview, once the first burst is over.
func BenchmarkAttached(b *testing.B) {
	term := attachToDemo(b)
	time.Sleep(20 * time.Second)
	cpuTime, byteCount := readCPUTime(b, term.Cmd.Process.Pid), term.OutputLength()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*float64(readCPUTime(b, term.Cmd.Process.Pid)-cpuTime)/float64(b.Elapsed()), "%core")
	b.ReportMetric(float64(term.OutputLength()-byteCount)/b.Elapsed().Seconds(), "terminal-B/s")
}

func readCPUTime(b *testing.B, pid int) (total time.Duration) {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/schedstat")
	for _, thread := range threads {
		stat, err := os.ReadFile(thread)
		if err != nil {
			b.Fatal(err)
		}
		nanoseconds, _ := strconv.ParseInt(strings.Fields(string(stat))[0], 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}
