package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var templateActionPattern = regexp.MustCompile(`(?m)^[^#"'\r\n]*(\{\{|\{%|<%)`)

// jsonOnlyEscapePattern matches the escapes that JSON allows and the YAML parser rejects: an escaped slash, or half of
// a surrogate pair. It also consumes escaped backslashes, so that no match starts inside one.
var jsonOnlyEscapePattern = regexp.MustCompile(`\\(?:\\|/|u[dD][89a-fA-F][[:xdigit:]]{2})`)

func parseYAML(text string) ([]*yaml.Node, error) {
	// The replacements have the same length as the escapes, so positions are preserved. They are never written.
	text = jsonOnlyEscapePattern.ReplaceAllStringFunc(text, func(escape string) string {
		if escape[1] == 'u' {
			return `\ufffd`
		}
		return `\\`
	})
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case (err != nil || hasMappingAsKey(&document)) && templateActionPattern.MatchString(text):
			line := findLineNumber(text, templateActionPattern.FindStringIndex(text)[1])
			return nil, fmt.Errorf("line %d is a template, as in a Helm chart; set the value in the template's input",
				line)
		case err != nil:
			return nil, fmt.Errorf("invalid YAML: %w", err)
		}
		documents = append(documents, document.Content...)
	}
}

// hasMappingAsKey detects a template action such as "{{ .Values.x }}", which also parses as YAML.
func hasMappingAsKey(n *yaml.Node) bool {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.MappingNode || hasMappingAsKey(child) {
			return true
		}
	}
	return false
}

// findEntry returns a mapping's key and value, or nils.
func findEntry(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range iterateEntries(mapping) {
		if key.Value == name {
			return key, value
		}
	}
	return nil, nil
}

func lookupField(mapping *yaml.Node, keys ...string) *yaml.Node {
	for _, name := range keys {
		_, mapping = findEntry(mapping, name)
	}
	return mapping
}

func resolveAlias(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func getScalar(n *yaml.Node) string {
	n = resolveAlias(n)
	if n != nil {
		return n.Value
	}
	return ""
}

func getSequenceItems(n *yaml.Node) []*yaml.Node {
	n = resolveAlias(n)
	if n != nil && n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return nil
}

func findDuplicateKey(n *yaml.Node) *yaml.Node {
	seen := map[string]bool{}
	for i := 0; n != nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if seen[n.Content[i].Value] {
			return n.Content[i]
		}
		seen[n.Content[i].Value] = true
	}
	return nil
}

// iterateEntries yields the keys and values of a mapping, and nothing for any other node.
func iterateEntries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	mapping = resolveAlias(mapping)
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; isKind(mapping, yaml.MappingNode) && i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// lookupMergedField returns the value that mapping inherits for name through "<<" keys, or nil.
func lookupMergedField(mapping *yaml.Node, name string) *yaml.Node {
	isVisited := map[*yaml.Node]bool{}
	var searchNode func(n *yaml.Node) *yaml.Node
	searchNode = func(n *yaml.Node) *yaml.Node {
		n = resolveAlias(n)
		if n == nil || isVisited[n] {
			return nil
		}
		isVisited[n] = true
		value := lookupField(n, name)
		for _, item := range getSequenceItems(n) {
			value = cmp.Or(value, searchNode(item))
		}
		return cmp.Or(value, searchNode(lookupField(n, "<<")))
	}
	return searchNode(lookupField(mapping, "<<"))
}

func isKind(n *yaml.Node, kind yaml.Kind) bool { return n != nil && resolveAlias(n).Kind == kind }

func isNull(n *yaml.Node) bool { return n != nil && n.ShortTag() == "!!null" }

func isFlowStyle(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

// measureIndent returns the indentation of a block collection relative to its key.
func measureIndent(key, collection *yaml.Node) int { return max(0, collection.Column-key.Column) }
