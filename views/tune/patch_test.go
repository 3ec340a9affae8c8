package tune

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/workbench/workbench/internal/diagnosis"
)

func writeConfigFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func assertFileContent(t *testing.T, path, expected string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || string(content) != expected {
		t.Errorf("%s contains %q (error %v), expected %q", path, content, err, expected)
	}
}

func TestPatchManifest(t *testing.T) {
	const manifest = "kind: Pod\nmetadata: {name: shop}\nspec:\n  containers:\n  - name: proxy\n  - name: app\n"
	path := writeConfigFile(t, "pod.yaml", manifest)
	d := newHarness(t)
	d.pressAndExpect("w j p f")
	d.PasteText(path)
	d.pressAndExpect("enter", "Which container?")
	d.pressAndExpect("j enter", "In container app of pod/shop", "+ - name: GOGC")
	assertFileContent(t, path, manifest)
	d.pressAndExpect("y")
	assertFileContent(t, path, manifest+"    env:\n    - name: GOGC\n      value: \"200\"\n")
}

func TestPatchAsksForVariableOfPoolKnob(t *testing.T) {
	const compose = "services:\n  db:\n    image: db\n  shop:\n    environment:\n      - DB_MAX_OPEN=4\n"
	path := writeConfigFile(t, "compose.yaml", compose)
	d := newHarness(t)
	New().(*screen).showPersistDialog(d.ViewContext, []diagnosis.Setting{
		{Knob: "orders.max-open", To: "16"}, {Knob: "orders.max-idle", To: "16"},
		{Knob: "api.max-conns-per-host", To: "unlimited"},
	}, nil)
	d.pressAndExpect("f", "variable that sets orders.max-open to 16")
	d.pressAndExpect("x enter", `such as DB_MAX_OPEN, got "x"`)
	d.pressAndExpect("backspace")
	d.PasteText("DB_MAX_OPEN")
	d.pressAndExpect("enter", "orders.max-idle")
	d.pressAndExpect("enter")
	d.PasteText("API_CONNS")
	d.pressAndExpect("enter", "enter API_CONNS=VALUE")
	d.PasteText("=0")
	d.pressAndExpect("enter", "Patch a file")
	d.PasteText(path)
	d.pressAndExpect("enter", "Which service?")
	d.pressAndExpect("j enter", "In service shop")
	d.pressAndExpect("y")
	assertFileContent(t, path,
		"services:\n  db:\n    image: db\n  shop:\n    environment:\n      - DB_MAX_OPEN=16\n      - API_CONNS=0\n")
}

func TestRefusalOffersSnippetAndValuesPath(t *testing.T) {
	path := writeConfigFile(t, "values.yaml", "runtime:\n  gogc: 100\n")
	d := newHarness(t)
	d.pressAndExpect("w j p f")
	d.PasteText(path)
	d.pressAndExpect("enter", "Not patched", "- name: GOGC")
	d.pressAndExpect("c")
	if d.CopiedText != "env:\n  - name: GOGC\n    value: \"200\"\n" {
		t.Errorf("copied %q", d.CopiedText)
	}
	d.pressAndExpect("p f enter v")
	d.PasteText("runtime.gogc")
	d.pressAndExpect("enter", "+ gogc: 200")
	d.pressAndExpect("y")
	assertFileContent(t, path, "runtime:\n  gogc: 200\n")
}
