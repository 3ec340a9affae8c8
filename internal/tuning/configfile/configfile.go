// Package configfile sets environment variables in an env file, a systemd unit, a Kubernetes manifest, a
// kustomization, a Compose file or Helm values. It preserves all other bytes, and returns an error if the location to
// edit is ambiguous.
package configfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/tuning"
)

// Edit is a planned change to a file.
type Edit struct {
	Path string
	// Variables lists the variables that change. From is empty for one that is added.
	Variables []event.KnobChange
	// Notes has warnings to show with the diff.
	Notes []string

	variables []variable
	// location describes the edited part of a YAML file, as in "container app of deployment/shop".
	location string
	// valueKey is the key of a Helm value that holds the variable under another name.
	valueKey string
	// snippet sets the variables in the file's format, as far as that is known.
	snippet Snippet
	file    textFile
	newText string
}

// PlanEdit computes the edit that applies settings to the file at path. selector may be empty if the file has only one
// set of variables. The error is a *SelectionError if selector does not identify one, and a *RefusalError if the file
// cannot be edited.
func PlanEdit(path string, settings []diagnosis.Setting, selector Selector) (*Edit, error) {
	variables, err := parseVariables(settings)
	if err != nil {
		return nil, err
	}
	edit := &Edit{Path: path, variables: variables}
	edit.file, err = readTextFile(path)
	if err != nil {
		edit.snippet = formatDefaultSnippet(path, detectSyntax(path, ""), variables)
		return nil, &RefusalError{err, edit.snippet}
	}
	err = edit.setVariables(selector)
	if err == nil {
		return edit, nil
	}
	err = fmt.Errorf("%s: %w", path, err)
	_, isSelectionError := errors.AsType[*SelectionError](err)
	if isSelectionError {
		return nil, err
	}
	return nil, &RefusalError{err, edit.snippet}
}

func (e *Edit) setVariables(selector Selector) error {
	syntax := detectSyntax(e.Path, e.file.text)
	e.newText, e.snippet = e.file.text, formatDefaultSnippet(e.Path, syntax, e.variables)
	if syntax != yamlSyntax && selector != (Selector{}) {
		return fmt.Errorf("%s applies only to a YAML or JSON file", selector.formatFlags())
	}
	for _, v := range e.variables {
		var oldValue, newText string
		var err error
		switch syntax {
		case yamlSyntax:
			oldValue, newText, err = e.setInYAML(v, selector)
		case systemdSyntax:
			oldValue, newText, err = e.setInUnit(v)
		case dotenvSyntax:
			oldValue, newText, err = e.setInDotenv(v)
		}
		if err != nil {
			return err
		}
		if newText != e.newText {
			e.newText = newText
			e.Variables = append(e.Variables, event.KnobChange{Name: v.name, From: oldValue, To: v.value})
		}
	}
	return nil
}

func (e *Edit) addNote(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

// Summary describes the location and values of the edit, since the diff has no context lines.
func (e *Edit) Summary() string {
	return "In " + cmp.Or(e.location, e.Path) + ": " + tuning.FormatSettings(tuning.ToSettings(e.Variables))
}

// Change describes the edit for the timeline and the report.
func (e *Edit) Change() event.Change {
	return event.Change{ID: rand.Text(), State: event.Patched, Knobs: e.Variables, File: filepath.Base(e.Path)}
}

// Write replaces the file atomically, preserving its mode, its owner and any symbolic link to it. It returns a
// *RefusalError if the file cannot be written, or has changed since PlanEdit read it.
func (e *Edit) Write() error {
	content, err := e.file.encoding.NewEncoder().Bytes([]byte(e.newText))
	if err == nil {
		err = outfile.ReplaceIfUnchanged(e.Path, e.file.content, content)
	}
	if err != nil {
		return &RefusalError{fmt.Errorf("%s was not written: %w", e.Path, err), e.snippet}
	}
	return nil
}
