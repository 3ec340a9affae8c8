package configfile

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/workbench/workbench/internal/tuning"
)

var helmFormat = &yamlFormat{noun: "value", allowsNumbers: true, checkVariable: checkHelmVariable}

// envKeyPattern matches the keys under which charts take variables: env, extraEnv, extraEnvVars, envs and the like.
var envKeyPattern = regexp.MustCompile(`(?i)^(extra|additional)?_?env(ironment)?(s|_?var(iable)?s)?$`)

// helmValue is one entry of a mapping in a values file.
type helmValue struct {
	// path is in the syntax of helm --set.
	path string
	// ancestors lists the nodes from the document to the mapping.
	ancestors []*yaml.Node
	key, node *yaml.Node
}

// iterateValues yields every entry of every mapping in documents. It does not follow aliases. ancestors is valid only
// until the next entry.
func iterateValues(documents []*yaml.Node) iter.Seq[helmValue] {
	return func(yield func(helmValue) bool) {
		var walk func(n *yaml.Node, path string, ancestors []*yaml.Node) bool
		walk = func(n *yaml.Node, path string, ancestors []*yaml.Node) bool {
			ancestors = append(ancestors, n)
			for i, child := range n.Content {
				var childPath string
				switch {
				case n.Kind == yaml.SequenceNode:
					childPath = fmt.Sprintf("%s[%d]", path, i)
				case i%2 == 0:
					continue
				default:
					key := n.Content[i-1]
					childPath = strings.TrimPrefix(path+"."+strings.ReplaceAll(key.Value, ".", `\.`), ".")
					if !yield(helmValue{childPath, ancestors, key, child}) {
						return false
					}
				}
				if !walk(child, childPath, ancestors) {
					return false
				}
			}
			return true
		}
		for _, document := range documents {
			if !walk(document, "", nil) {
				return
			}
		}
	}
}

// toVariableSet returns the value as a collection of variables.
func (v helmValue) toVariableSet() variableSet {
	set := newVariableSet(helmFormat, detectLayout(v.node), slices.Clone(v.ancestors), v.key.Value)
	set.ValuesPath, set.description = v.path, v.path
	if isKubernetesObject(v.ancestors[0]) {
		set.Workload = parseWorkload(v.ancestors[0])
	}
	return set
}

func detectLayout(collection *yaml.Node) layout {
	items := getSequenceItems(collection)
	switch {
	case isKind(collection, yaml.MappingNode):
		return nameMapping
	case !isKind(collection, yaml.SequenceNode):
		return unknownLayout
	case len(items) > 0 && strings.Contains(getScalar(items[0]), "="):
		return assignmentList
	}
	return nameValueList
}

// holdsVariables distinguishes a set of variables from a value such as "env: production" or "env: {name: staging}".
func (v helmValue) holdsVariables() bool {
	if !envKeyPattern.MatchString(v.key.Value) {
		return false
	}
	for key := range iterateEntries(v.node) {
		if tuning.IsVariable(key.Value) || key.Value == "<<" {
			return true
		}
	}
	node := resolveAlias(v.node)
	isMultiline := strings.Contains(node.Value, "\n")
	return node.Kind == yaml.SequenceNode || isNull(node) || isMultiline ||
		node.Kind == yaml.MappingNode && len(node.Content) == 0
}

// ErrNoEnvKey is the reason for refusing Helm values in which only Selector.ValuesPath can locate the variables.
var ErrNoEnvKey = errors.New("no container, ConfigMap, Compose service or env key found; " +
	"if a chart reads another value, give its path (--values-path)")

// findEnvValues returns the values whose key and content are those of a set of variables.
func findEnvValues(documents []*yaml.Node) ([]variableSet, error) {
	var sets []variableSet
	for value := range iterateValues(documents) {
		if value.holdsVariables() {
			sets = append(sets, value.toVariableSet())
		}
	}
	if len(sets) == 0 {
		return nil, ErrNoEnvKey
	}
	return sets, nil
}

// findValuesAtPath returns the value at path in each document. It is a set of variables, or a scalar that holds the
// only variable. A missing path is an error, since a chart silently ignores a value that it does not read.
func (e *Edit) findValuesAtPath(documents []*yaml.Node, path string) ([]variableSet, error) {
	path = strings.TrimPrefix(strings.TrimPrefix(path, ".Values."), ".")
	var sets []variableSet
	for value := range iterateValues(documents) {
		if value.path != path {
			continue
		}
		set := value.toVariableSet()
		if isKind(value.node, yaml.ScalarNode) && !envKeyPattern.MatchString(value.key.Value) {
			set.layout, set.valueKey, set.snippetKeys = nameMapping, value.key.Value, nil
			set.key, set.collection = nil, set.getOwner()
		}
		sets = append(sets, set)
	}
	if len(sets) == 0 {
		e.snippet = e.formatMissingPathSnippet(path)
		return nil, fmt.Errorf("--values-path %s is not in the file", path)
	}
	return sets, nil
}

// pathKeyPattern matches one key of a path.
var pathKeyPattern = regexp.MustCompile(`(?:\\\.|[^.])+`)

func (e *Edit) formatMissingPathSnippet(path string) Snippet {
	keys := pathKeyPattern.FindAllString(path, -1)
	if len(keys) == 0 || strings.Contains(path, "[") {
		return e.snippet
	}
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(key, `\.`, ".")
	}
	lastKey := keys[len(keys)-1]
	if len(e.variables) == 1 && !envKeyPattern.MatchString(lastKey) {
		return formatYAMLSnippet("the chart's values", keys[:len(keys)-1], nameMapping,
			[]variable{{lastKey, e.variables[0].value}})
	}
	return formatYAMLSnippet("the values of a chart that takes a list", keys, nameValueList, e.variables)
}

func checkHelmVariable(e *Edit, location variableLocation) error {
	switch {
	case location.valueKey != "" && len(e.variables) > 1:
		return fmt.Errorf("%s holds one value, but %d variables were given", location.ValuesPath, len(e.variables))
	case location.layout == unknownLayout && isNull(location.collection):
		return fmt.Errorf("line %d does not show whether the chart takes a list or a map; write %s: [] or %[2]s: {}",
			location.key.Line, location.keyName)
	case location.layout == unknownLayout:
		return fmt.Errorf("line %d sets %s to a string, not to a list or a map", location.key.Line, location.keyName)
	case location.item == nil && hasOnlyMappingValues(location.collection):
		return fmt.Errorf("each entry of %s is a map, whose fields the chart defines", location.ValuesPath)
	}
	return nil
}

func hasOnlyMappingValues(mapping *yaml.Node) bool {
	entryCount := 0
	for key, value := range iterateEntries(mapping) {
		if key.Value == "<<" || !isKind(value, yaml.MappingNode) {
			return false
		}
		entryCount++
	}
	return entryCount > 0
}
