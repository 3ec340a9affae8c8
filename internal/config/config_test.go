package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/event"
)

func loadText(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, []string{"for", "header"})
}

const sampleConfig = `# after each deploy
thresholds:
  gc-cpu-warn: 20%
objective:
  p99: 250ms
waivers:
  graceful-shutdown: batch job, nothing to drain
flags:
  for: 30s
  header: ["A: 1", "B: 2"]
`

func TestLoadParsesEverySection(t *testing.T) {
	for name, text := range map[string]string{
		"clean": sampleConfig, "CRLF": strings.ReplaceAll(sampleConfig, "\n", "\r\n"), "BOM": "\ufeff" + sampleConfig,
		"no-break spaces": strings.ReplaceAll(sampleConfig, " ", "\u00a0"),
		"two documents":   "---\n" + strings.Replace(sampleConfig, "waivers:", "---\nwaivers:", 1),
	} {
		c, err := loadText(t, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		expected := []event.Event{
			{Setting: &event.Setting{Name: "threshold.gc-cpu-warn", Value: "0.2", Origin: "config"}},
			{Setting: &event.Setting{Name: "threshold.objective-p99", Value: "0.25", Origin: "config"}},
			{Answer: &event.Answer{Item: "graceful-shutdown", Reply: event.Waived,
				Text: "batch job, nothing to drain"}},
		}
		if !reflect.DeepEqual(c.Events, expected) || len(c.Flags) != 2 ||
			!slices.Equal(c.Flags[1].Values, []string{"A: 1", "B: 2"}) {
			t.Errorf("%s: got %+v", name, c)
		}
	}
}

func TestRouteObjectivesBecomeSettings(t *testing.T) {
	c, err := loadText(t, "routes:\n  GET /orders/{id}: {p99: 250ms, errors: 1%}\n")
	if err != nil {
		t.Fatal(err)
	}
	var settings []string
	for _, e := range c.Events {
		settings = append(settings, string(e.Setting.Name)+"="+e.Setting.Value)
	}
	if actual := strings.Join(settings,
		", "); actual != "route.p99 GET /orders/{id}=0.25, route.errors GET /orders/{id}=0.01" {
		t.Errorf("settings are %q", actual)
	}
}

func TestLoadErrorsIncludeLineNumber(t *testing.T) {
	for text, expected := range map[string]string{
		"\ntresholds:\n":                        `line 2: unknown section "tresholds"; did you mean thresholds?`,
		"thresholds:\n  gc-cpu-wran: 20%\n":     `line 2: unknown threshold "gc-cpu-wran"; did you mean gc-cpu-warn?`,
		"thresholds:\n  gc-cpu-warn: 20\n":      `line 2: gc-cpu-warn: "20" is not a percentage`,
		"thresholds:\n  pool-waiters: 0\n":      "line 2: pool-waiters: value must be greater than 0",
		"objective:\n  p99: 1s\n  p99: 2s\n":    "line 3: p99 is already set on line 2",
		"routes:\n  GET /a:\n    p98: 1s\n":     `line 3: unknown objective "p98"`,
		"routes:\n  GET /a: {errors: 5}\n":      `line 2: GET /a errors: "5" is not a percentage`,
		"waivers:\n  timers:\n":                 "line 2: the waiver of timers needs a reason",
		"waivers:\n  timers: false\n":           "line 2: the waiver of timers needs a reason",
		"waivers:\n  - timers\n":                "line 2: expected one checklist item per line",
		"flags:\n  colour: no\n":                `line 2: unknown flag "colour"; use one of for, header`,
		"flags:\n  header:\n    - A: 1\n":       "line 3: header takes a value or a list of values",
		"flags:\n\tfor: 1s\n":                   "not tabs",
		"#" + strings.Repeat(" ", 1<<20) + "\n": "exceeds the limit of 1 MiB",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestOnlyDefaultFileIsOptional(t *testing.T) {
	directory := t.TempDir()
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, directory)
	}
	if c, err := Load("", nil); err != nil || c.Path != "" {
		t.Errorf("with no default file: %+v, %v", c, err)
	}
	if _, err := Load(filepath.Join(directory, "absent.yaml"), nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with a named file that is absent: %v", err)
	}
}
