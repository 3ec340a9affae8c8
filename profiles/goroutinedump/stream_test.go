package goroutinedump

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/profiles/internal/logtest"
)

// generateDump returns several dumps' worth of goroutines, with panic messages, log lines and missing lines.
func generateDump(random *rand.Rand) string {
	lines := []string{"goroutine 1 [running]:", "main.main()", "\tmain.go:1 +0x1", ""}
	for range 1 + random.IntN(40) {
		if random.IntN(8) == 0 {
			lines = append(lines, []string{"panic: out of stock", "goroutine 9 is slow"}[random.IntN(2)], "")
		}
		status := []string{"select", "running", "chan receive, 3 minutes"}[random.IntN(3)]
		lines = append(lines, fmt.Sprintf("goroutine %d [%s]:", random.IntN(300), status))
		for range random.IntN(3) {
			step := random.IntN(3)
			stepLines := []string{fmt.Sprintf("main.step%d(0x%d)", step, step), "\tstep.go:7 +0x1"}
			lines = append(lines, stepLines[:2-random.IntN(20)/19]...)
		}
		lines = append(lines, "")
	}
	text := strings.Join(lines, "\n")
	return text[:len(text)-random.IntN(15)]
}

func TestReadMatchesParseAtAnyChunkSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text, size := generateDump(random), 1+random.IntN(300)
		actual, err := readChunks(strings.NewReader(text), size)
		if diff := cmp.Diff(mustParseDump(t, text), actual); diff != "" {
			t.Fatalf("chunks of %d bytes: %v\n%s\n%s", size, err, diff, text)
		}
	}
}

func TestReadReturnsReadError(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader(readBaseDump(t)), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("error is %v, expected %v", err, io.ErrUnexpectedEOF)
	}
}

func TestReadMatchesParseWheneverIsRuntimeText(t *testing.T) {
	original := readTestdata(t, "holder-blocked.txt")
	if !IsRuntimeText([]byte(original)) {
		t.Error("IsRuntimeText is false for an unchanged dump")
	}
	texts := []string{original, readTestdata(t, "log-export.csv"), readTestdata(t, "newest-first.txt")}
	for _, formatLines := range logtest.LineFormats {
		for _, wrapText := range logtest.Wrappers {
			texts = append(texts, wrapText(formatLines(original)))
		}
	}
	for _, text := range texts {
		if !IsRuntimeText([]byte(text)) {
			continue
		}
		actual, err := readChunks(strings.NewReader(text), 500)
		if diff := cmp.Diff(mustParseDump(t, text), actual); diff != "" {
			t.Errorf("%.200q: %v\n%s", text, err, diff)
		}
	}
}
