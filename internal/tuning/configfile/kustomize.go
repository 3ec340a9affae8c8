package configfile

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const generatorsKey = "configMapGenerator"

var kustomizeFormat = &yamlFormat{noun: "generator", stripsQuotes: true, checkVariable: checkGeneratorVariable}

func hasKustomizationName(filePath string) bool {
	return strings.HasPrefix(strings.ToLower(filepath.Base(filePath)), "kustomization")
}

func isKustomization(filePath string, documents []*yaml.Node) bool {
	return hasKustomizationName(filePath) && len(documents) <= 1 ||
		slices.ContainsFunc(documents, func(document *yaml.Node) bool {
			return lookupField(document, generatorsKey) != nil
		})
}

// findGenerators returns the literals of each ConfigMap generator.
func (e *Edit) findGenerators(documents []*yaml.Node) ([]variableSet, error) {
	var sets []variableSet
	for _, document := range documents {
		key, list := findEntry(document, generatorsKey)
		for _, generator := range getSequenceItems(list) {
			set := newVariableSet(kustomizeFormat, assignmentList, []*yaml.Node{document, list, generator}, "literals")
			set.Name = configMapKind + "/" + getScalar(lookupField(generator, "name"))
			set.Namespace = getScalar(lookupField(generator, "namespace"))
			set.description, set.indent = "the generator of "+set.Name, measureIndent(key, list)
			sets = append(sets, set)
		}
	}
	if len(sets) > 0 {
		return sets, nil
	}
	literals := formatYAMLSnippet("", []string{"literals"}, assignmentList, e.variables).Lines
	e.snippet = Snippet{"the kustomization, with the NAME of a ConfigMap in the container's envFrom", slices.Concat(
		[]string{generatorsKey + ":", "- name: NAME", "  behavior: merge"}, indentLines(defaultIndent, literals))}
	return nil, errors.New("the kustomization has no " + generatorsKey)
}

// checkGeneratorVariable rejects a key that the generator also takes from a file, since kustomize then fails.
func checkGeneratorVariable(e *Edit, location variableLocation) error {
	if location.item != nil {
		return nil
	}
	generator := location.getOwner()
	for _, source := range getSequenceItems(lookupField(generator, "files")) {
		key, _, _ := strings.Cut(getScalar(source), "=")
		if path.Base(key) == location.name {
			return fmt.Errorf("line %d takes %s from a file; change that file", source.Line, location.name)
		}
	}
	envSources := append(slices.Clip(getSequenceItems(lookupField(generator, "envs"))), lookupField(generator, "env"))
	for _, source := range envSources {
		if getScalar(source) == "" {
			continue
		}
		envPath := filepath.Join(filepath.Dir(e.Path), getScalar(source))
		envFile, err := readTextFile(envPath)
		if err != nil {
			e.addNote("%s cannot be read. kustomize fails if it sets %s too.", envPath, location.name)
		}
		for _, line := range lineEndingPattern.Split(envFile.text, -1) {
			key, _, _ := strings.Cut(strings.TrimSpace(line), "=")
			if key == location.name {
				e.snippet = formatDefaultSnippet(envPath, dotenvSyntax, e.variables)
				return fmt.Errorf("line %d takes %s from %s; patch that file", source.Line, key, envPath)
			}
		}
	}
	e.addNote(newKeyNote)
	return nil
}
