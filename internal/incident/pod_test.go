package incident_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
)

func TestDeathsBeforeWeCameAreJudgedByThePodsAccount(t *testing.T) {
	for _, c := range []struct {
		restartCount         int
		exit                 string
		began, endedDuration time.Duration
		want                 diagnosis.Severity
	}{
		{2, "exit code 2", 3 * time.Minute, time.Minute, diagnosis.Fail},
		{9, "OOMKilled", 5 * time.Hour, time.Minute, diagnosis.Warn},
		{1, "exit code 2", 3 * time.Minute, time.Minute, ""},
		{9, "OOMKilled", 61 * time.Minute, time.Hour, ""},
	} {
		events := []event.Event{{Time: epoch, Target: "a", Capture: &event.Capture{Probe: event.RoundTrip}}}
		for name, value := range map[event.SettingName]string{
			event.Restarts: fmt.Sprint(c.restartCount), event.LastExit: c.exit,
			event.LastRunStart: fmt.Sprint(epoch.Add(-c.began).Unix()),
			event.LastRunEnd:   fmt.Sprint(epoch.Add(-c.endedDuration).Unix()),
		} {
			events = append(events, event.Event{Time: epoch, Target: "a",
				Setting: &event.Setting{Name: name, Value: value, Origin: "pod"}})
		}
		var actual diagnosis.Severity
		for _, f := range replayEvents(events...).Now().Findings {
			actual = f.Severity
		}
		if actual != c.want {
			t.Errorf("%+v: %q", c, actual)
		}
	}
}
