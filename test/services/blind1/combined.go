package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"sync"
	"time"

	"example.com/services/blind1/platform"
)

// startBuildServer has a subscription that ignores cancellation (csweichel/werft 47), and buffers whole artifacts.
func startBuildServer() {
	logs := &logHub{listeners: map[int]chan string{}}
	platform.Route("/logs", logs.subscribeToLogs)
	platform.Route("/artifact", verifyArtifact)
}

type logHub struct {
	mutex     sync.Mutex
	listeners map[int]chan string
}

func (h *logHub) subscribeToLogs(_ context.Context, id int) error {
	lines := make(chan string)
	h.mutex.Lock()
	h.listeners[id] = lines
	h.mutex.Unlock()
	for line := range lines {
		if line == "failed" {
			return errors.New("build failed")
		}
	}
	return nil
}

func verifyArtifact(ctx context.Context, _ int) error {
	response, err := upstream.Open(ctx, "/?kib=65536")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && crc32.ChecksumIEEE(content) == 0 {
		return errors.New("artifact checksum is 0")
	}
	return err
}

// startFeatureFlags labels a histogram by request (open-telemetry/opentelemetry-go 3765), and returns from an error
// path with a mutex locked.
func startFeatureFlags() {
	flags := &flagService{histograms: map[string][]uint64{}, overrides: map[int]bool{}}
	platform.Route("/evaluate", flags.evaluateFlags)
	platform.Route("/override", flags.setOverride)
	platform.RunPeriodically(7*time.Second, flags.reloadOverrides)
}

type flagService struct {
	metricsMutex, overridesMutex sync.Mutex
	histograms                   map[string][]uint64
	overrides                    map[int]bool
}

func (s *flagService) evaluateFlags(_ context.Context, id int) error {
	for flag := range 12 {
		s.recordLatency(fmt.Sprintf("flag=%d,client_port=%d", flag, id), id%160)
	}
	return nil
}

func (s *flagService) recordLatency(labels string, bucket int) {
	s.metricsMutex.Lock()
	defer s.metricsMutex.Unlock()
	if s.histograms[labels] == nil {
		s.histograms[labels] = make([]uint64, 160)
	}
	s.histograms[labels][bucket]++
}

func (s *flagService) setOverride(_ context.Context, id int) error {
	s.overridesMutex.Lock()
	defer s.overridesMutex.Unlock()
	s.overrides[id%100] = true
	return nil
}

func (s *flagService) reloadOverrides(ctx context.Context, _ int) error {
	s.overridesMutex.Lock()
	response, err := upstream.Open(ctx, "/missing")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	clear(s.overrides)
	s.overridesMutex.Unlock()
	return nil
}

// startInvoiceSync closes large responses unread, which prevents connection reuse
// (mackerelio/mackerel-client-go 110), and runs one query per invoice line.
func startInvoiceSync() {
	platform.Route("/sign", signDocument)
	platform.Route("/invoices", newRepository(20).sumInvoiceLines)
}

func signDocument(ctx context.Context, _ int) error {
	for range 2 {
		response, err := upstream.Open(ctx, "/?kib=1024")
		if err != nil {
			return err
		}
		_ = response.Body.Close()
	}
	return nil
}

func (r *repository) sumInvoiceLines(ctx context.Context, _ int) error {
	for range 2000 {
		_, err := platform.QueryValue(ctx, r.database, "SELECT amount FROM lines", 300*time.Microsecond)
		if err != nil {
			return err
		}
	}
	return nil
}
