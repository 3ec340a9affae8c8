package configfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/tuning"
)

// Selector identifies one set of variables in a YAML file. An empty field matches any.
type Selector struct {
	// Workload is a container, a ConfigMap ("configmap/shop") or a Compose service ("service/shop").
	tuning.Workload
	// ValuesPath is the path of a Helm value, in the syntax of helm --set.
	ValuesPath string
}

// formatFlags returns the tune patch flags that express the selector.
func (s Selector) formatFlags() string {
	var flags []string
	for _, flag := range [][2]string{
		{"--workload", s.Name}, {"--container", s.Container}, {"--namespace", s.Namespace},
		{"--values-path", s.ValuesPath},
	} {
		if flag[1] != "" {
			flags = append(flags, flag[0], tuning.QuoteShellWord(flag[1]))
		}
	}
	return strings.Join(flags, " ")
}

func (s Selector) matches(set variableSet) bool {
	return (s.Name == "" || matchesWorkload(s.Name, set.Name)) &&
		(s.Namespace == "" || s.Namespace == set.Namespace) &&
		(s.Container == set.Container || s.Container == "" && !set.isInitContainer)
}

// matchesWorkload reports whether input, such as "shop", "deploy/shop" or "Deployment/shop", identifies workload.
func matchesWorkload(input, workload string) bool {
	kind, name, _ := strings.Cut(workload, "/")
	inputKind, inputName, isQualified := strings.Cut(input, "/")
	inputKind = strings.ToLower(inputKind)
	matchesKind := strings.HasPrefix(kind, inputKind) || inputKind == "cm" && kind == configMapKind
	return input == name || isQualified && inputName == name && matchesKind
}

// selectSet returns the only set that matches selector. It never guesses, since a sidecar may also be a Go program.
// A container takes precedence over a ConfigMap, which is often in the same file and has the same name.
func selectSet(sets []variableSet, selector Selector) (variableSet, error) {
	matches := slices.DeleteFunc(slices.Clone(sets), func(set variableSet) bool { return !selector.matches(set) })
	if slices.ContainsFunc(matches, func(set variableSet) bool { return set.format == containerFormat }) {
		matches = slices.DeleteFunc(matches, func(set variableSet) bool { return set.format != containerFormat })
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	noun := sets[0].format.noun
	problem := strings.TrimSpace(fmt.Sprintf("no %s matches %s", noun, selector.formatFlags()))
	if len(matches) > 1 {
		noun = matches[0].format.noun
		problem, sets = fmt.Sprintf("%d %ss match", len(matches), noun), matches
	}
	err := &SelectionError{Problem: problem, Noun: noun}
	for _, set := range sets {
		err.Choices = append(err.Choices, set.Selector)
	}
	return variableSet{}, err
}

// SelectionError is returned if the selector does not match exactly one set of variables.
type SelectionError struct {
	Problem string
	// Noun is what the choices are, as in "container".
	Noun    string
	Choices []Selector
}

// maxListedChoices bounds the choices listed in an error.
const maxListedChoices = 12

func (e *SelectionError) Error() string {
	lines := []string{e.Problem + ". Select one:"}
	for _, choice := range e.Choices[:min(maxListedChoices, len(e.Choices))] {
		lines = append(lines, choice.formatFlags())
	}
	if len(e.Choices) > maxListedChoices {
		lines = append(lines, fmt.Sprintf("and %d more", len(e.Choices)-maxListedChoices))
	}
	return strings.Join(lines, "\n  ")
}
