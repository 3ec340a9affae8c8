//go:build integration && linux

package stress_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

func TestRecordingUnderNohupSurvivesSIGHUP(t *testing.T) {
	t.Parallel()
	r := startRecorderWithLauncher(t, []string{"nohup"}, startParkedService(t, 500, "").URL)
	r.waitForCaptures(hasSucceeded, time.Time{}, event.Index)
	if err := r.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		r.waitForCaptures(hasSucceeded, time.Now(), event.Index)
	}
	checkGoroutines(t, r.stopAndReplay(), 500)
}
