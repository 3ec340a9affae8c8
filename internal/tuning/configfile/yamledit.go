package configfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// variableLocation holds the nodes of a variable in a YAML file. A node that does not exist yet is nil.
type variableLocation struct {
	variableSet
	documents []*yaml.Node
	name      string
	// item is the variable's list item or mapping value, and itemKey its key in a mapping.
	itemKey, item, value *yaml.Node
}

// setInYAML splices the value into the text, then parses the result to verify that nothing else changed.
func (e *Edit) setInYAML(v variable, selector Selector) (oldValue, newText string, err error) {
	location, err := e.locateVariable(e.newText, v.name, selector)
	if err == nil {
		err = location.checkEditable()
	}
	if err == nil {
		err = location.format.checkVariable(e, location)
	}
	if err != nil {
		return "", "", err
	}
	oldValue, _ = location.parseValue()
	// A plain scalar with the right text may still need quotes.
	if oldValue == v.value && location.value.Style != 0 {
		return oldValue, e.newText, nil
	}
	if location.item == nil && location.layout == nameMapping {
		oldValue = getScalar(lookupMergedField(location.collection, v.name))
	}
	newText, isSpliced := newSource(e.newText).setVariable(location, v)
	if !isSpliced || !e.verifySplice(location, newText, v, selector) {
		return "", "", fmt.Errorf("line %d uses YAML syntax that cannot be edited in place",
			cmp.Or(location.value, location.collection, location.getOwner()).Line)
	}
	return oldValue, newText, nil
}

// verifySplice reports whether newText sets v, and otherwise has the same content as the file at oldLocation.
func (e *Edit) verifySplice(oldLocation variableLocation, newText string, v variable, selector Selector) bool {
	newLocation, err := e.locateVariable(newText, v.name, selector)
	if err != nil {
		return false
	}
	newValue, _ := newLocation.parseValue()
	return newValue == v.value && slices.Equal(oldLocation.listOtherTokens(), newLocation.listOtherTokens())
}

// findVariableSets detects the format of documents, and returns at least one set or an error.
func (e *Edit) findVariableSets(documents []*yaml.Node, selector Selector) ([]variableSet, error) {
	switch {
	case selector.ValuesPath != "":
		return e.findValuesAtPath(documents, selector.ValuesPath)
	case isKustomization(e.Path, documents):
		return e.findGenerators(documents)
	case isComposeFile(e.Path, documents):
		return e.findServices(documents)
	}
	sets := findKubernetesSets(documents)
	switch {
	case len(sets) > 0:
		return sets, nil
	case slices.ContainsFunc(documents, isKubernetesObject):
		return nil, errNoKubernetesSets
	}
	return findEnvValues(documents)
}

// locateVariable also updates the edit's description and snippet, as soon as the set is known.
func (e *Edit) locateVariable(text, name string, selector Selector) (variableLocation, error) {
	documents, err := parseYAML(text)
	if err != nil {
		return variableLocation{}, err
	}
	sets, err := e.findVariableSets(documents, selector)
	if err != nil {
		return variableLocation{}, err
	}
	set, err := selectSet(sets, selector)
	if err != nil {
		return variableLocation{}, err
	}
	variables := e.variables
	if set.valueKey != "" {
		variables = []variable{{set.valueKey, variables[0].value}}
	}
	e.location, e.valueKey = set.description, set.valueKey
	e.snippet = formatYAMLSnippet(set.description, set.snippetKeys, set.layout, variables)
	location := variableLocation{variableSet: set, documents: documents, name: name}
	err = location.findItem()
	return location, err
}

func (l *variableLocation) findItem() error {
	if l.layout == nameMapping {
		l.itemKey, l.item = findEntry(l.collection, cmp.Or(l.valueKey, l.name))
		l.value = cmp.Or(lookupField(l.item, "value"), l.item)
		return nil
	}
	for _, item := range getSequenceItems(l.collection) {
		name, value, itemKind := getScalar(lookupField(item, "name")), lookupField(item, "value"), yaml.MappingNode
		if l.layout == assignmentList {
			name, _, _ = strings.Cut(getScalar(item), "=")
			value, itemKind = item, yaml.ScalarNode
		}
		switch {
		case l.isIndirect(name):
			return fmt.Errorf("line %d is a template that might set %s; change the template's input", item.Line, l.name)
		case !isKind(item, itemKind):
			return fmt.Errorf("line %d is a template or a list item of the wrong type, and might set %s",
				item.Line, l.name)
		case name != l.name:
		case l.item != nil:
			return fmt.Errorf("%s is set on both line %d and line %d; remove one", name, l.item.Line, item.Line)
		default:
			l.item, l.value = item, value
		}
	}
	return nil
}

// parseValue returns the value as the format's tool reads it, and the quote that the tool strips from it, if any.
func (l variableLocation) parseValue() (value, quote string) {
	value = getScalar(l.value)
	if l.layout != assignmentList {
		return value, ""
	}
	_, value, _ = strings.Cut(value, "=")
	if l.format.stripsQuotes && len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) &&
		strings.HasSuffix(value, value[:1]) {
		return value[1 : len(value)-1], value[:1]
	}
	return value, ""
}

// checkEditable makes the checks that apply to every format.
func (l variableLocation) checkEditable() error {
	source := lookupField(l.item, "valueFrom")
	configMapName := getScalar(lookupField(source, "configMapKeyRef", "name"))
	switch {
	case configMapName != "":
		return fmt.Errorf("line %d takes %s from valueFrom; patch that ConfigMap, with --workload %s/%s",
			source.Line, l.name, configMapKind, configMapName)
	case source != nil:
		return fmt.Errorf("line %d takes %s from valueFrom; change it at its source", source.Line, l.name)
	case l.value != nil && !isKind(l.value, yaml.ScalarNode):
		return fmt.Errorf("line %d sets %s to a list or a map, not to a value", l.value.Line, l.name)
	}
	for _, n := range []*yaml.Node{l.collection, l.value} {
		if l.isIndirect(getScalar(n)) {
			return newIndirectValueError(n.Line, l.name)
		}
	}
	for _, n := range append(slices.Clip(l.ancestors), l.collection, l.item, l.value) {
		duplicateKey := findDuplicateKey(n)
		switch {
		case n == nil:
		case n.Kind == yaml.AliasNode || n.Anchor != "":
			return fmt.Errorf("line %d is shared through the YAML anchor %q, so the change could apply elsewhere too",
				n.Line, cmp.Or(n.Anchor, n.Value))
		case n.Style&yaml.TaggedStyle != 0:
			return fmt.Errorf("line %d has the YAML tag %s, which may change how it is read", n.Line, n.Tag)
		case duplicateKey != nil:
			return fmt.Errorf("line %d repeats the key %q; remove one", duplicateKey.Line, duplicateKey.Value)
		}
	}
	if l.collection == nil && lookupMergedField(l.getOwner(), l.keyName) != nil {
		return fmt.Errorf("line %d merges in a YAML anchor, whose %s a new key would replace",
			lookupField(l.getOwner(), "<<").Line, l.keyName)
	}
	return nil
}

// listOtherTokens flattens the documents, excluding the variable and its collection's key, for comparison after an
// edit.
func (l variableLocation) listOtherTokens() []string {
	var tokens []string
	var walk func(n *yaml.Node)
	walk = func(n *yaml.Node) {
		if n == l.key || n == l.itemKey || n == l.item {
			return
		}
		if n != l.collection {
			tokens = append(tokens, n.Tag, n.Anchor, n.Value)
		}
		for _, child := range n.Content {
			walk(child)
		}
		if n != l.collection {
			tokens = append(tokens, "end")
		}
	}
	for _, document := range l.documents {
		walk(document)
	}
	return tokens
}
