package configfile

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	configMapHeader     = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\n"
	kustomizationHeader = "configMapGenerator:\n- name: shop\n"
	composeHeader       = "services:\n  shop:\n    image: shop\n"
	unitHeader          = "[Service]\nExecStart=/bin/true\n"
)

// patchCase sets one variable. In template, «old→new» marks the text that changes.
type patchCase struct {
	name, template string
	// setting defaults to GOGC=400.
	setting  string
	selector Selector
}

func (c patchCase) getSetting() string { return cmp.Or(c.setting, "GOGC=400") }

func (c patchCase) expandTemplate() (before, after string) {
	prefix, rest, _ := strings.Cut(c.template, "«")
	change, suffix, _ := strings.Cut(rest, "»")
	oldText, newText, _ := strings.Cut(change, "→")
	return prefix + oldText + suffix, prefix + newText + suffix
}

// patchCases holds the cases of each format by file name. The integration tests pass the results to the real tools.
var patchCases = map[string][]patchCase{
	"values.yaml": {
		{name: "map", template: "env:\n  A: b # c\n  GOGC: '«100→400»' # why\n"},
		{name: "map without the key", template: "env:\n    A: b«→\n    GOGC: \"400\"»\n# next\nimage: x\n"},
		{name: "empty map", template: "env: {«→\"GOGC\": \"400\"»}\n  # A: b\n"},
		{name: "null in a map", template: "env:\n  GOGC:«→ \"400\"»\n"},
		{name: "number stays a number", template: "env:\n  GOGC: «100→400»\n"},
		{name: "large number", template: "env:\n  GOGC: «100→\"2000000\"»\n", setting: "GOGC=2000000"},
		{name: "off is not false", template: "env:\n  GOGC: «off→\"off\"»\n", setting: "GOGC=off"},
		{name: "boolean name", template: "env:\n  A: b«→\n  \"N\": \"1\"»\n", setting: "N=1"},
		{name: "merged map", template: "base: &b {GOGC: '1'}\nenv:\n  <<: *b«→\n  GOGC: \"400\"»\n"},
		{name: "list", template: "env:\n- name: GOGC\n  value: «100→\"400\"»\n"},
		{name: "empty list", template: "env: [«→{\"name\": \"GOGC\", \"value\": \"400\"}»]\n"},
		{name: "beside a stage name", template: "global: {env: prod, environment: {name: a}}\nenv: {GOGC: «1→400»}\n"},
		{
			name: "path to a list", selector: Selector{ValuesPath: "env"},
			template: "sidecar: {env: []}\nenv:\n  - name: A\n    value: b«→\n  - name: GOGC\n    value: \"400\"»\n",
		},
		{
			name: "path to a scalar", selector: Selector{ValuesPath: ".Values.runtime.gogc"},
			template: "runtime:\n  gogc: «100→400»\n",
		},
	},
	"configmap.yaml": {
		{name: "number gains quotes", template: configMapHeader + "data:\n  GOGC: «100→\"400\"»\n"},
		{name: "no data", template: configMapHeader + "«→data:\n  GOGC: \"400\"\n»---\n"},
		{name: "after a file", template: configMapHeader + "data:\n  a.env: |\n    GOGC=1\n«→  GOGC: \"400\"\n»"},
		{
			name: "beside a pod", selector: Selector{Name: "cm/shop"},
			template: configMapHeader + "data: {GOGC: '«1→400»'}\n---\n" + podManifest,
		},
	},
	"kustomization.yaml": {
		{name: "plain", template: kustomizationHeader + "  literals:\n  - GOGC=«100→400» # why\n"},
		{name: "inner quotes", template: kustomizationHeader + "  literals:\n  - GOGC=\"«100→400»\"\n"},
		{name: "both quotes", template: kustomizationHeader + `  literals: ["GOGC=\"«100→400»\"", 'A=''b''']`},
		{name: "unbalanced quote", template: kustomizationHeader + "  literals:\n  - GOGC=«100'→400»\n"},
		{name: "no literals", template: kustomizationHeader + "«→  literals:\n  - GOGC=400\n»namespace: a\n"},
		{
			name: "second generator", selector: Selector{Name: "shop"},
			template: "configMapGenerator:\n- name: db\n  literals: [GOGC=1]\n- name: shop\n" +
				"  literals: [«→\"GOGC=400\", »A=b]\n",
		},
	},
	"compose.yaml": {
		{name: "map", template: composeHeader + "    environment:\n      GOGC: «100→400»\n"},
		{name: "off", template: composeHeader + "    environment:\n      GOGC: «100→\"off\"»\n", setting: "GOGC=off"},
		{name: "list", template: composeHeader + "    environment:\n      - \"GOGC=«100→400»\"\n      - HOME\n"},
		{name: "inner quotes are literal", template: composeHeader + "    environment:\n      - GOGC=«'1'→400»\n"},
		{name: "escaped dollar", template: composeHeader + "    environment: [\"A=${A:-b}\", GOGC=«$$x→400»]\n"},
		{name: "no environment", template: composeHeader + "«→    environment:\n      GOGC: \"400\"\n»volumes: {}\n"},
		{
			name: "merged service",
			template: "x-base: &base\n  restart: always\n" + composeHeader +
				"    <<: *base«→\n    environment:\n      GOGC: \"400\"»\n",
		},
		{
			name: "merged environment", selector: Selector{Name: "shop"},
			template: "x-env: &env {GOGC: '1'}\n" + composeHeader +
				"    environment:\n      <<: *env«→\n      GOGC: \"400\"»\n  db: {image: db, environment: *env}\n",
		},
	},
	"shop.service": {
		{name: "bare", template: unitHeader + "Environment=A=%n GOGC=«100→400» B=1\n"},
		{name: "quoted word", template: unitHeader + "Environment = \"A=b GOGC=1\" 'GOGC=«100→400»'\n"},
		{name: "quoted value", template: unitHeader + "Environment=GOGC=\"«100→400»\"\r\n"},
		{name: "continuation", template: unitHeader + "Environment=A=1 \\\n# GOGC=1 \\\n  GOGC=«100→400»\\\nB=2\n"},
		{name: "last wins", template: unitHeader + "Environment=GOGC=1\nEnvironment=GOGC=«2→400»\n"},
		{name: "reset", template: unitHeader + "Environment=GOGC=1\nEnvironment=«→\nEnvironment=GOGC=400»\nNice=1\n"},
		{name: "literal percent and dollar", template: unitHeader + "Environment=GOGC=«$X%%i→400»\n"},
		{name: "escaped backslash", template: unitHeader + "Environment=A=\\\\\nEnvironment=GOGC=«1→400»"},
		{name: "continued into a blank line", template: unitHeader + "Environment=A=1 \\\n«→\nEnvironment=GOGC=400»\n"},
		{
			name:     "no Environment",
			template: unitHeader + "«→Environment=GOGC=400\n»\n# Environment=GOGC=1\n[Install]\nWantedBy=a.target\n",
		},
	},
	"shop.service.d/override.conf": {
		{name: "empty", template: "«→[Service]\nEnvironment=GOGC=400\n»"},
		{name: "no section", template: "[Unit]\nAfter=a.target«→\n[Service]\nEnvironment=GOGC=400\n»"},
		{name: "existing", template: "[Service]\nEnvironment=\"GOGC=«1→400»\"\n"},
	},
}

// applyPatchCase patches the case's file in a new directory, which it returns.
func applyPatchCase(t *testing.T, fileName string, c patchCase) (directory string) {
	t.Helper()
	before, expected := c.expandTemplate()
	directory = t.TempDir()
	path := writeFileIn(t, directory, fileName, before)
	edit, err := PlanEdit(path, parseSettings(c.getSetting()), c.selector)
	if err == nil {
		err = edit.Write()
	}
	if err != nil {
		t.Fatal(err)
	}
	if readTestFile(t, path) != expected {
		t.Errorf("wrote:\n%s\nexpected:\n%s", readTestFile(t, path), expected)
	}
	_, value, _ := strings.Cut(c.getSetting(), "=")
	if !strings.Contains(edit.Diff(), value) {
		t.Errorf("the diff does not show %s:\n%s", value, edit.Diff())
	}
	secondEdit, err := PlanEdit(path, parseSettings(c.getSetting()), c.selector)
	if err != nil || len(secondEdit.Variables) > 0 {
		t.Errorf("a second patch returned %+v, %v; expected no change", secondEdit, err)
	}
	return directory
}

func writeFileIn(t *testing.T, directory, name, content string) string {
	t.Helper()
	path := filepath.Join(directory, name)
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPatchEachFormat(t *testing.T) {
	for fileName, cases := range patchCases {
		for _, c := range cases {
			t.Run(fileName+"/"+c.name, func(t *testing.T) { applyPatchCase(t, fileName, c) })
		}
	}
}

func TestRefusalHasReasonAndSnippet(t *testing.T) {
	const (
		listSnippet    = "env:\n  - name: GOGC\n    value: \"400\""
		mapSnippet     = "environment:\n  GOGC: \"400\""
		literalSnippet = "literals:\n  - GOGC=400"
		unitSnippet    = "[Service]\nEnvironment=GOGC=400"
		environment    = composeHeader + "    environment:"
	)
	for _, c := range []struct{ file, content, valuesPath, reason, snippet string }{
		{".env", "GOGC=$GC\n", "", "another variable", "GOGC=400"},
		{"values.yaml", "image: x\n", "", "--values-path", listSnippet},
		{"values.yaml", "env:\n# - name: A\n", "", "write env: [] or env: {}", listSnippet},
		{"values.yaml", "env: |\n  - name: A\n", "", "to a string", listSnippet},
		{"values.yaml", "env: {GOGC: '{{ .Values.gc }}'}\n", "", "template", "env:\n  GOGC: \"400\""},
		{"values.yaml", "env: {GOGC: {valueFrom: {}}}\n", "", "valueFrom", "env:\n  GOGC: \"400\""},
		{"values.yaml", "env: {A: {value: b}}\n", "", "each entry of env is a map", "env:\n  GOGC: \"400\""},
		{"values.yaml", "a: &e []\nenv: *e\n", "", `anchor "e"`, listSnippet},
		{"values.yaml", "go: {}\n", "go.gc", "go.gc is not in the file", "go:\n  gc: \"400\""},
		{"c.yaml", configMapHeader + "binaryData: {GOGC: MQ==}\n", "", "binaryData", "data:\n  GOGC: \"400\""},
		{"kustomization.yaml", "resources: []\n", "", "no configMapGenerator",
			"configMapGenerator:\n- name: NAME\n  behavior: merge\n  literals:\n    - GOGC=400"},
		{"Kustomization", kustomizationHeader + "  files: [conf/GOGC]\n", "", "from a file", literalSnippet},
		{"k.yaml", kustomizationHeader + "  literals: [GOGC=1, GOGC=2]\n", "", "set on both", literalSnippet},
		{"c.yml", environment + " {GOGC: '${GC:-100}'}\n", "", "another variable", mapSnippet},
		{"c.yml", environment + " {GOGC: $$$GC}\n", "", "another variable", mapSnippet},
		{"c.yml", environment + "\n      GOGC:\n", "", "inherits GOGC", mapSnippet},
		{"c.yml", environment + " [GOGC]\n", "", "inherits GOGC", "environment:\n  - GOGC=400"},
		{"c.yml", environment + " [$EXTRA]\n", "", "might set GOGC", "environment:\n  - GOGC=400"},
		{"c.yml", environment + " !reset {}\n", "", "tag !reset", mapSnippet},
		{"c.yml", "x-a: &a {environment: [A=1]}\n" + composeHeader + "    <<: [*a]\n", "", "merges in", mapSnippet},
		{"a@.service", unitHeader + "Environment=GOGC=%i\n", "", "specifier", unitSnippet},
		{"a.service", unitHeader + "Environment=\"GOGC=1\\\n0\"\n", "", "line continuation", unitSnippet},
		{"a.service", unitHeader + "Environment=GOGC=\\x31\n", "", "an escape", unitSnippet},
		{"a.service", unitHeader + "Environment=A=\\q GOGC=1\n", "", "systemd ignores its GOGC", unitSnippet},
		{"a.service", unitHeader + "Environment=A=1 \\ \nGOGC=1\n", "", "whitespace after its backslash", unitSnippet},
		{"a.service", unitHeader + "Environment=A=1 \\\n", "", "line 3 is continued past the end", unitSnippet},
		{"a.service", unitHeader + "UnsetEnvironment=A GOGC\n", "", "UnsetEnvironment", unitSnippet},
		{"a.service", "[Service]\nExecStart=/usr/bin/env GOGC=1 a\n", "", "ExecStart", unitSnippet},
		{"a.service.j2", unitHeader + "{% if a %}\n", "", "line 3 is a template", unitSnippet},
		{"a.timer", "[Unit]\n[Timer]\n", "", "no [Service] section", unitSnippet},
		{"a.container", "[Container]\n[Service]\n", "", "Quadlet", unitSnippet},
	} {
		_, err := PlanEdit(writeTestFile(t, c.file, c.content), parseSettings("gogc=400"),
			Selector{ValuesPath: c.valuesPath})
		if err == nil || !strings.Contains(err.Error(), c.reason) || !strings.HasSuffix(err.Error(), "\n\n"+c.snippet) {
			t.Errorf("%q: got %v\nexpected %q and the snippet %q", c.content, err, c.reason, c.snippet)
		}
	}
}

func TestRefusalNamesOverridingFile(t *testing.T) {
	for _, c := range []struct{ file, content, otherFile, otherContent string }{
		{"a.service", unitHeader, "a.service.d/10.conf", "[Service]\nEnvironment=GOGC=1\n"},
		{"a.service.d/10.conf", "", "a.service.d/20.conf", "[Service]\nEnvironment=\n"},
		{"kustomization.yaml", kustomizationHeader + "  envs: [shop.env]\n", "shop.env", "A=1\r\nGOGC=1\r\n"},
	} {
		directory := t.TempDir()
		otherPath := writeFileIn(t, directory, c.otherFile, c.otherContent)
		_, err := PlanEdit(writeFileIn(t, directory, c.file, c.content), parseSettings("gogc=400"), Selector{})
		if err == nil || !strings.Contains(err.Error(), otherPath) {
			t.Errorf("%s: got %v, expected a reference to %s", c.file, err, c.otherFile)
		}
		planEdit(t, otherPath, "gogc=400")
	}
}

func TestSelectionErrorListsFlags(t *testing.T) {
	for content, expected := range map[string]string{
		composeHeader + "  db: {}\n": "2 services match. Select one:\n  --workload service/shop\n" +
			"  --workload service/db",
		"a.b: {extraEnv: []}\nc: [{env: {}}]\n": "2 values match. Select one:\n  --values-path 'a\\.b.extraEnv'\n" +
			"  --values-path 'c[0].env'",
	} {
		_, err := PlanEdit(writeTestFile(t, "a.yaml", content), parseSettings("gogc=400"), Selector{})
		if err == nil || !strings.HasSuffix(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestDiffElidesSecretsInEachFormat(t *testing.T) {
	for file, content := range map[string]string{
		"a.service":          unitHeader + "Environment=KEY=hunter2 GOGC=1 \"KEY2=a hunter2\"\n",
		"compose.yaml":       composeHeader + "    environment: [KEY=hunter2, GOGC=1, \"KEY2=a hunter2\"]\n",
		"kustomization.yaml": kustomizationHeader + "  literals: [KEY=hunter2, GOGC=1]\n",
	} {
		diff := planEdit(t, writeTestFile(t, file, content), "gogc=400").Diff()
		if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "GOGC=400") {
			t.Errorf("diff of %s:\n%s", file, diff)
		}
	}
}
