package configfile

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

var composeFormat = &yamlFormat{
	noun: "service", allowsNumbers: true, isCompose: true, checkVariable: checkServiceVariable,
}

// composeKeyPattern matches the top-level keys that the Compose specification allows.
var composeKeyPattern = regexp.MustCompile(
	`^(version|name|include|services|models|networks|volumes|secrets|configs|x-.*)$`)

func hasComposeName(path string) bool {
	return strings.Contains(strings.ToLower(filepath.Base(path)), "compose")
}

// isComposeFile distinguishes a Compose file from Helm values that have a services key by its other keys.
func isComposeFile(path string, documents []*yaml.Node) bool {
	hasValuesName := strings.Contains(filepath.Base(path), "values")
	return !hasValuesName && slices.ContainsFunc(documents, func(document *yaml.Node) bool {
		for key := range iterateEntries(document) {
			if !composeKeyPattern.MatchString(key.Value) && !hasComposeName(path) {
				return false
			}
		}
		return lookupField(document, "services") != nil
	})
}

// findServices returns the environment of each service.
func (e *Edit) findServices(documents []*yaml.Node) ([]variableSet, error) {
	var sets []variableSet
	for _, document := range documents {
		services := lookupField(document, "services")
		for name, service := range iterateEntries(services) {
			if !isKind(service, yaml.MappingNode) || name.Value == "<<" {
				continue
			}
			set := newVariableSet(composeFormat, nameMapping, []*yaml.Node{document, services, service}, "environment")
			if isKind(set.collection, yaml.SequenceNode) {
				set.layout = assignmentList
			}
			set.Name, set.description = "service/"+name.Value, "service "+name.Value
			set.indent = max(1, measureIndent(name, service))
			sets = append(sets, set)
		}
	}
	if len(sets) == 0 {
		e.snippet = formatYAMLSnippet("the service", []string{"environment"}, nameMapping, e.variables)
		return nil, errors.New("the Compose file defines no service")
	}
	return sets, nil
}

func checkServiceVariable(e *Edit, location variableLocation) error {
	hasNoValue := isNull(location.value) ||
		location.layout == assignmentList && getScalar(location.value) == location.name
	if hasNoValue {
		return newInheritedValueError(location.value.Line, location.name)
	}
	if location.item == nil && lookupField(location.getOwner(), "env_file") != nil {
		e.addNote("The service's env_file may set %s too. This entry takes precedence.", location.name)
	}
	for name, service := range iterateEntries(lookupField(location.ancestors[0], "services")) {
		extends := lookupField(service, "extends")
		baseName := getScalar(extends) + getScalar(lookupField(extends, "service"))
		if "service/"+baseName == location.Name && lookupField(extends, "file") == nil {
			e.addNote("Service %s extends %s, and inherits each variable that it does not set.", name.Value, baseName)
		}
	}
	return nil
}
