package configfile

import (
	"fmt"
	"strings"
)

// Snippet is the text that sets the variables, for the user to paste.
type Snippet struct {
	// Destination says where Lines belong, as in "container app of deployment/shop".
	Destination string
	Lines       []string
}

// FormatHeading returns the sentence that introduces Lines.
func (s Snippet) FormatHeading() string { return "To set it manually, in " + s.Destination + ":" }

// RefusalError is returned for a file that cannot be edited safely.
type RefusalError struct {
	Reason  error
	Snippet Snippet
}

func (e *RefusalError) Error() string {
	return fmt.Sprintf("%v\n%s\n\n%s", e.Reason, e.Snippet.FormatHeading(), strings.Join(e.Snippet.Lines, "\n"))
}

func (e *RefusalError) Unwrap() error { return e.Reason }

// formatDefaultSnippet returns the snippet for a file of which only the path and the syntax are known.
func formatDefaultSnippet(path string, fileSyntax syntax, variables []variable) Snippet {
	switch {
	case fileSyntax != yamlSyntax:
	case hasComposeName(path):
		return formatYAMLSnippet("the service", []string{"environment"}, nameMapping, variables)
	case hasKustomizationName(path):
		return formatYAMLSnippet("the ConfigMap's generator", []string{"literals"}, assignmentList, variables)
	default:
		return formatYAMLSnippet("the container or the chart's values", []string{"env"}, nameValueList, variables)
	}
	snippet, prefix := Snippet{Destination: "the env file"}, ""
	if fileSyntax == systemdSyntax {
		snippet, prefix = Snippet{"a drop-in (systemctl edit UNIT)", []string{serviceHeader}}, "Environment="
	}
	for _, v := range variables {
		snippet.Lines = append(snippet.Lines, prefix+v.name+"="+v.value)
	}
	return snippet
}

// formatYAMLSnippet nests the variables under keys.
func formatYAMLSnippet(destination string, keys []string, setLayout layout, variables []variable) Snippet {
	var lines []string
	for _, v := range variables {
		lines = append(lines, setLayout.formatBlock(v)...)
	}
	for i := len(keys) - 1; i >= 0; i-- {
		lines = append([]string{keys[i] + ":"}, indentLines(defaultIndent, lines)...)
	}
	return Snippet{destination, lines}
}

func newIndirectValueError(line int, name string) error {
	return fmt.Errorf("line %d sets %s from a template or another variable; change its source", line, name)
}

func newInheritedValueError(line int, name string) error {
	return fmt.Errorf("line %d inherits %s from the environment; set it there", line, name)
}
