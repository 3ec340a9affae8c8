//go:build linux

package app_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

// BenchmarkSoak leaves the app on the overview of a healthy service, for as many seconds as it is
// told, and prints each minute what both hold:
//
//	go test ./internal/app -run '^$' -bench Soak -benchtime 1200x -timeout 30m
func BenchmarkSoak(b *testing.B) {
	const startupDuration = 20 * time.Second
	service := testenv.StartDemo(b, demo.Options{Scenario: "healthy", Lifetime: 24 * time.Hour})
	term := terminal.Open(b, 160, 45, testenv.BuildWorkbench(b), service.URL)
	term.WaitForText("● live")
	time.Sleep(startupDuration)
	pid := term.Cmd.Process.Pid
	initialCPU, initialOutputLength := readCPUTime(b, pid), term.OutputLength()
	fmt.Printf("minute  %%core  terminal-B/s  MiB  threads  files | target: MiB  goroutines  files\n")
	lastCPU, lastOutputLength := initialCPU, initialOutputLength
	for second := 1; b.Loop(); second++ {
		time.Sleep(time.Second)
		if second%60 != 0 {
			continue
		}
		currentCPU, outputLength := readCPUTime(b, pid), term.OutputLength()
		fmt.Printf("%6d %6.2f %13d %4d %8d %6d | %11d %11d %6d\n", second/60,
			100*(currentCPU-lastCPU).Minutes(), (outputLength-lastOutputLength)/60,
			testenv.ReadProcessStatus(b, pid, "VmRSS")>>10,
			testenv.ReadProcessStatus(b, pid, "Threads"), testenv.CountOpenFiles(pid),
			testenv.ReadProcessStatus(b, service.PID, "VmRSS")>>10, fetchGoroutineCount(b, service.URL),
			testenv.CountOpenFiles(service.PID))
		lastCPU, lastOutputLength = currentCPU, outputLength
	}
	b.ReportMetric(100*float64(readCPUTime(b, pid)-initialCPU)/float64(b.Elapsed()), "%core")
	b.ReportMetric(float64(term.OutputLength()-initialOutputLength)/b.Elapsed().Seconds(), "terminal-B/s")
	b.ReportMetric(float64(testenv.ReadProcessStatus(b, pid, "VmHWM"))/1024, "peak-MiB")
	b.ReportMetric(float64(countGoroutinesAtExit(term)), "goroutines-at-end")
}

// countGoroutinesAtExit ends the app with the signal that makes it list its goroutines, the runtime's too.
func countGoroutinesAtExit(term *terminal.Terminal) int {
	if err := term.Cmd.Process.Signal(syscall.SIGQUIT); err != nil {
		term.Fatal(err)
	}
	term.ExitCode()
	time.Sleep(time.Second) // The end of the list may still be in the pty.
	return len(regexp.MustCompile(`\ngoroutine \d+ `).FindAllString(term.Output(), -1))
}

func fetchGoroutineCount(b *testing.B, target string) int {
	response, err := http.Get(target + "/debug/pprof/")
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		b.Fatal(err)
	}
	return metrics.ParseProfileCounts(page)["goroutine"]
}
