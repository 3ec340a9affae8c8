//go:build linux

package app_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

// BenchmarkFleet watches 200 targets in the real app: 180 ports that lead to four processes with the agent,
// 10 that refuse connections and 10 that never respond.
//
//	go test ./internal/app -run '^$' -bench Fleet -benchtime 120x
func BenchmarkFleet(b *testing.B) {
	var targets []string
	for range 4 {
		address := strings.TrimPrefix(testenv.StartDemo(b, demo.Options{Scenario: "healthy"}).URL, "http://")
		for range 45 {
			targets = append(targets, startListener(b, func(conn net.Conn) { forwardConnection(conn, address) }))
		}
	}
	for range 10 {
		targets = append(targets, testenv.FindFreeAddress(b), startListener(b, func(conn net.Conn) {
			_, _ = io.Copy(io.Discard, conn)
		}))
	}
	const startupDuration = 20 * time.Second
	term := terminal.Open(b, 200, 50, testenv.BuildWorkbench(b), targets...)
	pid := term.Cmd.Process.Pid
	time.Sleep(startupDuration)
	startupCPU := readCPUTime(b, pid)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(startupCPU)/float64(startupDuration), "opening-%core")
	b.ReportMetric(100*float64(readCPUTime(b, pid)-startupCPU)/float64(b.Elapsed()), "%core")
	b.ReportMetric(float64(testenv.ReadProcessStatus(b, pid, "VmHWM"))/1024, "peak-MiB")
	b.ReportMetric(measureKeyLatency(term, 100, "3", "1").Seconds()*1e3, "ms/key")
}

func startListener(tb testing.TB, serveConnection func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { defer conn.Close(); serveConnection(conn) }()
		}
	}()
	return listener.Addr().String()
}

func forwardConnection(conn net.Conn, address string) {
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() { defer upstream.Close(); _, _ = io.Copy(upstream, conn) }()
	_, _ = io.Copy(conn, upstream)
}
