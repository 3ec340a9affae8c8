package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"
)

// section is a mapping whose keys are all known, so that a typo is an error and not a silent default.
type section struct {
	keyKind string
	// keys is nil if the user chooses them.
	keys []string
	set  func(key string, value *yaml.Node) error
}

func (s section) parseSection(node *yaml.Node) error {
	if node.ShortTag() == "!!null" {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected one %s per line, as \"name: value\"", node.Line, s.keyKind)
	}
	lineByKey := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if s.keys != nil && !slices.Contains(s.keys, key.Value) {
			return fmt.Errorf("line %d: unknown %s %q; %s", key.Line, s.keyKind, key.Value, s.suggestKeys(key.Value))
		}
		if firstLine, isDuplicate := lineByKey[key.Value]; isDuplicate {
			return fmt.Errorf("line %d: %s is already set on line %d", key.Line, key.Value, firstLine)
		}
		lineByKey[key.Value] = key.Line
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		if err := s.set(key.Value, value); err != nil {
			return err
		}
	}
	return nil
}

// suggestKeys returns a hint for unknownKey, using cobra's edit-distance suggestions.
func (s section) suggestKeys(unknownKey string) string {
	knownKeys := &cobra.Command{SuggestionsMinimumDistance: 2}
	for _, key := range s.keys {
		knownKeys.AddCommand(&cobra.Command{Use: key, Run: func(*cobra.Command, []string) {}})
	}
	if suggestions := knownKeys.SuggestionsFor(unknownKey); len(suggestions) > 0 {
		return "did you mean " + strings.Join(suggestions, " or ") + "?"
	}
	return "use one of " + strings.Join(s.keys, ", ")
}
