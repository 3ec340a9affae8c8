package demo

import (
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
)

// BenchmarkFix reports how many times better the load generator finds throughput and p99 after the obvious change.
func BenchmarkFix(b *testing.B) {
	for _, fix := range []string{
		"gc-thrash gogc=400", "pool-exhausted orders.max-open=8", "worker-backlog mail.workers=8",
		DefaultScenario + " orders.max-open=8 gogc=400",
	} {
		b.Run(fix, func(b *testing.B) {
			for b.Loop() {
				fields := strings.Fields(fix)
				service := startShop(b, Options{Scenario: fields[0]})
				before := measureAfterWarmUp(b, service)
				applySettings(b, service, fields[1:])
				after := measureAfterWarmUp(b, service)
				service.Stop()
				b.ReportMetric(after.Throughput/before.Throughput, "x-throughput")
				b.ReportMetric(float64(before.P99)/float64(after.P99), "x-p99")
				b.Logf("%.0f/s, p99 %v; then %.0f/s, p99 %v", before.Throughput, before.P99, after.Throughput,
					after.P99)
			}
		})
	}
}

func measureAfterWarmUp(b *testing.B, service *Service) Load {
	time.Sleep(time.Second)
	load, err := service.Measure(b.Context(), 5*time.Second)
	if err != nil {
		b.Fatal(err)
	}
	return load
}

func applySettings(b testing.TB, service *Service, settings []string) {
	client, err := agentclient.New(agentclient.Config{URL: service.URL + agent.Path, Token: service.WriteToken,
		Operator: "benchmark"})
	if err != nil {
		b.Fatal(err)
	}
	var request agentclient.Request
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		request.Values = append(request.Values, agentclient.Value{Name: name, Value: value})
	}
	report, _ := readReport(service)
	if _, err := client.Set(b.Context(), &report, request); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkStart times the default scenario from nothing to a standing fault and a URL.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		service := startShop(b, Options{})
		b.StopTimer()
		service.Stop()
		b.StartTimer()
	}
}
