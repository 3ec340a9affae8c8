//go:build integration

package configfile

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/workbench/workbench/test/testenv"
)

// readersByFileName holds the functions that return shop's variables as the format's own tool reads them.
var readersByFileName = map[string]func(t *testing.T, directory string) map[string]string{
	"values.yaml":                  readWithHelm,
	"configmap.yaml":               readConfigMapWithKustomize,
	"kustomization.yaml":           readWithKustomize,
	"compose.yaml":                 readWithCompose,
	"shop.service":                 readWithSystemd,
	"shop.service.d/override.conf": readDropInWithSystemd,
}

func TestRealToolsReadThePatchedValue(t *testing.T) {
	const seedCount = 8
	for fileName, cases := range patchCases {
		cases = slices.Clone(cases)
		for seed := uint64(0); seed < seedCount && formatGenerators[fileName] != nil; seed++ {
			c := generatePatchCase(fileName, seed)
			// kustomize splits documents only at line feeds.
			if fileName != "configmap.yaml" || strings.Contains(c.template, "\n") {
				cases = append(cases, c)
			}
		}
		for _, c := range cases {
			t.Run(fileName+"/"+c.name, func(t *testing.T) {
				variables := readersByFileName[fileName](t, applyPatchCase(t, fileName, c))
				name, expected, _ := strings.Cut(c.getSetting(), "=")
				if variables[name] != expected {
					t.Errorf("the tool read %q, expected %s", variables, c.getSetting())
				}
			})
		}
	}
}

func runTool(t *testing.T, directory, name string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.FindTool(t, name), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.Env = directory, &stderr, append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return output
}

// chartTemplate renders variables as charts commonly do: a map through quote, and a list through toYaml.
const chartTemplate = `env:
{{- if kindIs "map" .Values.env }}
{{- range $name, $value := .Values.env }}
- {name: {{ quote $name }}, value: {{ quote $value }}}
{{- end }}
{{- else if .Values.env }}
{{ toYaml .Values.env }}
{{- else }}
- {name: GOGC, value: {{ quote .Values.runtime.gogc }}}
{{- end }}
`

func readWithHelm(t *testing.T, directory string) map[string]string {
	writeFileIn(t, directory, "Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	writeFileIn(t, directory, "templates/env.yaml", chartTemplate)
	var document yaml.Node
	if err := yaml.Unmarshal(runTool(t, directory, "helm", "template", "."), &document); err != nil {
		t.Fatal(err)
	}
	variables := map[string]string{}
	for _, item := range getSequenceItems(lookupField(document.Content[0], "env")) {
		variables[getScalar(lookupField(item, "name"))] = getStringScalar(lookupField(item, "value"))
	}
	return variables
}

// getStringScalar returns "" for a number or a boolean, which Kubernetes rejects as a variable's value.
func getStringScalar(n *yaml.Node) string {
	if n.ShortTag() != "!!str" {
		return ""
	}
	return n.Value
}

func readConfigMapWithKustomize(t *testing.T, directory string) map[string]string {
	writeFileIn(t, directory, "kustomization.yaml", "resources: [configmap.yaml]\n")
	return readWithKustomize(t, directory)
}

func readWithKustomize(t *testing.T, directory string) map[string]string {
	documents, err := parseYAML(string(runTool(t, directory, "kustomize", "build")))
	if err != nil {
		t.Fatal(err)
	}
	variables := map[string]string{}
	for _, document := range documents {
		if strings.HasPrefix(parseWorkload(document).Name, "configmap/shop") {
			for key, value := range iterateEntries(lookupField(document, "data")) {
				variables[key.Value] = getStringScalar(value)
			}
		}
	}
	return variables
}

func readWithCompose(t *testing.T, directory string) map[string]string {
	var project struct {
		Services map[string]struct{ Environment map[string]string }
	}
	output := runTool(t, directory, "docker-compose", "config", "--format", "json")
	if err := json.Unmarshal(output, &project); err != nil {
		t.Fatal(err)
	}
	return project.Services["shop"].Environment
}

// unitDumpPattern matches a variable in the unit that systemd-analyze prints at the debug log level.
var unitDumpPattern = regexp.MustCompile(`(?m)^\s*Environment: (\w+)=(.*)$`)

func readWithSystemd(t *testing.T, directory string) map[string]string {
	output := runTool(t, directory, "systemd-analyze", "verify", "--man=no", "./shop.service")
	variables := map[string]string{}
	for _, match := range unitDumpPattern.FindAllStringSubmatch(string(output), -1) {
		variables[match[1]] = match[2]
	}
	return variables
}

func readDropInWithSystemd(t *testing.T, directory string) map[string]string {
	writeFileIn(t, directory, "shop.service", unitHeader+"Environment=GOGC=50\n")
	return readWithSystemd(t, directory)
}
