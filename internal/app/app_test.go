package app

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

func TestThemeFollowsTheEnvironment(t *testing.T) {
	for env, expected := range map[string]ui.Theme{
		"":                          {},
		"LANG=en_GB.UTF-8":          {},
		"LANG=C.utf8 LC_ALL=C":      {ASCII: true},
		"TERM=linux":                {ASCII: true},
		"NO_COLOR=1 COLORFGBG=0;15": {IsMonochrome: true, IsLight: true},
	} {
		getenv := func(name string) string {
			for pair := range strings.FieldsSeq(env) {
				if value, found := strings.CutPrefix(pair, name+"="); found {
					return value
				}
			}
			return ""
		}
		if actual := detectTheme(getenv, false); actual != expected {
			t.Errorf("%q gave %+v, expected %+v", env, actual, expected)
		}
	}
}

func TestSaveFileNeverOverwritesOrLeavesTheDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, expected := range []string{"cpu.svg", "cpu-2.svg", "cpu-3.svg"} {
		path, err := new(App).SaveFile(t.Context(), command.SaveFile{Name: "../cpu.svg", Data: []byte(expected)})
		if path != expected || err != nil {
			t.Fatalf("got %q, %v; expected %q", path, err, expected)
		}
	}
	if firstContent, _ := os.ReadFile("cpu.svg"); string(firstContent) != "cpu.svg" {
		t.Errorf("the first file now holds %q", firstContent)
	}
}

func TestOnlyChangesStillOnTrialAreListed(t *testing.T) {
	now, log := time.Now(), incident.NewLog()
	for id, change := range map[string]event.Change{
		"gogc": {State: event.OnTrial, Expires: now.Add(3 * time.Minute)}, "kept": {State: event.Kept},
		"past": {State: event.OnTrial, Expires: now},
	} {
		change.ID, change.Knobs = id, []event.KnobChange{{Name: id, From: "100", To: "400\x1b"}}
		log.Add(history.Decode(event.Event{Time: now, Target: "shop:1", Change: &change}))
	}
	actual := formatActiveTrials(log.Now(), now)
	if strings.Count(actual, "\n") != 1 ||
		!strings.Contains(actual, "shop:1: gogc=400\ufffd (was 100). It reverts in 3m00s") {
		t.Errorf("formatActiveTrials returned %q, expected one line for gogc", actual)
	}
}
