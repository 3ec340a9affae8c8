package configfile

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
)

func parseSettings(pairs ...string) (allSettings []diagnosis.Setting) {
	for _, pair := range pairs {
		knob, to, _ := strings.Cut(pair, "=")
		allSettings = append(allSettings, diagnosis.Setting{Knob: knob, To: to})
	}
	return allSettings
}

func writeTestFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func readTestFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func planEdit(t *testing.T, path string, pairs ...string) *Edit {
	t.Helper()
	edit, err := PlanEdit(path, parseSettings(pairs...), Selector{})
	if err != nil {
		t.Fatal(err)
	}
	return edit
}

const podManifest = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  containers:\n  - name: app\n"

func TestPatch(t *testing.T) {
	for _, c := range []struct{ name, file, before, after string }{
		{"bare value and comment", ".env", "A=1\nGOGC = 100  # why\n\nB=2\n", "A=1\n# why\nGOGC = 400\n\nB=2\n"},
		{"empty value", ".env", "GOGC= # later\n", "# later\nGOGC=400\n"},
		{"comment after the same value", ".env", "GOGC='400' # why\r\n", "# why\r\nGOGC='400'\r\n"},
		{"trailing blanks", ".env", "GOGC=1 \t\n", "GOGC=400\n"},
		{"backslash on the last line", ".env", "A=1\r\nDIR=C:\\", "A=1\r\nGOGC=400\r\nDIR=C:\\"},
		{"backslash on the last lines", ".env", "# a\\\nB=b\\\n", "GOGC=400\n# a\\\nB=b\\\n"},
		{"backslash before a blank line", ".env", "A=a\\\n\n", "A=a\\\n\nGOGC=400\n"},
		{"inside another value", ".env", "KEY=\"a\nGOGC=1\n\"\n#GOGC=2\n", "KEY=\"a\nGOGC=1\n\"\n#GOGC=2\nGOGC=400\n"},
		{"exports and no last newline", "env.sh", "export A=1\r\nexport B=2",
			"export A=1\r\nexport B=2\r\nexport GOGC=400"},
		{"empty file", ".env", "", "GOGC=400\n"},
		{"UTF-8 mark", ".env", "\xef\xbb\xbfGOGC='1'\n", "\xef\xbb\xbfGOGC='400'\n"},
		{"UTF-16", ".env", "\xff\xfeG\x00O\x00G\x00C\x00=\x001\x00",
			"\xff\xfeG\x00O\x00G\x00C\x00=\x004\x000\x000\x00"},
		{"Latin-1 comment", ".env", "# caf\xe9\nGOGC=1\n", "# caf\xe9\nGOGC=400\n"},
		{"no env", "p.yaml", podManifest + "    args:\n    - a\n  # next\n",
			podManifest + "    args:\n    - a\n    env:\n    - name: GOGC\n      value: \"400\"\n  # next\n"},
		{"null env", "p.yaml", podManifest + "    env: # none\n    image: x\n",
			podManifest + "    env: # none\n    - name: GOGC\n      value: \"400\"\n    image: x\n"},
		{"empty env", "p.yaml", podManifest + "    env: []\n",
			podManifest + "    env: [{\"name\": \"GOGC\", \"value\": \"400\"}]\n"},
		{"number gains quotes", "p", podManifest + "    env:\n    - {name: GOGC, value: off}\n",
			podManifest + "    env:\n    - {name: GOGC, value: \"400\"}\n"},
		{"no value", "p.yml", podManifest + "    env:\n    - name: GOGC\n",
			podManifest + "    env:\n    - name: GOGC\n      value: \"400\"\n"},
		{"null value", "p.yml", podManifest + "    env:\n    - name: GOGC\n      value:\n",
			podManifest + "    env:\n    - name: GOGC\n      value: \"400\"\n"},
		{
			"template in another value", "p.yaml",
			podManifest + "    args: [\"{{ .x }}\"]\n    env:\n    - name: GOGC\n      value: '1'\n",
			podManifest + "    args: [\"{{ .x }}\"]\n    env:\n    - name: GOGC\n      value: '400'\n",
		},
		{
			"JSON list", "p.json", `{"kind":"List","items":[{"kind":"Pod","spec":{"containers":[{"name":"é"}]}}]}`,
			`{"kind":"List","items":[{"kind":"Pod","spec":{"containers":[` +
				`{"env": [{"name": "GOGC", "value": "400"}], "name":"é"}]}}]}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := writeTestFile(t, c.file, c.before)
			if err := planEdit(t, path, "gogc=400").Write(); err != nil {
				t.Fatal(err)
			}
			diff := cmp.Diff(c.after, readTestFile(t, path))
			if diff != "" {
				t.Error(diff)
			}
			secondEdit := planEdit(t, path, "GOGC=400")
			if len(secondEdit.Variables) > 0 || secondEdit.Diff() != "" {
				t.Errorf("a second patch would change %v", secondEdit.Variables)
			}
		})
	}
}

func TestPlanRejectsUnsafeEdits(t *testing.T) {
	env := podManifest + "    env:\n    - name: GOGC\n"
	for _, c := range []struct{ file, content, setting, reason string }{
		{".env", "GOGC=1\nA=2\nGOGC=3\n", "gogc=400", "both line 1 and line 3"},
		{".env", "GOGC=${GC:-100}\n", "gogc=400", "template or another variable"},
		{".env", "{{ if .x }}\nGOGC=1\n", "gogc=400", "line 1 is a template"},
		{".env", "A=a\\\nGOGC=1\n", "gogc=400", "backslash"},
		{".env", "GOGC=1\\\nA=a\n", "gogc=400", "backslash"},
		{".env", "GOGC\n", "gogc=400", "from the environment"},
		{".env", "GOGC=1 B=2\n", "gogc=400", "more than a value"},
		{".env", "A=1\nB=\"open\n", "gogc=400", "line 2 is neither"},
		{".env", "A\x00=\x001\x00", "gogc=400", "save it as UTF-8"},
		{".env", "", "gogc=lots", "whole number"},
		{".env", "", "gomaxprocs=off", "out of range"},
		{".env", "", "gomemlimit=512", "specify a unit"},
		{".env", "", "orders.max-open=16", "db.SetMaxOpenConns(16)"},
		{".env", "", "A=$(reboot)", "must be letters"},
		{"p.yaml", podManifest + "  - name: proxy\n", "gogc=400", "--workload pod/p --container proxy"},
		{"p.yaml", podManifest + "---\n" + podManifest, "gogc=400", "2 containers match"},
		{"p.yaml", "apiVersion: v1\nkind: Service\n", "gogc=400", "no Kubernetes workload"},
		{"p.yaml", podManifest + "    {{- with .Values.env }}\n    env: []\n", "gogc=400", "line 8 is a template"},
		{"p.yaml", env + "      value: {{ .Values.gogc }}\n", "gogc=400", "line 10 is a template"},
		{"p.yaml", env + "      value: \"$(GC)\"\n", "gogc=400", "template or another variable"},
		{"p.yaml", env + "      valueFrom: {configMapKeyRef: {name: a, key: b}}\n", "gogc=400", "valueFrom"},
		{"p.yaml", env + "    - name: GOGC\n", "gogc=400", "both line 9 and line 10"},
		{"p.yaml", env + "      value: &gc '1'\n", "gogc=400", "anchor"},
		{"p.yaml", env + "      value: |\n        100\n", "gogc=400", "cannot be edited in place"},
		{"p.yaml", env + "    env: []\n", "gogc=400", "repeats the key"},
		{"p.yaml", "x: &x {env: []}\n" + podManifest + "    <<: *x\n", "gogc=400", "merges in"},
		{"p.yaml", "a: [", "gogc=400", "invalid YAML"},
	} {
		_, err := PlanEdit(writeTestFile(t, c.file, c.content), parseSettings(c.setting), Selector{})
		if err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s in %q: got %v, expected %q", c.setting, c.content, err, c.reason)
		}
	}
}

func TestContainerSelection(t *testing.T) {
	path := writeTestFile(t, "all.yaml", podManifest+"  initContainers:\n  - name: setup\n---\n"+
		"kind: Deployment\nmetadata: {name: p, namespace: shop}\n"+
		"spec: {template: {spec: {containers: [{name: app}]}}}\n")
	for selector, expected := range map[tuning.Workload]string{
		{Name: "deploy/p"}: "container app of deployment/p", {Name: "Pod/p"}: "container app of pod/p",
		{Namespace: "shop"}:  "container app of deployment/p",
		{Container: "setup"}: "container setup of pod/p", {Name: "p"}: "", {Name: "job/p"}: "",
	} {
		actual := ""
		if edit, err := PlanEdit(path, parseSettings("gogc=400"), Selector{Workload: selector}); err == nil {
			actual = edit.location
		}
		if actual != expected {
			t.Errorf("%+v chose %q, expected %q", selector, actual, expected)
		}
	}
}

func TestMemoryLimitUsesRuntimeSyntax(t *testing.T) {
	for input, expected := range map[string]string{"1Gi": "1GiB", "1.5 GiB": "1536MiB", "2G": "1953125KiB",
		"off": "off"} {
		if actual := planEdit(t, writeTestFile(t, ".env", ""),
			"gomemlimit="+input).Variables[0].To; actual != expected {
			t.Errorf("%s became %s, expected %s", input, actual, expected)
		}
	}
}

func TestDiffHasNoContextLines(t *testing.T) {
	path := writeTestFile(t, ".env", "A=secret\r\nGOGC=1\r\nB=secret")
	expected := "--- " + path + "\n+++ " + path + "\n@@ -2 +2 @@\n-GOGC=1\n+GOGC=400\n@@ -3,0 +4 @@\n+GOMAXPROCS=2\n"
	diff := cmp.Diff(expected, planEdit(t, path, "gogc=400", "gomaxprocs=2").Diff())
	if diff != "" {
		t.Error(diff)
	}
}

func TestWriteKeepsModeAndLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no modes or links")
	}
	path := writeTestFile(t, "real.env", "GOGC=1\n")
	link := filepath.Join(t.TempDir(), ".env")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	before, _ := os.Stat(path)
	if err := planEdit(t, link, "gogc=400").Write(); err != nil {
		t.Fatal(err)
	}
	after, _ := os.Stat(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if after.Mode() != before.Mode() || readTestFile(t, path) != "GOGC=400\n" || len(entries) != 1 {
		t.Errorf("mode %v, content %q, directory %v", after.Mode(), readTestFile(t, path), entries)
	}
}

func TestWriteRejectsConcurrentModification(t *testing.T) {
	path := writeTestFile(t, ".env", "GOGC=1\n")
	edit := planEdit(t, path, "gogc=400")
	if err := os.WriteFile(path, []byte("GOGC=2\n"), 0o640); err != nil {
		t.Fatal(err)
	}
	if err := edit.Write(); err == nil || readTestFile(t, path) != "GOGC=2\n" {
		t.Errorf("got %v and %q", err, readTestFile(t, path))
	}
}

func TestPatchPreservesJSONOnlyEscapes(t *testing.T) {
	const pod = `{"kind":"Pod","metadata":{"name":"shop"},` +
		`"spec":{"containers":[{"name":"app","image":"a\/b \\ud83d \ud83d\ude00",` +
		`"env":[{"name":"GOGC","value":"100"}]}]}}`
	path := writeTestFile(t, "pod.json", pod)
	if err := planEdit(t, path, "gogc=400").Write(); err != nil ||
		readTestFile(t, path) != strings.Replace(pod, "100", "400", 1) {
		t.Errorf("%v, leaving %s", err, readTestFile(t, path))
	}
}

func TestDiffElidesNeighboursOnTheSameLine(t *testing.T) {
	for _, test := range []struct{ file, content, expected string }{
		{"p.yaml", podManifest + "    env: [{name: KEY, value: hunter2}, {name: GOGC, value: '1'}]\n",
			`… name: GOGC, value: '400'}]`},
		{"p.yaml", podManifest + "    env: [{name: KEY, value: hunter2}]\n", `"name": "GOGC", "value": "400"…`},
		{"p.yaml", podManifest + "    env:\n    - name: GOGC\n      value: '1' # hunter2\n", `+      value: '400' # …`},
		{"p.json", `{"spec":{"containers":[{"args":["hunter2"],"env":[{"name":"GOGC","value":"1"},` +
			`{"name":"KEY","value":"400 hunter2"}]}]}}`, `"name":"GOGC","value":"400"…`},
		{".env", "GOGC=1 # KEY=hunter2\n", "+# …\n+GOGC=400\n"},
	} {
		diff := planEdit(t, writeTestFile(t, test.file, test.content), "gogc=400", "gomaxprocs=2").Diff()
		if strings.Contains(diff, "hunter2") || strings.Contains(diff, "KEY") ||
			!strings.Contains(diff, test.expected) {
			t.Errorf("diff of %q, expected %q:\n%s", test.content, test.expected, diff)
		}
	}
}
